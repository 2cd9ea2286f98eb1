"""Splits the edges off a loop that clamps or tests its counter, as a stencil does.

What is left walks straight along its arrays, and vectorises.
"""

from dataclasses import dataclass, replace

from opforge_gen.kernel.operators import COMPARISONS, all_of, apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Assign,
    Block,
    Expr,
    For,
    If,
    Stmt,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.walk import (
    all_expressions,
    assigned,
    breaks,
    contains,
    expressions,
    map_blocks,
    reads_memory,
    statements,
    substitute,
    variables_in,
)
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.reductions import find_reductions
from opforge_gen.plan.specialise import assume

_LOW, _HIGH = constant(-(2**58)), constant(2**58)  # sums of a few of these cannot overflow


@dataclass(frozen=True)
class _Edge:
    """`expr` is `value` once `offset + counter` reaches `limit`; or, at the end, until it does."""

    expr: Expr
    value: Expr
    offset: Expr
    limit: Expr
    at_start: bool


def split_edges(block: Block, batch: Variable, sizes: set[Variable]) -> Block:
    result: list[Stmt] = []
    for statement in block:
        parts = None
        if isinstance(statement, For) and statement.counter is not batch and _suits(statement):
            parts = _split(statement, sizes)
        result += parts or (map_blocks(statement, lambda inner: split_edges(inner, batch, sizes)),)
    return tuple(result)


def _suits(loop: For) -> bool:
    """An innermost loop, or one round sums over a window."""
    changing = set(assigned((loop,)))
    bounds = [bound for each in (loop, *_inner_loops(loop)) for bound in expressions(each)]
    return (
        not (breaks(loop.body) or contains(loop.body, While) or any(map(reads_memory, bounds)))
        and changing.isdisjoint(variables_in(*bounds))
        and all(each.step == ONE for each in (loop, *_inner_loops(loop)))
        and all(map(find_reductions, _inner_loops(loop)))
    )


def _inner_loops(loop: For) -> list[For]:
    return [statement for statement in statements(loop.body) if isinstance(statement, For)]


def _split(loop: For, sizes: set[Variable]) -> Block | None:
    found = (_edge(expr, loop, sizes) for expr in dict.fromkeys(all_expressions(loop.body)))
    edges = [edge for edge in found if edge]
    if not edges:
        return None
    first, last = loop.start, loop.stop
    modest = dict.fromkeys((first, last))
    for edge in edges:
        bound = apply("subtract", edge.limit, edge.offset)
        first = apply("max", first, bound) if edge.at_start else first
        last = last if edge.at_start else apply("min", last, bound)
        modest |= dict.fromkeys((edge.offset, edge.limit))
    for each in _inner_loops(loop):
        modest |= dict.fromkeys((each.start, each.stop))
    low, high = Variable("interior_start", INT), Variable("interior_stop", INT)
    no_overflow = [apply("and", apply(">", part, _LOW), apply("<", part, _HIGH)) for part in modest]
    exists = all_of(apply("<", low, high), *no_overflow)
    interior = assume(loop.body, {edge.expr: edge.value for edge in edges})
    rim = replace(loop, parallel=False, rare=True)
    return (
        Assign(low, convert(first, INT), span=loop.span),
        Assign(high, convert(last, INT)),
        If(apply("not", exists), (Assign(low, convert(loop.stop, INT)), Assign(high, low))),
        replace(rim, stop=low),
        replace(loop, start=low, stop=high, body=interior),
        replace(rim, start=high),
    )


def _edge(expr: Expr, loop: For, sizes: set[Variable]) -> _Edge | None:
    if not isinstance(expr, Apply) or expr.op not in (*COMPARISONS, "min", "max"):
        return None
    if expr.args[0].type.dtype != "int64":
        return None
    inner = _inner_loops(loop)
    facts, whole = LoopFacts(loop, fixed=[each.counter for each in inner]), LoopFacts(loop)
    sides = [facts.resolve(side) for side in expr.args]
    if any(map(reads_memory, sides)):
        return None
    for position in (0, 1):
        moving, limit = sides[position], sides[1 - position]
        if facts.slope(moving) != ONE or not whole.is_invariant(limit):
            continue
        # A limit that has a size in it is taken to lie near the end.
        at_start = sizes.isdisjoint(variables_in(limit))
        value: Expr = expr.args[position]
        holds_on_tie = True
        if expr.op in COMPARISONS:
            compare = COMPARISONS[expr.op]
            value = constant(compare(*((1, 0) if at_start == (position == 0) else (0, 1))))
            holds_on_tie = value == constant(compare(0, 0))
        else:
            at_start = expr.op == "max"
        if holds_on_tie != at_start:
            limit = apply("add", limit, ONE)
        offset = _extreme(substitute(moving, {loop.counter: ZERO}), inner, least=at_start)
        if offset is not None:
            return _Edge(expr, value, offset, limit, at_start)
    return None


def _extreme(offset: Expr, inner: list[For], least: bool) -> Expr | None:
    """The least or the greatest that `offset` becomes as the inner loops run."""
    for each in inner:
        if each.counter in variables_in(offset):
            slope = LoopFacts(replace(each, body=())).slope(offset)
            if slope not in (ONE, constant(-1)):
                return None
            end = each.start if least == (slope == ONE) else apply("subtract", each.stop, ONE)
            offset = substitute(offset, {each.counter: end})
    return offset
