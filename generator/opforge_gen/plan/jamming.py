"""Merges a few iterations of an outer loop into one, in which they share each inner loop."""

from dataclasses import replace
from itertools import groupby

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import Block, Expr, For, Stmt, Variable, constant
from opforge_gen.kernel.walk import contains, map_blocks, rename
from opforge_gen.plan.lanes import Trips
from opforge_gen.plan.lockstep import Lockstep, varying_in


def jam(lockstep: Lockstep, first: Expr) -> Block:
    """The iterations from `first` on. Only their straight code may differ."""
    loop = lockstep.loop
    own = varying_in(loop) - {loop.counter, *loop.carried}
    copies: list[dict[Variable, Expr]] = []
    for number in range(lockstep.width.value):
        position = Trips(loop, lockstep.width).position(apply("add", first, constant(number)))
        copies.append({variable: replace(variable) for variable in own} | {loop.counter: position})

    def merge(block: Block) -> Block:
        merged: list[Stmt] = []
        for has_loops, run in groupby(block, lambda statement: contains((statement,), For)):
            straight = tuple(run)
            if not has_loops:
                merged += (step for names in copies for step in rename(straight, names))
                continue
            merged += map(share, straight)
        return tuple(merged)

    def share(statement: Stmt) -> Stmt:
        if isinstance(statement, For):
            carried = [names.get(kept, kept) for kept in statement.carried for names in copies]
            variables = (kept for kept in dict.fromkeys(carried) if isinstance(kept, Variable))
            statement = replace(statement, carried=tuple(variables))
        return map_blocks(statement, merge)

    return merge(loop.body)
