"""Finishes a block as a function: flat addresses, and a list of what it declares and captures."""

from dataclasses import replace
from functools import partial, reduce

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import ZERO, Array, Block, Element, Expr, Point, Variable
from opforge_gen.kernel.walk import all_expressions, assigned, rewrite_expressions, statements
from opforge_gen.plan.nodes import Borrow, Function, Poll, Reserve, Spend, Split


def finish(block: Block) -> Function:
    block = rewrite_expressions(block, _flatten)
    own = dict.fromkeys(assigned(block))
    read: dict[Variable, None] = {}
    used: dict[Array, None] = {}
    pointed: dict[Array, None] = {}
    reserved: dict[Array, Reserve] = {}
    for expr in all_expressions(block):
        if isinstance(expr, Variable):
            read[expr] = None
        elif isinstance(expr, Element):
            used[expr.array] = None
    for statement in statements(block):
        match statement:
            case Split(task):
                read |= dict.fromkeys(task.function.captured)
                used |= dict.fromkeys(task.function.captured_arrays)
            case Reserve(array):
                reserved[array], pointed[array] = statement, None
            case Borrow(array) | Point(array):
                pointed[array] = None
    return Function(
        block,
        tuple(own),
        tuple(pointed),
        tuple(reserved.values()),
        tuple(variable for variable in read if variable not in own),
        tuple(array for array in used if array not in pointed),
        polls=any(isinstance(statement, Poll | Spend) for statement in statements(block)),
    )


def _flatten(expr: Expr) -> Expr:
    if not isinstance(expr, Element):
        return expr
    terms = map(partial(apply, "multiply"), expr.indices, expr.strides)
    return replace(
        expr, indices=(reduce(partial(apply, "add"), terms, ZERO),), shape=(), strides=()
    )
