"""Vectorises a loop that keeps its best element and where it was, as an argmax does.

Each lane notes its own best. The loop's `if` then runs once, for the first of the winners.
"""

from dataclasses import dataclass, replace

from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Assign,
    Block,
    Expr,
    If,
    Store,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL, INT
from opforge_gen.kernel.walk import rewrite_expressions, substitute, variables_in
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.lanes import LANE_NUMBER, Trips, count_up, without_branches
from opforge_gen.plan.partials import Bank, fold, reset
from opforge_gen.plan.reductions import Reduction

_WIDTH = constant(16)
_WINDOW = constant(2**20)  # a position in it fits a lane number


@dataclass(frozen=True)
class Contest:
    steps: Block  # all of the body but its last statement, the `if`
    score: Expr
    best: Reduction
    others: tuple[Reduction, ...]  # which may see an element twice


def find_contest(facts: LoopFacts) -> Contest | None:
    loop = facts.loop
    match loop.body:
        case (*steps, If(Apply("<" | ">" as op, (left, right)), then, ())):
            best, score = (right, left) if right in loop.carried else (left, right)
        case _:
            return None
    assignments = [step for step in (*steps, *then) if isinstance(step, Assign)]
    if len(assignments) < len(steps) + len(then) or not all(load.safe for load in facts.reads):
        return None
    others = tuple(each for each in facts.reductions if each.op in ("or", "bit_or", "min", "max"))
    reduced = {each.variable for each in others}
    kept = set(loop.carried) - reduced
    values: dict[Variable, Expr] = {}
    for step in assignments[len(steps) :]:
        values[step.target] = substitute(step.value, values)
    read = variables_in(score, *(step.value for step in assignments))
    if (
        not isinstance(best, Variable)
        or values.get(best) != score
        or not kept.isdisjoint([*read, *(step.target for step in assignments[: len(steps)])])
        or not reduced.isdisjoint(values)
    ):
        return None
    rises = (op == ">") == (score is left)
    return Contest(tuple(steps), score, Reduction(best, "greatest" if rises else "least"), others)


def hold_contest(contest: Contest, trips: Trips) -> Block:
    window = count_up("window", ZERO, trips.count, _WINDOW)
    first, length = window.counter, Variable("length", INT)
    leader = Reduction(replace(contest.best.variable, name="leader"), contest.best.op)
    place = Reduction(Variable("place", LANE_NUMBER), "add")  # starts at 0
    leaders, places = Bank.of(leader, _WIDTH), Bank.of(place, _WIDTH)
    others = [Bank.of(reduction, _WIDTH) for reduction in contest.others]
    before = {each: replace(each.variable, name="before") for each in contest.others}

    group, lane = count_up("group", ZERO, length, _WIDTH), count_up("lane", ZERO, _WIDTH)
    start, here = Variable("start", INT), lane.counter
    beats = apply(">" if leader.op == "greatest" else "<", contest.score, leader.variable)
    banks = (leaders, places, *others)
    trial = (
        *(Assign(bank.reduction.variable, bank.at(here)) for bank in banks),
        *trips.body_at(apply("add", apply("add", first, start), here), contest.steps),
        Assign(place.variable, _choose(beats, convert(start, LANE_NUMBER), place.variable)),
        Assign(leader.variable, leader.combine(leader.variable, contest.score)),
        *(Store(bank.at(here), bank.reduction.variable) for bank in banks),
    )
    # The last group steps back over the one before it, which changes no lane's winner.
    last_start = apply("subtract", length, _WIDTH)
    group = replace(
        group,
        body=(
            Assign(start, apply("min", group.counter, last_start)),
            replace(lane, body=rewrite_expressions(trial, without_branches)),
        ),
    )
    number = Variable("number", LANE_NUMBER)
    won = Apply("==", (leaders.at(here), leader.variable), BOOL)
    candidate = _choose(won, _narrow("add", places.at(here), number), convert(_WINDOW, LANE_NUMBER))
    earliest = replace(
        lane,
        body=(
            Assign(place.variable, _narrow("min", place.variable, candidate)),
            Assign(number, _narrow("add", number, convert(ONE, LANE_NUMBER))),
        ),
    )
    winner = apply("add", first, convert(place.variable, INT))
    vector = (
        *(Assign(copy, each.variable) for each, copy in before.items()),
        *reset([leaders, places, *others]),
        group,
        *fold([leaders, *others]),
        *(
            Assign(each.variable, each.combine(copy, each.variable))
            for each, copy in before.items()
        ),
        Assign(place.variable, convert(_WINDOW, LANE_NUMBER)),
        Assign(number, convert(ZERO, LANE_NUMBER)),
        earliest,
        *trips.body_at(winner),
    )
    body = (
        Assign(length, apply("min", apply("subtract", trips.count, first), _WINDOW)),
        If(apply(">=", length, _WIDTH), vector, (trips.between(first, trips.count),)),
    )
    return (replace(window, body=body, span=trips.loop.span),)


def _choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return _narrow("select", condition, then, otherwise)


def _narrow(op: str, *args: Expr) -> Expr:
    return Apply(op, args, LANE_NUMBER)
