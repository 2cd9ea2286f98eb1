"""Where a project keeps its definitions and its package: options, `[tool.opforge]`, defaults."""

import keyword
import os
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

_DEFAULTS = {"path": "opdefs", "package": "ops", "out": "generated"}
# A package of one of these names would hide, or be hidden by, a module that it needs.
_TAKEN_NAMES = sys.stdlib_module_names | {"opforge", "opforge_gen", "numpy", "__main__"}


class ProjectError(Exception):
    """A setting is wrong. The message is for the user."""


@dataclass(frozen=True)
class Project:
    definitions: Path
    package: str
    out: Path

    @property
    def folder(self) -> Path:
        return self.out / self.package


def find_project(
    path: Path | None = None, package: str | None = None, out: Path | None = None
) -> Project:
    """Fill in what is not given from the nearest pyproject.toml, at or above this folder."""
    root, settings = _configuration()
    project = Project(
        path or root / settings["path"],
        settings["package"] if package is None else package,
        out or root / settings["out"],
    )
    if problem := _package_problem(project.package):
        raise ProjectError(problem)
    if not project.definitions.exists():
        raise ProjectError(
            f"{project.definitions} does not exist: give a YAML file or a folder of them, "
            "or set `path` under [tool.opforge] in pyproject.toml"
        )
    return project


def _configuration() -> tuple[Path, dict[str, str]]:
    """The settings, and the folder that their paths start from."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        file = Path(os.path.relpath(folder / "pyproject.toml"))
        if file.is_file():
            table = _read_table(file)
            if table is None:
                break
            return file.parent, _DEFAULTS | _validated(table, file)
    return Path(), _DEFAULTS


def _read_table(file: Path) -> object:
    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool")
    except ValueError as error:
        raise ProjectError(f"{file} is not valid TOML: {error}") from None
    return tools.get("opforge") if isinstance(tools, dict) else None


def _validated(table: object, file: Path) -> dict[str, str]:
    if not isinstance(table, dict):
        raise ProjectError(f"{file}: `tool.opforge` must be a table")
    problems = [
        f"{file}: [tool.opforge]: {problem}"
        for key, value in table.items()
        if (problem := _setting_problem(key, value))
    ]
    if problems:
        raise ProjectError("\n".join(problems))
    return table


def _setting_problem(key: str, value: object) -> str | None:
    if key not in _DEFAULTS:
        return f"unknown key `{key}`; the keys are {', '.join(_DEFAULTS)}"
    if not isinstance(value, str) or not value or "\0" in value:
        return f"`{key}` must be a string such as {_DEFAULTS[key]!r}, not {value!r}"
    return _package_problem(value) if key == "package" else None


def _package_problem(name: str) -> str | None:
    if not (name.isascii() and name.isidentifier()):
        reason = "use ASCII letters, digits and underscores, and no digit first"
        if "." in name or "/" in name:
            reason = "give one name, and the folder that holds it as `out`"
    elif keyword.iskeyword(name):
        reason = "it is a Python keyword"
    elif name in _TAKEN_NAMES:
        reason = "Python or opforge needs the module of that name"
    else:
        return None
    return f"{name!r} cannot name the package: {reason}"
