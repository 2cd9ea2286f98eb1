"""Chooses how each loop runs: in vectors, on threads, with its checks hoisted, or as written."""

from dataclasses import dataclass, field, replace
from functools import partial

from opforge_gen.diagnostics import Diagnostic
from opforge_gen.kernel.operators import all_of, apply, convert
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    WHOLE_ARRAY_STATEMENTS,
    ZERO,
    Apply,
    Array,
    Assign,
    Block,
    Const,
    Expr,
    Fail,
    For,
    If,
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
from opforge_gen.plan.aliases import with_separate_arrays
from opforge_gen.plan.contests import find_contest, hold_contest
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.groups import in_groups, split_by_groups
from opforge_gen.plan.hoisting import defer_rare_cases, hoist_checks
from opforge_gen.plan.lanes import LANES, Trips, for_vectors
from opforge_gen.plan.lockstep import find_lockstep
from opforge_gen.plan.nodes import Poll, Spend
from opforge_gen.plan.partials import Partials, lane_count
from opforge_gen.plan.prefetching import prefetches
from opforge_gen.plan.reductions import Total, find_reductions
from opforge_gen.plan.registers import hold_in_registers
from opforge_gen.plan.search import search_test, skipping
from opforge_gen.plan.staging import in_staged_groups
from opforge_gen.plan.summation import each_time, flush, in_blocks, restart, sums_of, totalled
from opforge_gen.plan.tasks import split


@dataclass(frozen=True)
class Place:
    """Where a loop stands."""

    threads: bool = True  # no loop round it is already split over threads
    streams: bool = True  # groups of lanes that are far apart in time would stream half lines
    nested: bool = False  # inside a loop other than the batch's


