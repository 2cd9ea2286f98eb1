"""Moves a group of elements at once, for the instructions that no compiler picks by itself.

Those convert float16, and store to a huge output without first reading it into the cache.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Array,
    Assign,
    Block,
    Cast,
    Element,
    Expr,
    Fail,
    For,
    Stmt,
    Store,
    Variable,
)
from opforge_gen.kernel.types import BOOL, FLOAT32, INT, Scalar
from opforge_gen.kernel.walk import (
    contains,
    map_operands,
    reads,
    rewrite_expressions,
    substitute,
    writes,
)
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.lanes import LANES, Trips, count_up
from opforge_gen.plan.nodes import Narrow, Reserve, Stream, Widen


def in_staged_groups(
    trips: Trips, streamed: Collection[Array] | None, first: Expr, last: Expr
) -> Block:
    """Iterations `first` to `last` ; as they are if none gains, or `streamed` is None."""
    done = Variable("done", INT)
    lane = count_up("lane", ZERO, LANES)
    lanes = replace(lane, body=trips.body_at(apply("add", done, lane.counter)))
    staged = () if streamed is None else stage(lanes, streamed)
    if len(staged) <= 1:
        return (trips.between(first, last),)
    left = apply("max", apply("subtract", last, first), ZERO)
    group = count_up("group", ZERO, apply("floor_divide", left, LANES))
    advance = Assign(done, apply("add", done, LANES))
    return (Assign(done, first), replace(group, body=(*staged, advance)), trips.between(done, last))


def stage(loop: For, streamed: Collection[Array] = ()) -> Block:
    """`loop` runs over a fixed number of lanes, and its iterations are independent."""
    facts = LoopFacts(loop)
    if contains(loop.body, Fail):
        return (loop,)
    before: list[Stmt] = []
    after: list[Stmt] = []

    def start_of(element: Element) -> Element | None:
        place = map_operands(element, facts.resolve)
        slopes = [facts.slope(index) for index in place.indices]
        is_contiguous = slopes == [ZERO] * len(slopes[1:]) + [ONE] and place.strides[-1] == ONE
        if not is_contiguous or element.array.role == "lanes":
            return None
        return map_operands(place, lambda part: substitute(part, {loop.counter: ZERO}))

    def buffer(element: Element, type_: Scalar) -> Element:
        array = Array(f"{element.array.name}_group", type_, "lanes")
        before.append(Reserve(array, (loop.stop,)))
        return Element(array, (loop.counter,), (loop.stop,), (ONE,), inside=frozenset({0}))

    body = list(loop.body)
    unchanged = [element for element in facts.reads if _precedes_writes(element, facts)]
    loads: dict[Expr, Expr] = {}
    for element in dict.fromkeys(unchanged):
        if element.type.dtype == "float16" and element.safe and (start := start_of(element)):
            wide = loads[element] = buffer(element, FLOAT32)
            before.append(Widen(replace(wide, indices=(ZERO,)), start, loop.stop))
    for position, statement in enumerate(body):
        if not isinstance(statement, Store) or not _is_last_access(position, facts):
            continue
        target, value = statement.target, statement.value
        if (start := start_of(target)) is None:
            continue
        if target.type.dtype == "float16" and isinstance(value, Cast):
            group = buffer(target, FLOAT32)
            body[position] = replace(statement, target=group, value=value.value)
            after.append(Narrow(start, replace(group, indices=(ZERO,)), loop.stop))
        elif target.array in streamed and target.type != BOOL:
            group = buffer(target, target.type)
            body[position] = replace(statement, target=group)
            after.append(Stream(start, replace(group, indices=(ZERO,)), loop.stop))

    def load(expr: Expr) -> Expr:
        if isinstance(expr, Cast) and expr.value in loads:
            return convert(loads[expr.value], expr.type)
        return expr

    return (*before, replace(loop, body=rewrite_expressions(tuple(body), load)), *after)


def _touches(block: Block, element: Element, accesses: Callable[[Block], list[Element]]) -> bool:
    roots = set(element.array.roots())
    return any(not roots.isdisjoint(found.array.roots()) for found in accesses(block))


def _precedes_writes(element: Element, facts: LoopFacts) -> bool:
    body = facts.loop.body
    last = max(at for at, statement in enumerate(body) if element in reads((statement,)))
    earlier = body[:last] if isinstance(body[last], Store) else body[: last + 1]
    return not _touches(earlier, element, writes) and not (
        facts.obstacle and _touches(body, element, writes)
    )


def _is_last_access(position: int, facts: LoopFacts) -> bool:
    statement, rest = facts.loop.body[position], facts.loop.body[position + 1 :]
    assert isinstance(statement, Store)
    is_alone = sum(other.array is statement.target.array for other in facts.writes) == 1
    return is_alone and not facts.obstacle and not _touches(rest, statement.target, reads)
