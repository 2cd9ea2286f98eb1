"""Decides where scratch lives, how arrays are cleared, and which strides may be other than 1."""

import itertools
import math
from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Allocate,
    Apply,
    Array,
    Assign,
    Block,
    Clear,
    Const,
    Element,
    Expr,
    For,
    Kernel,
    Stmt,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.walk import (
    operands,
    reads,
    rewrite,
    rewrite_expressions,
    statements,
    writes,
)
from opforge_gen.plan.nodes import Borrow, Reserve, Zero

_MAX_STACK_BYTES = 512  # of one scratch array


def place_memory(block: Block) -> Block:
    sites = itertools.count()

    def place(statement: Stmt) -> Block:
        match statement:
            case Allocate(array, shape):
                known = [int(size.value) for size in shape if isinstance(size, Const)]
                length = math.prod(known)
                if len(known) == len(shape) and length * array.element.bits <= 8 * _MAX_STACK_BYTES:
                    return (Reserve(array, (constant(max(length, 1)),), span=statement.span),)
                total = shape[0]
                for size in shape[1:]:
                    total = Apply("checked_product", (total, size), INT)
                return (Borrow(array, (total,), next(sites), span=statement.span),)
            case Clear(target):
                return (replace(_zero(target), span=statement.span),)
        return (statement,)

    return rewrite(block, place)


def _zero(row: Element) -> Stmt:
    size = row.shape[len(row.indices)]
    if row.array.role == "scratch":  # contiguous
        return Zero(row, apply("multiply", size, row.strides[len(row.indices)]))
    if row.rank == 1:
        return Zero(row, size)
    counter = Variable("row", INT)
    return For(counter, ZERO, size, ONE, (_zero(replace(row, indices=(*row.indices, counter))),))


def scattered_operands(kernel: Kernel) -> set[Array]:
    """The operands that no loop walks along. Any stride suits those, so they need no copy."""
    block = kernel.body
    walking = {loop.counter for loop in statements(block) if isinstance(loop, For)}
    walking.discard(kernel.element)

    def walks(expr: Expr) -> bool:
        if isinstance(expr, Element):
            return False
        return expr in walking if isinstance(expr, Variable) else any(map(walks, operands(expr)))

    for statement in statements(block):
        if isinstance(statement, Assign) and walks(statement.value):
            walking.add(statement.target)
    # In an inner loop, the multiplication by a stride would cost more than the copy.
    searched = {
        element.array
        for loop in statements(block)
        if isinstance(loop, While) or (isinstance(loop, For) and loop.counter is not kernel.element)
        for element in reads(loop.body)
        if element.array.role == "input"
    }
    walked = {
        element.array
        for element in reads(block) + writes(block)
        if element.rank or (element.indices and walks(element.indices[-1]))
    }
    return {whole.array for whole in kernel.wholes if whole.rank} - walked - searched


def with_unit_strides(kernel: Kernel, scattered: set[Array]) -> Kernel:
    unit = {
        whole.strides[-1] for whole in kernel.wholes if whole.rank and whole.array not in scattered
    }

    def fix(expr: Expr) -> Expr:
        return ONE if isinstance(expr, Variable) and expr in unit else expr

    return replace(kernel, body=rewrite_expressions(kernel.body, fix))


def write_only_outputs(block: Block) -> set[Array]:
    cleared = [statement.target for statement in statements(block) if isinstance(statement, Clear)]
    touched = {root for element in reads(block) + cleared for root in element.array.roots()}
    return {target.array for target in writes(block) if target.array.role == "output"} - touched
