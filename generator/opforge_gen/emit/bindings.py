"""The Python side of a generated package: op shells, stubs and tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from opforge_gen.emit.environment import environment
from opforge_gen.emit.literals import docstring, literal
from opforge_gen.emit.python_modules import PythonModule, python_modules
from opforge_gen.emit.stubs import stub_of
from opforge_gen.emit.tables import entry_tables, results_of
from opforge_gen.emit.writer import MARKER
from opforge_gen.plan.contract import Contract
from opforge_gen.spec.model import Op


@dataclass(frozen=True)
class BoundOp:
    op: Op
    contracts: tuple[Contract | None, ...]  # one per entry; None for a `python` body
    digest: str  # in the file name of the op's extension; empty if it has none


def render_bindings(package: str, ops: Sequence[BoundOp]) -> dict[str, str]:
    """The text of each file, by its path within the package."""
    ordered = sorted(ops, key=lambda bound: bound.op.name)
    public = [bound.op for bound in ordered if not bound.op.hidden]
    hidden = [bound.op.name for bound in ordered if bound.op.hidden]
    docs = {op.name: _doc(op) for op in public}
    stubs = {op.name: stub_of(op) for op in public}
    files = {
        "__init__.py": _render("package.py.j2", package=package, docs=docs, hidden=hidden),
        "__init__.pyi": _render("package.pyi.j2", docs=docs, stubs=stubs),
        "py.typed": f"{MARKER}\n",
        "_ops/__init__.py": f"{MARKER}\n",
    }
    for bound in ordered:
        modules = python_modules(bound.op)
        files[f"_ops/{bound.op.name}.py"] = _table(bound, modules)
        for module in modules:
            files[f"_ops/{module.name}.py"] = _render("python_module.py.j2", module=module)
    return files


def _render(template: str, **context: object) -> str:
    text = (
        environment().get_template(template).render(literal=literal, docstring=docstring, **context)
    )
    return f"{MARKER}\n{text}"


def _doc(op: Op) -> str:
    return "\n\n".join(dict.fromkeys(entry.doc for entry in op.entries if entry.doc))


def _table(bound: BoundOp, modules: list[PythonModule]) -> str:
    return _render(
        "table.py.j2",
        name=bound.op.name,
        digest=bound.digest,
        modules=modules,
        results=list(results_of(bound.op).values()),
        entries=entry_tables(bound.op, bound.contracts),
    )
