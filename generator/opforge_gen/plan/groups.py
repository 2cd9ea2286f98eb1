"""Runs an outer loop as groups of iterations in lockstep, and on threads as pieces of those."""

from collections.abc import Callable, Sequence

from opforge_gen.kernel.exits import remove_regions
from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    Assign,
    Block,
    Break,
    Expr,
    Fail,
    If,
    Label,
    Leave,
    Region,
    Variable,
    While,
)
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.walk import rewrite
from opforge_gen.plan.interleaving import interleave
from opforge_gen.plan.jamming import jam
from opforge_gen.plan.lanes import Trips
from opforge_gen.plan.lockstep import Lockstep
from opforge_gen.plan.nodes import Poll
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
    left = apply("subtract", last, done)
    width: Expr = lockstep.width
    finished = If(apply(">=", done, last), (Break(),))
    head: Block = (If(apply("<", left, width), (Break(),)),)
    pays = lockstep.pays
    if lockstep.narrows:
        width = Variable("width", INT)
        head = (finished, Assign(width, apply("min", left, lockstep.width)))
    elif lockstep.repeatable:  # so the last group can overlap the one before it
        head = (finished, Assign(done, apply("min", done, apply("subtract", last, width))))
        pays = apply("and", pays, apply(">=", apply("subtract", last, first), width))
    group = plan(jam(lockstep, done)) if lockstep.jams else interleave(lockstep, done, width, plan)
    end = Label()
    group = rewrite(group, lambda step: (Leave(end),) if isinstance(step, Fail) else (step,))
    advance = Assign(done, apply("add", done, width))
    groups = While((*head, *group, *flush(totals), advance, Poll()), span=lockstep.loop.span)
    return (
        Assign(done, first),
        If(pays, remove_regions((Region(end, (groups,)),))),
        plain.between(done, last),
    )


def split_by_groups(
    lockstep: Lockstep, trips: Trips, totals: Sequence[Total], run: Callable[[Expr, Expr], Block]
) -> Block:
    """A piece is a group, and the last takes what is left, however many threads there are."""
    length, pieces = Variable("piece_length", INT), Variable("pieces", INT)
    grouped = apply("and", lockstep.pays, apply(">=", trips.count, lockstep.width))
    groups = apply("floor_divide", trips.count, lockstep.width)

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
