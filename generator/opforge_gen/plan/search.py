"""A loop that mostly does nothing, as in a search or an argmax, skips ahead a group at a time."""

from dataclasses import replace

from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Apply,
    Assign,
    Block,
    Break,
    Const,
    Element,
    If,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.types import BOOL, INT
from opforge_gen.kernel.walk import (
    breaks,
    falls_through,
    reads,
    reads_memory,
    replace_breaks,
    rewrite_expressions,
)
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.lanes import LANE_NUMBER, LANES, Trips, count_up, without_branches

_SEARCH_WINDOW = constant(128)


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
    """Until the test first holds, no iteration changes anything. A group is tested at once."""
    first, last = Variable("first", INT), Variable("last", INT)
    hit, left = Variable("hit", LANE_NUMBER), Variable("left", BOOL)
    leaves = breaks(trips.loop.body)
    # The rest of a window runs one by one after a hit, unless that hit ends the loop.
    window = LANES if falls_through(branch.then) else _SEARCH_WINDOW
    lane = count_up("lane", ZERO, apply("subtract", last, first))
    missed, number = convert(window, LANE_NUMBER), Variable("number", LANE_NUMBER)
    following = Apply("add", (number, convert(ONE, LANE_NUMBER)), LANE_NUMBER)
    found = Apply("select", (branch.condition, number, missed), LANE_NUMBER)
    test = (
        *steps,
        Assign(hit, Apply("min", (hit, found), LANE_NUMBER)),
        Assign(number, following),
    )
    scan = (
        Assign(last, apply("min", apply("add", first, window), trips.count)),
        Assign(hit, missed),
        Assign(number, convert(ZERO, LANE_NUMBER)),
        replace(
            lane,
            body=trips.body_at(
                apply("add", first, lane.counter), rewrite_expressions(test, without_branches)
            ),
        ),
        Assign(first, apply("add", first, convert(hit, INT))),
    )
    group = trips.between(first, last)
    rounds = While(
        (
            If(apply(">=", first, trips.count), (Break(),)),
            *scan,
            replace(group, body=replace_breaks(group.body, (Assign(left, TRUE), Break()))),
            *([If(left, (Break(),))] if leaves else []),
            Assign(first, last),
        ),
        span=trips.loop.span,
    )
    return (Assign(first, ZERO), *([Assign(left, FALSE)] if leaves else []), rounds)
