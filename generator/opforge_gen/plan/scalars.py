"""Gives a cheap elementwise loop a second copy for calls such as `clip(x, 0, 1)`."""

from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Array,
    Assign,
    Block,
    Const,
    Element,
    Expr,
    For,
    If,
    Stmt,
    Variable,
)
from opforge_gen.kernel.walk import reads, rewrite, rewrite_expressions

_CHEAP = 0.8  # nanoseconds an element; above this, loading a repeated value hardly shows


def later_inputs(wholes: list[Element], cost: Expr) -> list[Array]:
    """The operands that the second copy takes as scalars: every batched input but the first."""
    inputs = [whole for whole in wholes if whole.array.batched and whole.array.role != "output"]
    suits = all(whole.strides == (ONE,) and not whole.array.present for whole in inputs)
    if not suits or not isinstance(cost, Const) or cost.value > _CHEAP:
        return []
    return [whole.array for whole in inputs[1:] if whole.array.role == "input"]


def with_scalar_copy(block: Block, batch: Variable, scalars: list[Array], step: Variable) -> Block:
    """`step` is that of one of the `scalars`: the runtime makes all of them 0, or none."""

    def copy(loop: Stmt) -> Block:
        if not isinstance(loop, For) or loop.counter is not batch:
            return (loop,)
        held = {
            element: Variable(element.array.name, element.type)
            for element in reads(loop.body)
            if element.array in scalars
        }
        loads = [
            Assign(variable, replace(element, indices=(ZERO, *element.indices[1:])))
            for element, variable in held.items()
        ]
        body = rewrite_expressions(
            loop.body, lambda expr: held.get(expr, expr) if isinstance(expr, Element) else expr
        )
        return (If(apply("==", step, ZERO), (*loads, replace(loop, body=body)), (loop,)),)

    return rewrite(block, copy)
