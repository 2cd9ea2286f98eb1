"""Computes before an innermost loop the floats that are the same in all of its iterations."""

from collections import Counter
from dataclasses import replace

from opforge_gen.kernel.tree import ONE, Apply, Assign, Block, Element, Expr, For, Stmt, Variable
from opforge_gen.kernel.walk import (
    assigned,
    map_blocks,
    map_expressions,
    map_operands,
    rewrite,
    subexpressions,
)
from opforge_gen.plan.specialise import is_innermost


def move_invariants(block: Block) -> Block:
    return rewrite(
        block,
        lambda s: _move(s) if isinstance(s, For) and s.stop != ONE and is_innermost(s) else (s,),
    )


def _move(loop: For) -> Block:
    changing = Counter(assigned((loop,)))
    before: list[Stmt] = []

    def is_fixed(expr: Expr) -> bool:
        return expr.type.kind == "float" and not any(
            isinstance(part, Element) or (isinstance(part, Variable) and changing[part])
            for part in subexpressions(expr)
        )

    def extract(expr: Expr) -> Expr:
        if isinstance(expr, Apply) and is_fixed(expr):
            held = Variable("fixed", expr.type)
            before.append(Assign(held, expr, span=loop.span))
            return held
        return map_operands(expr, extract)

    def visit(statement: Stmt) -> Block:
        match statement:
            case Assign(target, value) if changing[target] == 1 and target not in loop.carried:
                if is_fixed(value):
                    before.append(statement)
                    changing[target] = 0
                    return ()
        return (map_blocks(map_expressions(statement, extract), visit_all),)

    def visit_all(inner: Block) -> Block:
        return tuple(kept for statement in inner for kept in visit(statement))

    body = visit_all(loop.body)
    return (*before, replace(loop, body=body))
