"""Outputs and scratch start at zero. That costs nothing where every element is written first."""

from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Block,
    Clear,
    Element,
    Expr,
    For,
    If,
    Stmt,
    Store,
)
from opforge_gen.kernel.walk import (
    assigned,
    breaks,
    falls_through,
    map_blocks,
    reads,
    writes,
)


def remove_needless_clears(block: Block) -> Block:
    kept: list[Stmt] = []
    for position, statement in enumerate(block):
        if isinstance(statement, Clear):
            target = statement.target
            if _fills(block[position + 1 :], target, dict(enumerate(target.indices))):
                continue
        kept.append(map_blocks(statement, remove_needless_clears))
    return tuple(kept)


def _accesses(block: Block, target: Element) -> list[Element]:
    return [found for found in reads(block) + writes(block) if target.array in found.array.roots()]


def _fills(block: Block, target: Element, fixed: dict[int, Expr]) -> bool:
    """Whether `block` writes all of `target` at the `fixed` indices before it reads any."""
    for statement in block:
        if breaks((statement,)):
            return False
        if _accesses((statement,), target):
            return _statement_fills(statement, target, fixed)
    return not falls_through(block)  # a failed call has no result


def _statement_fills(statement: Stmt, target: Element, fixed: dict[int, Expr]) -> bool:
    match statement:
        case Store(element):
            every = [
                fixed.get(axis, ZERO if size == ONE else None)
                for axis, size in enumerate(target.shape)
            ]
            return _accesses((statement,), target) == [element] and (
                element.array is target.array and list(element.indices) == every
            )
        case If(condition, then, otherwise):
            return not _accesses((If(condition, ()),), target) and all(
                _fills(arm, target, fixed) for arm in (then, otherwise)
            )
        case For(counter, start, stop, step, body) if (start, step) == (ZERO, ONE):
            accesses = _accesses(body, target)
            if breaks(body) or counter in assigned(body):
                return False
            for axis, size in enumerate(target.shape):
                owns_axis = all(
                    access.array is target.array and access.indices[axis : axis + 1] == (counter,)
                    for access in accesses
                )
                if axis not in fixed and size == stop and owns_axis:
                    return _fills(body, target, fixed | {axis: counter})
    return False
