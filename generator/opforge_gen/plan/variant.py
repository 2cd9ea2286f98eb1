"""The passes from a typed tree to its plan, in order."""

from dataclasses import dataclass, replace

from opforge_gen.diagnostics import DefinitionError
from opforge_gen.kernel.tree import Array, Block, Clear, For, Kernel, Origin, Stmt, Variable
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.walk import rewrite, statements, variables_in
from opforge_gen.plan.across import plan_across
from opforge_gen.plan.aliases import mark_separate_aliases
from opforge_gen.plan.bounds import remove_proved_checks
from opforge_gen.plan.complex_parts import split_complex
from opforge_gen.plan.cost import Estimator
from opforge_gen.plan.edges import split_edges
from opforge_gen.plan.functions import finish
from opforge_gen.plan.loops import LoopPlanner, Place
from opforge_gen.plan.memory import (
    place_memory,
    scattered_operands,
    with_unit_strides,
    write_only_outputs,
)
from opforge_gen.plan.motion import move_invariants
from opforge_gen.plan.nodes import Split, VariantPlan
from opforge_gen.plan.scalars import later_inputs, with_scalar_copy
from opforge_gen.plan.specialise import unroll_short_loops, unswitch_loops
from opforge_gen.plan.zeroing import remove_needless_clears


@dataclass(frozen=True)
class Needs:
    """What one variant asks of the runtime."""

    zeroed: frozenset[str]
    any_stride: frozenset[str]
    repeats: bool
    bounded: bool


def plan_variant(kernel: Kernel, dtypes: tuple[str, ...]) -> tuple[VariantPlan, Needs]:
    kernel = remove_proved_checks(kernel)
    body, zeroed = _leave_clears_to_runtime(remove_needless_clears(kernel.body))
    zeroed += [whole.array for whole in kernel.wholes if whole.array.role == "accumulator"]
    kernel = replace(kernel, body=body)
    scattered = scattered_operands(kernel)
    across = plan_across(kernel, scattered)
    body = with_unit_strides(kernel, scattered).body
    floats: dict[Array, Array] = {}
    body = split_complex(place_memory(unroll_short_loops(body, kernel.element)), floats)

    body = move_invariants(body)

    slots = {variable for variable, origin in kernel.inputs if origin.field in ("size", "value")}
    batch = next(loop for loop in body if isinstance(loop, For))
    estimate = Estimator(batch, slots.__contains__)

    sizes = {variable for variable, origin in kernel.inputs if origin.field == "size"}
    body = split_edges(unswitch_loops(body, set(dict(kernel.inputs))), kernel.element, sizes)
    body = remove_proved_checks(replace(kernel, body=body)).body
    operands = [floats.get(whole.array, whole.array) for whole in kernel.wholes]
    origins = dict(kernel.inputs)
    scalars = [floats.get(a, a) for a in later_inputs(list(kernel.wholes), estimate.per_iteration)]
    if scalars:
        step = Variable(f"{scalars[0].name}_step", INT)
        origins[step] = Origin("step", operands.index(scalars[0]))
        body = with_scalar_copy(body, kernel.element, scalars, step)
    body = mark_separate_aliases(body)
    planner = LoopPlanner(kernel.element, write_only_outputs(body))
    function = finish(planner.block(body, Place()))
    if planner.mistakes:
        raise DefinitionError(planner.mistakes)
    plan = VariantPlan(
        dtypes,
        function,
        None if across is None else finish(across),
        tuple(s.task for s in statements(function.body) if isinstance(s, Split)),
        tuple(operands),
        sum(1 << operands.index(array) for array in scalars),
        origins,
        estimate.per_iteration,
        tuple(dict.fromkeys(variables_in(estimate.per_iteration))),
    )
    needs = Needs(
        frozenset(array.name for array in zeroed),
        frozenset(array.name for array in scattered),
        planner.repeats,
        not estimate.guessed,
    )
    return plan, needs


def _leave_clears_to_runtime(body: Block) -> tuple[Block, list[Array]]:
    """The runtime clears an output without a batch, as it can use threads for that."""
    left: list[Array] = []

    def take(statement: Stmt) -> Block:
        match statement:
            case Clear(target) if target.array.role == "output" and not target.array.batched:
                left.append(target.array)
                return ()
        return (statement,)

    return rewrite(body, take), left
