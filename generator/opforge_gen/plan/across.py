"""A second form of a kernel, whose lanes are batch elements.

The runtime picks it where those lie side by side, as for `axis=0`, and for short rows, which it
lays side by side first.
"""

from dataclasses import replace
from functools import partial

from opforge_gen.kernel.operators import convert
from opforge_gen.kernel.tree import (
    ONE,
    TRUE,
    ZERO,
    Array,
    Block,
    Clear,
    Element,
    Expr,
    Fail,
    For,
    Kernel,
    Stmt,
    Store,
    constant,
)
from opforge_gen.kernel.walk import contains, rewrite, rewrite_expressions
from opforge_gen.plan.bounds import remove_proved_checks
from opforge_gen.plan.groups import in_groups
from opforge_gen.plan.lanes import Trips, count_up
from opforge_gen.plan.lockstep import find_lockstep
from opforge_gen.plan.loops import LoopPlanner, Place
from opforge_gen.plan.memory import with_unit_strides
from opforge_gen.plan.motion import move_invariants
from opforge_gen.plan.specialise import unswitch_loops

_LANES = constant(1024)  # enough of each row to make fetching it worth while


def plan_across(kernel: Kernel, scattered: set[Array]) -> Block | None:
    batched = {whole.array for whole in kernel.wholes if whole.array.batched}
    steps: set[Expr] = {variable for variable, origin in kernel.inputs if origin.field == "step"}
    shared = {whole.array.role for whole in kernel.wholes if not whole.array.batched}
    if not steps or shared - {"input"} or any(array.element.kind == "complex" for array in batched):
        return None
    body = with_unit_strides(kernel, scattered | batched).body
    body = rewrite_expressions(body, lambda expr: ONE if expr in steps else expr)
    body = rewrite(
        body, lambda step: (_zeros(step.target),) if isinstance(step, Clear) else (step,)
    )
    body = unswitch_loops(move_invariants(body), set(dict(kernel.inputs)))
    *before, batch = remove_proved_checks(replace(kernel, body=body)).body
    lockstep = find_lockstep(batch, is_batch=True) if isinstance(batch, For) else None
    if lockstep is None or not lockstep.is_contiguous:
        return None
    assert isinstance(batch, For)
    plan = partial(LoopPlanner(kernel.element, set()).block, place=Place(False, streams=False))
    # The elements run one by one only to find the first that fails.
    plain = plan(rewrite(batch.body, _as_rare)) if contains(batch.body, Fail) else ()
    trips = Trips(replace(batch, body=plain), batch.stop)
    lockstep = replace(lockstep, pays=TRUE, width=_LANES)
    return (*before, *in_groups(lockstep, trips, (), plan, ZERO, batch.stop))


def _zeros(row: Element) -> Stmt:
    if not row.rank:
        return Store(row, convert(ZERO, row.type))
    loop = count_up("i", ZERO, row.shape[len(row.indices)])
    return replace(loop, body=(_zeros(replace(row, indices=(*row.indices, loop.counter))),))


def _as_rare(statement: Stmt) -> Block:
    return (replace(statement, rare=True) if isinstance(statement, For) else statement,)
