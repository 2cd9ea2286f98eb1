"""Chooses how each loop runs: in vectors, on threads, with its checks hoisted, or as written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from opforge_gen.diagnostics import Diagnostic
from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    ZERO,
    Allocate,
    Apply,
    Assign,
    Block,
    Clear,
    Const,
    Expr,
    Fail,
    For,
    If,
    Point,
    Stmt,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.types import BOOL, INT
from opforge_gen.kernel.walk import (
    assigned,
    breaks,
    contains,
    map_blocks,
    reads_memory,
    variables_in,
)
from opforge_gen.plan.cost import Estimator
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.functions import finish
from opforge_gen.plan.hoisting import defer_rare_cases, hoist_checks
from opforge_gen.plan.lanes import LANES, Trips, compensated, over_groups, with_vector_casts
from opforge_gen.plan.nodes import Poll, Spend, Split, Task
from opforge_gen.plan.reductions import Reduction, Total, find_reductions
from opforge_gen.plan.registers import hold_in_registers
from opforge_gen.plan.search import search_test, skipping


@dataclass(frozen=True)
class Place:
    """Where a loop stands."""

    threads: bool = True  # no loop round it is already split over threads
    nested: bool = False  # inside a loop other than the batch's


@dataclass
class LoopPlanner:
    element: Variable
    tasks: list[Task] = field(default_factory=list)
    mistakes: list[Diagnostic] = field(default_factory=list)
    repeats: bool = False  # some loop may run a second time, so it needs its inputs intact

    def block(self, block: Block, place: Place) -> Block:
        planned: list[Stmt] = []
        for statement in block:
            if isinstance(statement, For):
                planned += self._for(statement, place)
            elif isinstance(statement, While):
                planned += self._while(statement, place)
            else:
                planned.append(map_blocks(statement, partial(self.block, place=place)))
        return tuple(planned)

    def _while(self, loop: While, place: Place) -> Block:
        body = (*self.block(loop.body, replace(place, nested=True)), Poll())
        return _in_order(find_reductions(loop), lambda end: (replace(loop, body=end(body)),))

    def _for(self, loop: For, place: Place) -> Block:
        is_batch = loop.counter is self.element
        if is_batch and loop.stop == ONE:
            return self.block(loop.body, place)
        setup, trips = _pin_bounds(loop)
        if contains(loop.body, For, While, Allocate, Clear, Point):
            return (*setup, *self._outer(trips, place, is_batch))
        before, loop, after = hold_in_registers(trips.loop)
        planned = self._checked(
            replace(trips, loop=loop), replace(place, threads=place.threads and not is_batch)
        )
        if before:
            planned = (If(apply(">", trips.count, ZERO), (*before, *planned, *after)),)
        if place.nested and not isinstance(trips.count, Const):
            planned = (*planned, Spend(trips.count))
        return (*setup, *planned)

    def _may_split(self, facts: LoopFacts, trips: Trips, place: Place) -> bool:
        loop, obstacle = facts.loop, facts.obstacle
        if loop.parallel and obstacle:
            span = obstacle.span or loop.span
            assert span is not None
            cause = f"this `prange` cannot run on threads: {obstacle.cause}"
            self.mistakes.append(Diagnostic(span, cause, f"{obstacle.suggestion}; or use `range`"))
        if obstacle or not place.threads:
            return False
        # After an error, a `range` loop has left the rest of an `inout` alone.
        ordered = contains(loop.body, Fail) and any(root.role == "inout" for root in facts.written)
        return loop.parallel or not (ordered or _is_short(trips))

    def _outer(self, trips: Trips, place: Place, is_batch: bool) -> Block:
        facts = LoopFacts(trips.loop)
        splits = not is_batch and self._may_split(facts, trips, place)
        inside = Place(place.threads and not splits, nested=not is_batch)
        body = (*self.block(trips.loop.body, inside), Poll())
        if splits:
            totals = [Total(reduction) for reduction in facts.reductions]
            each = trips.with_body(compensated(body, totals))
            starts = tuple(Assign(r.variable, r.identity) for r in facts.reductions)
            split = self._split(
                trips,
                totals,
                trips.count,
                1,
                lambda first, last: (*starts, each.between(first, last)),
            )
            return _totalled(totals, (split,))
        if facts.obstacle and not facts.reductions and (test := search_test(facts)):
            return (*skipping(trips.with_body(body), *test), Spend(trips.count))
        return _sequential(trips.with_body(body), facts.reductions)

    def _checked(self, trips: Trips, place: Place) -> Block:
        """An innermost loop, as a quick copy with few checks and, if needed, a careful one."""
        careful = Variable("careful", BOOL)
        tests, quick = hoist_checks(trips.loop, trips.count)
        deferred = defer_rare_cases(quick, careful)
        planned = self._innermost(replace(trips, loop=deferred or quick), place)
        if not tests and not deferred:
            return planned
        reductions = find_reductions(trips.loop)
        slow = _sequential(trips.with_body((*trips.loop.body, Poll())), reductions)
        passes = reduce(partial(apply, "and"), tests, apply(">", trips.count, ZERO))
        if not deferred:
            return (If(passes, planned, slow, span=trips.loop.span),)
        self.repeats = True
        saved = {
            r.variable: replace(r.variable, name=f"{r.variable.name}_before") for r in reductions
        }
        return (
            *(Assign(copy, variable) for variable, copy in saved.items()),
            Assign(careful, apply("not", passes) if tests else FALSE, span=trips.loop.span),
            *((If(apply("not", careful), planned),) if tests else planned),
            If(careful, (*(Assign(variable, copy) for variable, copy in saved.items()), *slow)),
        )

    def _innermost(self, trips: Trips, place: Place) -> Block:
        facts = LoopFacts(trips.loop)
        splits = self._may_split(facts, trips, place)
        reductions = facts.reductions
        if facts.obstacle and not reductions and (test := search_test(facts)):
            return skipping(trips, *test)
        vector = not facts.obstacle and not contains(trips.loop.body, Fail)
        if vector:
            trips = replace(trips, loop=with_vector_casts(trips.loop))
        if not (splits or _walks_an_array(facts) or _is_short(trips)):
            trips = trips.with_body((*trips.loop.body, Poll()))
        wants_lanes = any(
            reduction.rounds or (vector and reduction.variable.type.kind == "float")
            for reduction in reductions
        )
        if not splits and (_is_short(trips) or not wants_lanes or breaks(trips.loop.body)):
            return _sequential(trips, reductions)
        return self._in_groups(trips, reductions, splits)

    def _in_groups(self, trips: Trips, reductions: list[Reduction], splits: bool) -> Block:
        """Whole groups first, then the few iterations left, which are all of a short row."""
        totals = [Total(reduction) for reduction in reductions]
        groups = Variable("groups", INT)
        run = partial(over_groups, trips, totals)
        bulk = (
            (self._split(trips, totals, groups, int(LANES.value), run),)
            if splits
            else run(ZERO, groups)
        )
        rest = trips.between(apply("multiply", groups, LANES), trips.count)
        sums = {
            reduction: replace(reduction.variable, name=f"{reduction.variable.name}_bulk")
            for reduction in reductions
            if reduction.rounds
        }
        return (
            Assign(
                groups,
                apply("floor_divide", apply("max", trips.count, ZERO), LANES),
                span=trips.loop.span,
            ),
            If(apply(">", groups, ZERO), _totalled(totals, bulk)),
            *(Assign(kept, reduction.variable) for reduction, kept in sums.items()),
            *(Assign(reduction.variable, reduction.identity) for reduction in sums),
            rest,
            *(Assign(r.variable, r.combine(kept, r.variable)) for r, kept in sums.items()),
        )

    def _split(
        self,
        trips: Trips,
        totals: Sequence[Total],
        count: Expr,
        iterations_each: int,
        run: Callable[[Expr, Expr], Block],
    ) -> Stmt:
        first, last = Variable("first", INT), Variable("last", INT)
        starts = [step for total in totals for step in total.start(total.reduction.identity)]
        results = tuple(variable for total in totals for variable in total.state)
        function = finish((*starts, *run(first, last)), results)
        captured = tuple(
            variable for variable in function.captured if variable not in (first, last)
        )
        others = [Total(total.reduction, "next") for total in totals]
        task = Task(
            trips.loop.span,
            first,
            last,
            replace(function, captured=captured),
            results,
            tuple(variable for other in others for variable in other.state),
            tuple(step for pair in zip(totals, others, strict=True) for step in Total.merge(*pair)),
        )
        self.tasks.append(task)
        changing = set(assigned((trips.loop,)))
        cost = Estimator(trips.loop, lambda variable: variable not in changing).per_iteration
        if iterations_each > 1:
            cost = apply("multiply", cost, constant(iterations_each))
        return Split(task, count, cost, span=trips.loop.span)


def _pin_bounds(loop: For) -> tuple[Block, Trips]:
    """Bounds are evaluated once, though the plan may mention them often."""
    setup: list[Stmt] = []
    changing = set(assigned(loop.body))

    def pin(name: str, bound: Expr, always: bool = False) -> Expr:
        varies = reads_memory(bound) or not changing.isdisjoint(variables_in(bound))
        if varies or (always and isinstance(bound, Apply)):
            variable = Variable(f"{loop.counter.name}_{name}", INT)
            setup.append(Assign(variable, convert(bound, INT), span=loop.span))
            return variable
        return bound

    start, stop, step = pin("start", loop.start), pin("stop", loop.stop), pin("step", loop.step)
    count = pin("count", apply("range_length", start, stop, step), always=True)
    return tuple(setup), Trips(replace(loop, start=start, stop=stop, step=step), count)


def _is_short(trips: Trips) -> bool:
    return isinstance(trips.count, Const) and trips.count.value < LANES.value


def _walks_an_array(facts: LoopFacts) -> bool:
    """If so, memory limits its length, and it need not look for Ctrl-C."""
    accesses = facts.reads + facts.writes
    slopes = [facts.slope(facts.resolve(index)) for found in accesses for index in found.indices]
    return any(slope not in (None, ZERO) for slope in slopes)


def _totalled(totals: Sequence[Total], block: Block) -> Block:
    starts = [step for total in totals for step in total.start(total.reduction.variable)]
    return (*starts, *block, *(Assign(total.reduction.variable, total.result) for total in totals))


def _sequential(trips: Trips, reductions: list[Reduction]) -> Block:
    def run(end: Callable[[Block], Block]) -> Block:
        return (trips.with_body(end(trips.loop.body)).between(ZERO, trips.count),)

    return _in_order([] if _is_short(trips) else reductions, run)


def _in_order(
    reductions: list[Reduction], run: Callable[[Callable[[Block], Block]], Block]
) -> Block:
    """Keeps sums accurate in a loop that cannot use lanes. `run` builds it round a changed body."""
    totals = [Total(reduction) for reduction in reductions if reduction.rounds]
    starts = [Assign(total.reduction.variable, total.reduction.identity) for total in totals]
    # A `break` leaves the last iteration's terms in the variable.
    rest = [step for total in totals for step in total.add(total.reduction.variable)]
    return _totalled(totals, (*starts, *run(partial(compensated, totals=totals)), *rest))
