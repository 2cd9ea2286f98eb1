"""Reads every definition file under a path, and settles who owns each name."""

import os
from pathlib import Path

from opforge_gen.diagnostics import DefinitionError, Diagnostic
from opforge_gen.spec.bodies import Bodies
from opforge_gen.spec.documents import read_contents
from opforge_gen.spec.entries import Declaration, read_entry
from opforge_gen.spec.files import definition_files, read_source
from opforge_gen.spec.linking import link
from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted
from opforge_gen.spec.model import Entry, Function, Library
from opforge_gen.spec.overloads import check_overloads


def read_library(path: Path) -> tuple[Library, list[Diagnostic]]:
    """Reads a file, or a folder of them, and finds every mistake outside the bodies' statements.

    With mistakes, the library holds the entries whose bodies can still be checked.
    """
    mistakes = Mistakes()
    is_folder = os.path.isdir(path)
    root = path if is_folder else path.parent
    bodies = Bodies(root, mistakes)
    declarations = []
    broken: set[str] = set()
    for file in definition_files(path, mistakes) if is_folder else [path]:
        with mistakes.caught():
            contents = read_contents(read_source(file, root), mistakes)
            broken |= contents.unparsed
            for node in contents.entries:
                with mistakes.caught():
                    declarations.append(read_entry(node, bodies, mistakes))

    names = _Names()
    functions: dict[str, Function] = {}
    entries: dict[str, list[Entry]] = {}
    for declaration in declarations:
        match mistakes.attempt(names.claim, declaration):
            case Entry() as entry:
                entries.setdefault(entry.name, []).append(entry)
            case Function() as function:
                functions[function.name] = function
            case None:
                broken.add(declaration.name)
    for overloads in entries.values():
        check_overloads(overloads, mistakes)
    library = Library(link(entries, functions, broken, mistakes), functions, frozenset(broken))
    return library, list(DefinitionError(mistakes.found).diagnostics)


class _Names:
    def __init__(self) -> None:
        self._first: dict[str, Declaration] = {}
        self._ops_by_lower_case: dict[str, Declaration] = {}
        self._overloads: dict[tuple[str, str | None], Declaration] = {}

    def claim(self, new: Declaration) -> Entry | Function | None:
        name = quoted(new.name)
        first = self._first.setdefault(new.name, new)
        if first.is_op != new.is_op:
            raise _conflict(new, first, f"{name} names both an op and a function", "rename one")
        if not new.is_op:
            if first is not new:
                raise _conflict(new, first, f"the function {name} is defined twice", "rename one")
            return new.definition
        first = self._ops_by_lower_case.setdefault(new.name.lower(), new)
        if first.name != new.name:
            cause = f"the ops {name} and {quoted(first.name)} differ only in case"
            raise _conflict(new, first, cause, "rename one: their files would clash on some disks")
        first = self._overloads.setdefault((new.name, new.overload), new)
        if first is not new:
            label = f" with the overload {quoted(new.overload)}" if new.overload else ""
            suggestion = "rename one, or give each its own `overload` label"
            raise _conflict(new, first, f"the op {name} is defined twice{label}", suggestion)
        return new.definition


def _conflict(new: Declaration, first: Declaration, cause: str, suggestion: str) -> Mistake:
    return Mistake(new.span, cause, suggestion, (first.span, "first defined here"))
