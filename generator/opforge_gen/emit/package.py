"""The text of a generated package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from opforge_gen.diagnostics import Span
from opforge_gen.emit.bindings import BoundOp, render_bindings
from opforge_gen.emit.cython_body import contract_of, render_bodies
from opforge_gen.emit.kernels import render_kernels
from opforge_gen.emit.writer import KERNELS_FOLDER
from opforge_gen.plan.contract import Contract
from opforge_gen.plan.op import plan_op
from opforge_gen.spec.model import CythonBody, DerivedBody, KernelBody, Library, Op


@dataclass(frozen=True)
class RenderedOp:
    contracts: tuple[Contract | None, ...]  # None for a `python` entry
    source: str | None  # None if every entry is `python`
    lines: Mapping[int, Span]  # where the lines of `cython` bodies and preambles come from


def render_op(op: Op, library: Library) -> RenderedOp:
    kernels = tuple(each for each in op.entries if isinstance(each.body, KernelBody | DerivedBody))
    plan = plan_op(replace(op, entries=kernels), library)
    bodies = [each for each in op.entries if isinstance(each.body, CythonBody)]
    compiled = {id(each.entry): each.contract for each in plan.entries}
    compiled |= {id(entry): contract_of(entry) for entry in bodies}
    contracts = tuple(compiled.get(id(entry)) for entry in op.entries)
    if bodies:
        return RenderedOp(contracts, *render_bodies(op, plan))
    return RenderedOp(contracts, render_kernels(plan) if kernels else None, {})


def package_files(
    package: str, ops: Sequence[BoundOp], sources: Mapping[str, str]
) -> dict[str, str]:
    """Every file's text by its path in the package, each before the files that refer to it."""
    files = {f"{KERNELS_FOLDER}/{name}.pyx": source for name, source in sources.items()}
    files |= render_bindings(package, ops)
    return {name: files[name] for name in sorted(files, key=lambda name: ("/" not in name, name))}
