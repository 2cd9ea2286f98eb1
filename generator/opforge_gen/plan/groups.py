"""Runs an outer loop as groups of iterations in lockstep, and on threads as pieces of those."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from opforge_gen.kernel.exits import remove_regions
from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    TRUE,
    Assign,
    Block,
    Break,
    Expr,
    Fail,
    If,
    Label,
    Leave,
    Region,
    Stmt,
    Variable,
    While,
)
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.walk import rewrite
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.interleaving import interleave
from opforge_gen.plan.jamming import jam
from opforge_gen.plan.lanes import LANES, VECTOR, Trips
from opforge_gen.plan.lockstep import Lockstep
from opforge_gen.plan.nodes import Poll
from opforge_gen.plan.prefetching import prefetches
from opforge_gen.plan.reductions import Total
from opforge_gen.plan.summation import flush
from opforge_gen.plan.tasks import split


def in_groups(
    lockstep: Lockstep,
    plain: Trips,
    totals: Sequence[Total],
    plan: Callable[[Block], Block],
    first: Expr,
    last: Expr,
) -> Block:
    """`plain` runs what the groups leave: too few iterations, or a group in which one fails."""
    done = Variable("done", INT)
    stages = [lockstep]
    if lockstep.width == LANES and not lockstep.narrows:
        stages.append(replace(lockstep, width=VECTOR))
    end = Label()
    groups = tuple(_groups(stage, totals, plan, done, first, last) for stage in stages)
    groups = rewrite(groups, lambda step: (Leave(end),) if isinstance(step, Fail) else (step,))
    together = If(lockstep.pays, remove_regions((Region(end, groups),)))
    return (Assign(done, first), together, plain.between(done, last))


def _groups(
    lockstep: Lockstep,
    totals: Sequence[Total],
    plan: Callable[[Block], Block],
    done: Variable,
    first: Expr,
    last: Expr,
) -> Stmt:
    left = apply("subtract", last, done)
    width: Expr = lockstep.width
    finished = If(apply(">=", done, last), (Break(),))
    head: Block = (If(apply("<", left, width), (Break(),)),)
    fits: Expr = TRUE
    if lockstep.narrows:
        width = Variable("width", INT)
        head = (finished, Assign(width, apply("min", left, lockstep.width)))
    elif lockstep.repeatable:  # so the last group can overlap the one before it
        head = (finished, Assign(done, apply("min", done, apply("subtract", last, width))))
        fits = apply(">=", apply("subtract", last, first), width)
    if lockstep.jams:
        hinted = (*prefetches(LoopFacts(lockstep.loop)), *lockstep.loop.body)
        lockstep = replace(lockstep, loop=replace(lockstep.loop, body=hinted))
    group = plan(jam(lockstep, done)) if lockstep.jams else interleave(lockstep, done, width, plan)
    advance = Assign(done, apply("add", done, width))
    body = (*head, *group, *flush(totals), advance, Poll())
    return If(fits, (While(body, span=lockstep.loop.span),))


def split_by_groups(
    lockstep: Lockstep, trips: Trips, totals: Sequence[Total], run: Callable[[Expr, Expr], Block]
) -> Block:
    """A piece is a group, and the last takes what is left, however many threads there are."""
    length, pieces = Variable("piece_length", INT), Variable("pieces", INT)
    # Too few for a group are still one piece, if they are enough for a narrower one.
    least = min(lockstep.width, VECTOR, key=lambda width: width.value)
    grouped = apply("and", lockstep.pays, apply(">=", trips.count, least))
    groups = apply("max", apply("floor_divide", trips.count, lockstep.width), ONE)

    def run_pieces(first: Expr, last: Expr) -> Block:
        stop = Variable("stop", INT)
        end = apply(
            "select", apply("==", last, pieces), trips.count, apply("multiply", last, length)
        )
        return (Assign(stop, end), *run(apply("multiply", first, length), stop))

    return (
        Assign(length, apply("select", grouped, lockstep.width, ONE)),
        Assign(pieces, apply("select", grouped, groups, trips.count)),
        split(trips, totals, pieces, length, run_pieces),
    )
