"""Turns a range of a loop's iterations into a function that any thread can run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import ONE, Block, Expr, Variable
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.walk import assigned
from opforge_gen.plan.cost import Estimator
from opforge_gen.plan.functions import finish
from opforge_gen.plan.lanes import Trips
from opforge_gen.plan.nodes import Split, Task
from opforge_gen.plan.reductions import Total


def split(
    trips: Trips,
    totals: Sequence[Total],
    pieces: Expr,
    piece_length: Expr,
    run: Callable[[Expr, Expr], Block],
) -> Split:
    """`run` gives the code for the pieces from a first to a last, which adds to `totals`."""
    first, last = Variable("first", INT), Variable("last", INT)
    starts = [step for total in totals for step in total.start(total.reduction.identity)]
    results = tuple(variable for total in totals for variable in total.state)
    function = finish((*starts, *run(first, last)), results)
    captured = tuple(variable for variable in function.captured if variable not in (first, last))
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
    changing = set(assigned((trips.loop,)))
    cost = Estimator(trips.loop, lambda variable: variable not in changing).per_iteration
    if piece_length != ONE:
        cost = apply("multiply", cost, piece_length)
    return Split(task, pieces, cost, span=trips.loop.span)
