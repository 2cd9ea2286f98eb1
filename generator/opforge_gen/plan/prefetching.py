"""Asks early for the rows that data picks, as in an embedding: the CPU cannot guess them."""

from dataclasses import replace

from opforge_gen.kernel.operators import all_of, apply
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Block,
    Element,
    Expr,
    For,
    If,
    Stmt,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL
from opforge_gen.kernel.walk import (
    map_operands,
    reads,
    statements,
    subexpressions,
    substitute,
    writes,
)
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.nodes import Prefetch
from opforge_gen.plan.specialise import is_innermost

_AHEAD = constant(8)  # iterations


def prefetches(facts: LoopFacts) -> Block:
    """The hints with which to start each iteration of an outer loop."""
    loops = [each for each in statements(facts.loop.body) if isinstance(each, For)]
    rows = dict.fromkeys(
        replace(element, indices=tuple(map(facts.resolve, element.indices[:-1])))
        for each in filter(is_innermost, loops)
        for element in reads(each.body) + writes(each.body)
        if len(element.indices) > 1 and element.indices[-1] is each.counter
    )
    return tuple(hint for row in rows if (hint := _hint(row, facts)))


def _hint(row: Element, facts: LoopFacts) -> Stmt | None:
    counter = facts.loop.counter
    picks = {part for part in subexpressions(*row.indices) if isinstance(part, Element)}
    if len(picks) != 1 or row.array in facts.repointed or row.array.present:
        return None
    (pick,) = picks
    *leading, position = pick.indices
    is_plain = all(facts.is_invariant(index) for index in leading) and not pick.array.present
    is_plain &= facts.slope(position) == ONE and pick.array not in facts.repointed
    # Without its pick, the row must not vary.
    if not is_plain or not all(facts.is_invariant(_without(index, pick)) for index in row.indices):
        return None
    later: dict[Variable, Expr] = {counter: apply("add", counter, _AHEAD)}
    indices = [substitute(index, later) for index in pick.indices]
    inside = [
        apply("not", Apply("outside", place, BOOL))
        for place in zip(indices, pick.shape, strict=True)
    ]
    hint = Prefetch(map_operands(row, lambda part: substitute(part, later)), row.shape[-1])
    return If(all_of(*inside), (hint,))


def _without(expr: Expr, part: Expr) -> Expr:
    return ZERO if expr == part else map_operands(expr, lambda operand: _without(operand, part))
