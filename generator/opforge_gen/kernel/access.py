"""Checks what a kernel does with each array against the array's role."""

from collections.abc import Iterator, Mapping

from opforge_gen.diagnostics import Diagnostic
from opforge_gen.kernel.tree import (
    Allocate,
    Apply,
    Array,
    Block,
    Element,
    Evaluate,
    For,
    Local,
    Point,
    Stmt,
    Store,
    While,
)
from opforge_gen.kernel.walk import expressions, statements, subexpressions, written_by


def check_access(block: Block, alias_sizes: Mapping[Local, Array]) -> Iterator[Diagnostic]:
    for statement in statements(block):
        if statement.span is None:
            continue
        target = written_by(statement)
        for root in target.array.roots() if target else []:
            if target and root.role == "input":
                yield Diagnostic(
                    target.span or statement.span,
                    f"`{root.name}` is an input, and cannot be written",
                    "write to an output or to scratch, or declare it `inout`",
                )
        for element in _uses_beyond_adding(statement):
            for root in element.array.roots():
                if root.role == "accumulator":
                    yield Diagnostic(
                        element.span or statement.span,
                        f"`{root.name}` has no `...`, so it is a sum over the batch",
                        "only add to it with `+=`, or give it a batch",
                    )
        if isinstance(statement, For | While):
            yield from _check_scratch_lifetime(statement, alias_sizes)


def _uses_beyond_adding(statement: Stmt) -> list[Element]:
    roots = expressions(statement)
    match statement:
        case Store(target, Apply("add" | "subtract", (old, term))) if old == target:
            roots = [*target.indices, term]
        case Evaluate(Element() as row) | Point(_, row) if row.rank:
            roots = list(row.indices)
    return [expr for expr in subexpressions(*roots) if isinstance(expr, Element)]


def _check_scratch_lifetime(
    loop: For | While, alias_sizes: Mapping[Local, Array]
) -> Iterator[Diagnostic]:
    """Each `zeros` call reuses its memory, so nothing may keep that for the next iteration."""
    kept = {variable.origin for variable in loop.carried}
    holders = [alias for size, alias in alias_sizes.items() if size in kept]
    for statement in statements(loop.body):
        for holder in holders:
            if isinstance(statement, Allocate) and statement.array in holder.roots():
                assert statement.span is not None
                yield Diagnostic(
                    statement.span,
                    f"`{holder.name}` keeps this scratch after its iteration, and the next "
                    "iteration would reuse the memory",
                    "make both arrays before the loop, and swap them with `a, b = b, a`",
                )
