"""Gives each lane a partial result, so that a C compiler can vectorise a reduction as written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Array,
    Assign,
    Block,
    Const,
    Element,
    Expr,
    If,
    Stmt,
    Store,
    Variable,
    constant,
)
from opforge_gen.kernel.walk import rewrite
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.lanes import LANES, VECTOR, Trips, count_up, lane_array
from opforge_gen.plan.nodes import Reserve
from opforge_gen.plan.reductions import Reduction, Total
from opforge_gen.plan.staging import stage

# A lane adds this many terms in a row, as in NumPy's pairwise sum.
_TERMS_PER_LANE = 16
_BITS = 8 * 256  # partial results may fill half of the vector registers


def lane_count(facts: LoopFacts, is_vector: bool) -> Const:
    """As many vectors in flight as the registers allow, to hide the latency of each."""
    if not is_vector:
        return VECTOR
    bits = sum(max(reduction.variable.type.bits, 32) for reduction in facts.reductions)
    return next((lanes for lanes in (LANES, constant(16)) if lanes.value * bits <= _BITS), VECTOR)


@dataclass(frozen=True)
class Partials:
    trips: Trips
    reductions: Sequence[Reduction]
    width: Const | None  # None where the order of the terms does not matter to the compiler
    plain: Callable[[Expr, Expr], Block]  # a range of iterations without partial results

    @property
    def block_length(self) -> Const:
        return constant(_TERMS_PER_LANE * (self.width or LANES).value)

    def whole_blocks(self, totals: Sequence[Total], after: Block, first: Expr, last: Expr) -> Block:
        """Adds the blocks from `first` to `last` to `totals`, and runs `after` after each."""
        length = self.block_length
        adds = tuple(step for total in totals for step in total.add(total.reduction.variable))
        starts = tuple(Assign(each.variable, each.identity) for each in self.reductions)
        if self.width is None and not after:
            bounds = (apply("multiply", bound, length) for bound in (first, last))
            return (*starts, *self.plain(*bounds), *adds)
        block = count_up("block", first, last)
        start = apply("multiply", block.counter, length)
        body: Block = (*starts, *self.plain(start, apply("add", start, length)))
        if self.width is not None:
            banks = self._banks(self.width)
            group = count_up("group", ZERO, length, self.width)
            lanes = self._lanes(banks, apply("add", start, group.counter))
            body = (*reset(banks), replace(group, body=lanes), *fold(banks))
        return (replace(block, body=(*body, *adds, *after)),)

    def rest(self, done: Variable) -> Block:
        """The iterations from `done` on, which are at most two blocks: all of an ordinary row."""
        count = self.trips.count
        if self.width is None:
            return self.plain(done, count)
        before = {each: _copy(each.variable, "before") for each in self.reductions}
        banks = self._banks(self.width)
        steps: list[Stmt] = [Assign(kept, each.variable) for each, kept in before.items()]
        steps += reset(banks)
        for width in dict.fromkeys((self.width, VECTOR)):
            if width != self.width:
                banks, narrowing = _narrow(banks, width)
                steps += narrowing
            groups = apply("floor_divide", apply("subtract", count, done), width)
            group = count_up("group", ZERO, groups)
            advance = Assign(done, apply("add", done, width))
            steps.append(replace(group, body=(*self._lanes(banks, done), advance)))
        steps += fold(banks)
        steps += (Assign(r.variable, r.combine(kept, r.variable)) for r, kept in before.items())
        # The last few terms are summed apart, so that they are rounded against the total once.
        sums = {each: _copy(each.variable, "bulk") for each in self.reductions if each.rounds}
        return (
            If(apply(">=", count, apply("add", done, VECTOR)), tuple(steps)),
            *(Assign(kept, each.variable) for each, kept in sums.items()),
            *(Assign(each.variable, each.identity) for each in sums),
            self.trips.between(done, count),
            *(Assign(r.variable, r.combine(kept, r.variable)) for r, kept in sums.items()),
        )

    def _banks(self, width: Const) -> list["Bank"]:
        return [Bank.of(reduction, width) for reduction in self.reductions]

    def _lanes(self, banks: list["Bank"], first: Expr) -> Block:
        lane = count_up("lane", ZERO, banks[0].width)
        loads = [Assign(bank.reduction.variable, bank.at(lane.counter)) for bank in banks]
        stores = [Store(bank.at(lane.counter), bank.reduction.variable) for bank in banks]
        body = self.trips.body_at(apply("add", first, lane.counter))
        body = (*loads, *rewrite(body, self._fuse), *stores)
        loose = tuple(
            v for v in self.trips.loop.carried if v not in (r.variable for r in self.reductions)
        )
        return stage(replace(lane, body=body, carried=loose))

    def _fuse(self, statement: Stmt) -> Block:
        """A product is added to a sum with one rounding, where the CPU can."""
        match statement:
            case Assign(target, Apply("add", (total, Apply("multiply" | "square", factors)))):
                if total is target and any(
                    r.variable is total and r.rounds for r in self.reductions
                ):
                    fused = Apply("fma", (factors[0], factors[-1], target), target.type)
                    return (replace(statement, value=fused),)
        return (statement,)


@dataclass(frozen=True)
class Bank:
    """One partial result per lane."""

    reduction: Reduction
    array: Array
    width: Const

    @classmethod
    def of(cls, reduction: Reduction, width: Const) -> "Bank":
        variable = reduction.variable
        return cls(reduction, lane_array(variable), width)

    def at(self, lane: Expr) -> Element:
        return Element(self.array, (lane,), (self.width,), (ONE,))

    def combined(self, lane: Expr, apart: int) -> Expr:
        """The lanes that are `apart` from each other, from `lane` on, combined pairwise."""
        if apart >= self.width.value:
            return self.at(lane)
        halves = (lane, apply("add", lane, constant(apart)))
        return self.reduction.combine(*(self.combined(half, 2 * apart) for half in halves))


def _copy(variable: Variable, suffix: str) -> Variable:
    return replace(variable, name=f"{variable.name}_{suffix}")


def reset(banks: list[Bank]) -> Block:
    lane = count_up("lane", ZERO, banks[0].width)
    resets = tuple(Store(bank.at(lane.counter), bank.reduction.identity) for bank in banks)
    return (*(Reserve(bank.array, (bank.width,)) for bank in banks), replace(lane, body=resets))


def _narrow(banks: list[Bank], width: Const) -> tuple[list[Bank], Block]:
    lane = count_up("lane", ZERO, width)
    narrow = [Bank.of(bank.reduction, width) for bank in banks]
    stores = tuple(
        Store(new.at(lane.counter), old.combined(lane.counter, width.value))
        for old, new in zip(banks, narrow, strict=True)
    )
    return narrow, (*(Reserve(bank.array, (width,)) for bank in narrow), replace(lane, body=stores))


def fold(banks: list[Bank]) -> Block:
    """Leaves each bank's result in its variable."""
    steps: list[Stmt] = []
    for width in (VECTOR, constant(4)):
        if width.value < banks[0].width.value:
            banks, narrowing = _narrow(banks, width)
            steps += narrowing
    return (*steps, *(Assign(bank.reduction.variable, bank.combined(ZERO, 1)) for bank in banks))
