"""Holds an array element in a variable, where that turns stores into selects or reductions."""

from dataclasses import replace

from opforge_gen.kernel.operators import convert
from opforge_gen.kernel.tree import (
    Assign,
    Block,
    Cast,
    Element,
    Expr,
    Fail,
    For,
    Stmt,
    Store,
    Variable,
)
from opforge_gen.kernel.types import FLOAT32
from opforge_gen.kernel.walk import (
    breaks,
    contains,
    map_operands,
    rewrite,
    rewrite_expressions,
    writes,
)
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.reductions import find_reductions


def hold_in_registers(loop: For) -> tuple[Block, For, Block]:
    """What to run before the loop and after it, provided that it runs at all."""
    facts = LoopFacts(loop)
    fails, leaves = contains(loop.body, Fail), breaks(loop.body)
    before: list[Stmt] = []
    after: list[Stmt] = []
    for element in dict.fromkeys(facts.writes):
        accesses = [
            found
            for found in facts.reads + facts.writes
            if not set(found.array.roots()).isdisjoint(element.array.roots())
        ]
        if any(access != element or not access.safe for access in accesses):
            continue
        place = map_operands(element, facts.resolve)
        slopes = [facts.slope(index) for index in place.indices]
        held = Variable(f"{element.array.name}_element", element.type.widened)
        load = Assign(held, convert(place, held.type), span=loop.span)
        store = Store(place, convert(held, place.type), span=loop.span)
        if all(map(facts.is_invariant, place.indices)):
            if not (fails and any(root.role == "inout" for root in element.array.roots())):
                # Half floats compute in float32, so a sum that is held here is rounded only once.
                carried = (*loop.carried, held)
                summed = _replace(loop.body, element, held, rounds=False)
                is_sum = any(
                    each.variable is held
                    for each in find_reductions(replace(loop, body=summed, carried=carried))
                )
                if is_sum or not loop.parallel:  # else its refusal should name the array
                    before.append(load)
                    after.append(store)
                    body = summed if is_sum else _replace(loop.body, element, held)
                    loop = replace(loop, body=body, carried=carried)
        elif None not in slopes and not (fails or leaves or _stores_once(loop.body, element)):
            loop = replace(loop, body=(load, *_replace(loop.body, element, held), store))
    return tuple(before), loop, tuple(after)


def _stores_once(block: Block, element: Element) -> bool:
    """And on every path, so that there is nothing to gain."""
    always = any(isinstance(step, Store) and step.target == element for step in block)
    return always and writes(block).count(element) == 1


def _replace(block: Block, element: Element, held: Variable, rounds: bool = True) -> Block:
    def assign(statement: Stmt) -> Block:
        if not (isinstance(statement, Store) and statement.target == element):
            return (statement,)
        value = statement.value
        if not rounds and isinstance(value, Cast) and value.value.type == held.type == FLOAT32:
            value = value.value
        return (Assign(held, convert(value, held.type), span=statement.span),)

    def read(expr: Expr) -> Expr:
        if isinstance(expr, Cast) and expr.value is held and expr.type == held.type:
            return held
        return held if isinstance(expr, Element) and expr == element else expr

    return rewrite_expressions(rewrite(block, assign), read)
