"""Keeps float sums accurate in the loops that cannot give each lane a partial sum."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import ZERO, Assign, Block, For, If, While
from opforge_gen.plan.lanes import LANES, Trips, count_up
from opforge_gen.plan.reductions import Total, find_reductions


def totalled(totals: Sequence[Total], block: Block) -> Block:
    """`block` adds to `totals`, which start from their variables and end in them."""
    starts = [step for total in totals for step in total.start(total.reduction.variable)]
    return (*starts, *block, *(Assign(total.reduction.variable, total.result) for total in totals))


def restart(totals: Sequence[Total]) -> Block:
    return tuple(Assign(total.reduction.variable, total.reduction.identity) for total in totals)


def flush(totals: Sequence[Total]) -> Block:
    """Moves what the variables have accumulated into their totals."""
    adds = [step for total in totals for step in total.add(total.reduction.variable)]
    return (*adds, *restart(totals))


def sums_of(loop: For | While) -> list[Total]:
    return [Total(reduction) for reduction in find_reductions(loop) if reduction.rounds]


def each_time(totals: Sequence[Total], loop: Callable[[Block], For | While]) -> Block:
    """Flushes after each iteration. `loop` builds the loop, given the steps that end its body."""
    # A `break` leaves the last iteration's terms in the variables, so they are flushed again.
    return totalled(totals, (*restart(totals), loop(flush(totals)), *flush(totals)))


def in_blocks(totals: Sequence[Total], trips: Trips) -> Block:
    """Flushes after each group of iterations, and not at all if there is only one."""
    if not totals or trips.is_short:
        return (trips.between(ZERO, trips.count),)
    is_long = apply(">", trips.count, LANES)
    block = count_up("block", ZERO, trips.count, LANES)
    end = apply("min", apply("add", block.counter, LANES), trips.count)
    body = (trips.between(block.counter, end), If(is_long, flush(totals)))
    starts = [step for total in totals for step in total.start(total.reduction.variable)]
    state = [variable for total in totals for variable in total.state]
    return (
        If(is_long, (*starts, *restart(totals))),
        replace(block, body=body, carried=(*trips.loop.carried, *state)),
        If(is_long, tuple(Assign(total.reduction.variable, total.result) for total in totals)),
    )
