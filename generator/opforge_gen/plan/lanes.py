"""The loop shapes that a C compiler vectorises without being allowed to reorder arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Array,
    Assign,
    Block,
    Cast,
    Const,
    Element,
    Expr,
    For,
    Stmt,
    Store,
    Variable,
    constant,
)
from opforge_gen.kernel.types import FLOAT64, INT
from opforge_gen.kernel.walk import rewrite_expressions
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.nodes import Reserve
from opforge_gen.plan.reductions import Reduction, Total

# Enough for four vectors in flight, and too many for a compiler to unroll before it vectorises.
LANES = constant(32)
# A lane adds this many terms in a row, as in NumPy's pairwise sum.
_GROUPS_PER_BLOCK = constant(16)


@dataclass(frozen=True)
class Trips:
    """A loop whose iterations are numbered from 0 to `count`."""

    loop: For
    count: Expr

    @property
    def is_short(self) -> bool:
        return isinstance(self.count, Const) and self.count.value < LANES.value

    def with_body(self, body: Block) -> "Trips":
        return replace(self, loop=replace(self.loop, body=body))

    def position(self, trip: Expr) -> Expr:
        return convert(apply("add", self.loop.start, apply("multiply", trip, self.loop.step)), INT)

    def body_at(self, trip: Expr, body: Block | None = None) -> Block:
        head = Assign(self.loop.counter, self.position(trip), span=self.loop.span)
        return (head, *(self.loop.body if body is None else body))

    def between(self, first: Expr, last: Expr) -> For:
        loop = self.loop
        if loop.step == ONE and (first, last) == (ZERO, self.count):
            return loop
        if (loop.start, loop.step) == (ZERO, ONE):
            return replace(loop, start=first, stop=last)
        trip = Variable(f"{loop.counter.name}_trip", INT)
        return replace(
            loop, counter=trip, start=first, stop=last, step=ONE, body=self.body_at(trip)
        )


def count_up(name: str, first: Expr, last: Expr, step: Expr = ONE) -> For:
    return For(Variable(name, INT), first, last, step, ())


def over_groups(
    trips: Trips, totals: Sequence[Total], each_group: Block, first: Expr, last: Expr
) -> Block:
    """Runs whole groups of iterations, and adds what they accumulate to `totals`."""
    reductions = [total.reduction for total in totals]
    if not each_group and all(r.variable.type.kind != "float" for r in reductions):
        plain = trips.between(apply("multiply", first, LANES), apply("multiply", last, LANES))
        starts = [Assign(reduction.variable, reduction.identity) for reduction in reductions]
        ends = [step for total in totals for step in total.add(total.reduction.variable)]
        return (*starts, plain, *ends)
    banks = [_Bank(reduction) for reduction in reductions]
    lane = count_up("lane", ZERO, LANES)
    group = count_up("group", first, last)
    trip = apply("add", apply("multiply", group.counter, LANES), lane.counter)
    loads = [Assign(bank.reduction.variable, bank.at(lane.counter)) for bank in banks]
    stores = [Store(bank.at(lane.counter), bank.reduction.variable) for bank in banks]
    resets = tuple(Store(bank.at(lane.counter), bank.reduction.identity) for bank in banks)
    lanes = replace(lane, body=(*loads, *trips.body_at(trip), *stores))
    group = replace(group, body=(lanes, *each_group))
    folds = [
        step
        for bank, total in zip(banks, totals, strict=True)
        for step in (*bank.fold(), *total.add(bank.reduction.variable))
    ]
    reserves = [Reserve(bank.array, (LANES,)) for bank in banks]
    if not any(reduction.rounds for reduction in reductions):
        return (*reserves, replace(lane, body=resets), group, *folds)
    block = count_up("block", first, last, _GROUPS_PER_BLOCK)
    end = apply("min", apply("add", block.counter, _GROUPS_PER_BLOCK), last)
    group = replace(group, start=block.counter, stop=end)
    return (*reserves, replace(block, body=(replace(lane, body=resets), group, *folds)))


class _Bank:
    """One partial result per lane."""

    def __init__(self, reduction: Reduction) -> None:
        self.reduction = reduction
        variable = reduction.variable
        self.array = Array(f"{variable.name}_lanes", variable.type, "scratch")

    def at(self, lane: Expr) -> Element:
        return Element(self.array, (lane,), (LANES,), (ONE,))

    def fold(self) -> Block:
        combine = self.reduction.combine
        steps: list[Stmt] = []
        for width in (16, 8, 4):
            loop = count_up("lane", ZERO, constant(width))
            own, other = self.at(loop.counter), self.at(apply("add", loop.counter, loop.stop))
            steps.append(replace(loop, body=(Store(own, combine(own, other)),)))
        a, b, c, d = (self.at(constant(lane)) for lane in range(4))
        return (*steps, Assign(self.reduction.variable, combine(combine(a, c), combine(b, d))))


def with_vector_casts(loop: For) -> For:
    """Before AVX-512, no vector instruction converts an int64 to a float."""
    facts = LoopFacts(loop)

    def change(expr: Expr) -> Expr:
        if not (isinstance(expr, Cast) and expr.type.kind == "float"):
            return expr
        source = expr.value
        narrow = isinstance(source, Cast) and source.value.type.bits < 64
        if source.type.dtype != "int64" or narrow or facts.is_invariant(source):
            return expr
        return convert(Apply("int_to_double", (source,), FLOAT64), expr.type)

    return replace(loop, body=rewrite_expressions(loop.body, change))
