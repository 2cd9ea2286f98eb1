"""A loop that mostly does nothing, as in a search or an argmax, skips ahead a group at a time."""

from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    FALSE,
    TRUE,
    ZERO,
    Assign,
    Block,
    Break,
    Const,
    Element,
    If,
    Variable,
    While,
)
from opforge_gen.kernel.types import BOOL, INT
from opforge_gen.kernel.walk import breaks, reads, reads_memory, replace_breaks
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.lanes import LANES, Trips, count_up


def search_test(facts: LoopFacts) -> tuple[Block, If] | None:
    """The steps before the one `if` that holds all of the loop's effects, and that `if`."""
    if not facts.loop.body:
        return None
    *steps, branch = facts.loop.body
    if not isinstance(branch, If) or branch.otherwise:
        return None
    if not all(isinstance(s, Assign) and s.target not in facts.loop.carried for s in steps):
        return None
    loads = reads((*steps, If(branch.condition, ())))
    if not loads or not all(_is_streamed(facts, load) for load in loads):
        return None
    return tuple(steps), branch


def _is_streamed(facts: LoopFacts, load: Element) -> bool:
    indices = [facts.resolve(index) for index in load.indices]
    slopes = [facts.slope(index) for index in indices]
    return (
        load.safe
        and load.array not in facts.repointed
        and not any(map(reads_memory, indices))
        and all(slope == ZERO for slope in slopes[:-1])
        and all(isinstance(slope, Const) for slope in slopes)
    )


def skipping(trips: Trips, steps: Block, branch: If) -> Block:
    """If the test fails for a whole group as things stand, no iteration in it changes anything."""
    first, last = Variable("first", INT), Variable("last", INT)
    hit, left = Variable("hit", BOOL), Variable("left", BOOL)
    lane = count_up("lane", ZERO, LANES)
    test = (*steps, Assign(hit, apply("bit_or", hit, branch.condition)))
    scan = replace(lane, body=trips.body_at(apply("add", first, lane.counter), test))
    remaining = apply("subtract", trips.count, first)
    skip = While(
        (
            If(apply("<", remaining, LANES), (Break(),)),
            Assign(hit, FALSE),
            scan,
            If(hit, (Break(),)),
            Assign(first, apply("add", first, LANES)),
        )
    )

    group = trips.between(first, last)
    leaves = breaks(group.body)
    rounds = While(
        (
            If(apply(">=", first, trips.count), (Break(),)),
            skip,
            Assign(last, apply("add", first, apply("min", remaining, LANES))),
            replace(group, body=replace_breaks(group.body, (Assign(left, TRUE), Break()))),
            *([If(left, (Break(),))] if leaves else []),
            Assign(first, last),
        ),
        span=trips.loop.span,
    )
    return (Assign(first, ZERO), *([Assign(left, FALSE)] if leaves else []), rounds)