@dataclass
class LoopPlanner:
    element: Variable
    streamed: set[Array]  # the outputs that are only ever written
    mistakes: list[Diagnostic] = field(default_factory=list)
    repeats: bool = False  # some loop may run a second time, so it needs its inputs intact

    def block(self, block: Block, place: Place) -> Block:
        planned: list[Stmt] = []
        for statement in block:
            if isinstance(statement, For):
                points, loop = with_separate_arrays(statement)
                planned += (*points, *self._for(loop, place))
            elif isinstance(statement, While):
                planned += self._while(statement, place)
            else:
                planned.append(map_blocks(statement, partial(self.block, place=place)))
        return tuple(planned)

    def _while(self, loop: While, place: Place) -> Block:
        body = (*self.block(loop.body, replace(place, nested=True)), Poll())
        return each_time(sums_of(loop), lambda end: replace(loop, body=(*body, *end)))

    def _for(self, loop: For, place: Place) -> Block:
        is_batch = loop.counter is self.element
        if is_batch and loop.stop == ONE:
            return self.block(loop.body, place)
        setup, trips = _pin_bounds(loop)
        if loop.rare:
            body = self.block(loop.body, Place(threads=False, streams=False, nested=True))
            return (*setup, *_sequential(trips.with_body((*body, Poll())), sums_of(loop)))
        if contains(loop.body, For, While, *WHOLE_ARRAY_STATEMENTS):
            return (*setup, *self._outer(trips, place, is_batch))
        planned = self._checked(trips, replace(place, threads=place.threads and not is_batch))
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
        return loop.parallel or not (ordered or trips.is_short)

    def _outer(self, trips: Trips, place: Place, is_batch: bool) -> Block:
        facts = LoopFacts(trips.loop)
        splits = not is_batch and self._may_split(facts, trips, place)
        lockstep = None if trips.is_short else find_lockstep(trips.loop, is_batch)
        inside = replace(place, threads=place.threads and not splits, nested=not is_batch)
        body = (*prefetches(facts), *self.block(trips.loop.body, inside))
        # A `while` polls for itself, and leaves this loop as good as an innermost one.
        is_plain = place.nested and not contains(trips.loop.body, For) and _walks_an_array(facts)
        each = trips.with_body(body if is_plain else (*body, Poll()))
        if not splits and not lockstep:
            if facts.obstacle and not facts.reductions and (test := search_test(facts)):
                return (*skipping(each, *test), Spend(trips.count))
            return (*_sequential(each, sums_of(trips.loop)), *[Spend(trips.count)] * is_plain)
        totals = [Total(reduction) for reduction in facts.reductions]
        each = each.with_body((*each.loop.body, *flush(totals)))

        def run(first: Expr, last: Expr) -> Block:
            if lockstep is None:
                return (*restart(totals), each.between(first, last))
            plan = partial(
                self.block, place=Place(threads=False, streams=False, nested=lockstep.jams)
            )
            return (*restart(totals), *in_groups(lockstep, each, totals, plan, first, last))

        self.repeats |= is_batch and contains(trips.loop.body, Fail)
        if not splits:
            return totalled(totals, run(ZERO, trips.count))
        if lockstep is None:
            return totalled(totals, (split(trips, totals, trips.count, ONE, run),))
        return totalled(totals, split_by_groups(lockstep, trips, totals, run))

    def _checked(self, trips: Trips, place: Place) -> Block:
        """An innermost loop, as a quick copy with few checks and, if needed, a careful one."""
        careful = Variable("careful", BOOL)
        tests, quick = hoist_checks(trips.loop, trips.count)
        before, quick, after = hold_in_registers(quick)
        deferred = None if before else defer_rare_cases(quick, careful)
        planned = self._innermost(replace(trips, loop=deferred or quick), place)
        if before:
            planned = (If(apply(">", trips.count, ZERO), (*before, *planned, *after)),)
        if not tests and not deferred:
            return planned
        reductions = find_reductions(trips.loop)
        slow = _sequential(trips.with_body((*trips.loop.body, Poll())), sums_of(trips.loop))
        runs = [apply(">", trips.count, ZERO)] * any(map(reads_memory, tests))
        passes = all_of(*runs, *tests)  # what a test reads is only in range if the loop runs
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
        if facts.obstacle and not trips.is_short:
            if contest := find_contest(facts):
                return hold_contest(contest, trips)
            if not reductions and (test := search_test(facts)):
                return skipping(trips, *test)
        vector = not facts.obstacle and not contains(trips.loop.body, Fail)
        if vector:
            trips = replace(trips, loop=for_vectors(trips.loop))
        polls = () if splits or trips.is_short or _walks_an_array(facts) else (Poll(),)
        wants_lanes = any(
            reduction.rounds or (vector and reduction.variable.type.kind == "float")
            for reduction in reductions
        )
        if trips.is_short or breaks(trips.loop.body):
            return _sequential(trips.with_body((*trips.loop.body, *polls)), sums_of(trips.loop))
        streamed = self.streamed if place.streams else set()
        plain = partial(in_staged_groups, trips, streamed if vector else None)
        if not vector and not (splits or polls):  # lanes would not make it a vector loop
            sums, whole = sums_of(trips.loop), (trips.between(ZERO, trips.count),)
            is_long = apply(">", trips.count, LANES)
            return (If(is_long, in_blocks(sums, trips), whole),) if sums else whole
        if not (splits or wants_lanes or polls):
            return plain(ZERO, trips.count)
        width = lane_count(facts, vector) if wants_lanes else None
        partials = Partials(trips, reductions, width, plain)
        totals = [Total(reduction) for reduction in reductions]
        done, length = Variable("done", INT), partials.block_length
        blocks = apply("floor_divide", trips.count, length)
        run = partial(partials.whole_blocks, totals, polls)
        bulk = (split(trips, totals, blocks, length, run),) if splits else run(ZERO, blocks)
        is_long = apply(
            ">", trips.count, apply("multiply", length, constant(2 if wants_lanes else 8))
        )
        return (
            Assign(done, ZERO, span=trips.loop.span),
            If(is_long, (*totalled(totals, bulk), Assign(done, apply("multiply", blocks, length)))),
            *partials.rest(done),
        )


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


def _walks_an_array(facts: LoopFacts) -> bool:
    """If so, memory limits its length, and it need not look for Ctrl-C."""
    accesses = facts.reads + facts.writes
    slopes = [facts.slope(facts.resolve(index)) for found in accesses for index in found.indices]
    return any(slope not in (None, ZERO) for slope in slopes)


def _sequential(trips: Trips, totals: list[Total]) -> Block:
    def loop(end: Block) -> For:
        return trips.with_body((*trips.loop.body, *end)).between(ZERO, trips.count)

    return each_time([] if trips.is_short else totals, loop)
