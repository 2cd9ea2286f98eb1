"""Chooses where to build the definitions that are checked."""

from dataclasses import replace
from pathlib import Path

from opforge_gen.build.cache import Cache, key_of
from opforge_gen.project import Project, ProjectError, find_project


def project_to_check(
    path: Path | None, package: str | None = None, out: Path | None = None
) -> Project:
    """As for a build, but other definitions than the project's own never replace its package."""
    project = find_project(path, package, out)
    if path is None or package or out or _is_the_projects(path):
        return project
    return in_cache(project)


def in_cache(project: Project) -> Project:
    folder = f"checked-{key_of(str(project.definitions.resolve()))[:16]}"
    return replace(project, out=Cache.default().folder / folder)


def _is_the_projects(path: Path) -> bool:
    try:
        return find_project().definitions.samefile(path)
    except ProjectError:
        return False
