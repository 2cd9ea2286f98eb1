"""What `opforge check` does once the package is built."""

from collections.abc import Sequence

from rich.console import Console
from rich.progress import Progress

from opforge_gen.check.report import render
from opforge_gen.check.session import Session, entries_of, label_of
from opforge_gen.project import Project, ProjectError
from opforge_gen.spec import read_library
from opforge_gen.spec.mistakes import suggest
from opforge_gen.spec.model import Entry, Library


def select(project: Project, names: Sequence[str]) -> tuple[Library, list[Entry]]:
    """The definitions, and the entries of the named ops, or of all."""
    library, mistakes = read_library(project.definitions)
    entries = entries_of(library)
    known = sorted({entry.name for entry in entries})
    if mistakes:
        return library, entries  # the build reports them, along with those in the bodies
    for name in names:
        if name not in known:
            raise ProjectError(f"{project.definitions} has no op `{name}`: {suggest(name, known)}")
    if not entries:
        raise ProjectError(f"{project.definitions} defines no op, so nothing was checked")
    return library, [entry for entry in entries if not names or entry.name in names]


def check_and_report(session: Session, entries: Sequence[Entry], jobs: int | None) -> bool:
    """Whether all passed."""
    errors = Console(stderr=True)
    found = {}
    # No refresh thread and no redirection: the check forks.
    with Progress(
        console=errors,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not errors.is_terminal,
    ) as progress:
        task = progress.add_task("Checking", total=len(entries))
        for findings in session.check(entries, jobs):
            found[findings.label] = findings
            progress.update(task, advance=1, refresh=True)
    render([found[label_of(entry)] for entry in entries], Console())
    return not any(findings.failures for findings in found.values())
