"""Moves checks out of an innermost loop. Where one fails, a careful copy of the loop runs."""

from dataclasses import replace

from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.kernel.operators import all_of, apply
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Apply,
    Assign,
    Block,
    Cast,
    Element,
    Expr,
    Fail,
    For,
    If,
    Stmt,
    Store,
    Variable,
)
from opforge_gen.kernel.types import BOOL
from opforge_gen.kernel.walk import (
    all_expressions,
    assigned,
    blocks,
    contains,
    expressions,
    falls_through,
    map_blocks,
    map_expressions,
    map_operands,
    operands,
    rewrite,
    rewrite_expressions,
    statements,
    subexpressions,
    substitute,
    variables_in,
)
from opforge_gen.plan.dependence import LoopFacts


def hoist_checks(loop: For, count: Expr) -> tuple[list[Expr], For]:
    """Tests, and the loop without the checks that pass whenever the tests do."""
    facts = LoopFacts(loop)
    tests: dict[Expr, None] = {}
    passed: list[Expr] = []

    def hoist(block: Block) -> Block:
        kept: list[Stmt] = []
        for statement in block:
            match statement:
                case If(condition, (Fail(),), ()):
                    if (test := _test(facts, facts.resolve(condition), count)) is not None:
                        tests[test] = None
                        passed.append(condition)
                        continue
                # Under a test of the counter, an index may well be out of range where it is unused.
                case If(condition) if not _limits_counter(facts, condition):
                    statement = map_blocks(statement, hoist)
                    if not any(blocks(statement)):
                        continue
            kept.append(statement)
        return tuple(kept)

    def mark(expr: Expr) -> Expr:
        if not isinstance(expr, Element) or expr.inside is None:
            return expr
        places = enumerate(zip(expr.indices, expr.shape, strict=False))
        axes = {axis for axis, place in places if Apply("outside", place, BOOL) in passed}
        return replace(expr, inside=expr.inside | axes)

    body = rewrite_expressions(hoist(loop.body), mark)
    return list(tests), replace(loop, body=body)


def _limits_counter(facts: LoopFacts, condition: Expr) -> bool:
    if isinstance(condition, Element):
        return False
    if isinstance(condition, Variable):
        return facts.loop.counter in variables_in(facts.resolve(condition))
    return any(_limits_counter(facts, operand) for operand in operands(condition))


def _test(facts: LoopFacts, condition: Expr, count: Expr) -> Expr | None:
    if facts.is_invariant(condition):
        return apply("not", condition)
    match condition:
        case Apply("outside", (index, size)) if facts.is_invariant(size):
            if (slope := facts.slope(index)) is not None:
                loop = facts.loop
                if index is loop.counter and loop.step == ONE:
                    return all_of(apply(">=", loop.start, ZERO), apply("<=", loop.stop, size))
                first = substitute(index, {loop.counter: loop.start})
                stride = apply("multiply", slope, loop.step)
                return Apply("all_inside", (first, stride, count, size), BOOL)
    return None


def defer_rare_cases(loop: For, redo: Variable) -> For | None:
    """The loop with its `raise`s and its hard maths arguments only noted in `redo`.

    It then has no exits or calls, and vectorises. It must be able to run a second time.
    """
    facts = LoopFacts(loop)
    fails = contains(loop.body, Fail)
    has_far = any(map(has_far_arguments, all_expressions(loop.body)))
    if not (fails or has_far) or facts.obstacle or not _is_repeatable(facts):
        return None
    if fails and not (
        all(access.safe for access in facts.reads + facts.writes)
        and not any(map(_truncates, all_expressions(loop.body)))
    ):
        return None

    if any(map(_decides_integers, statements(loop.body))):
        return None

    rare = Variable("rare", BOOL)  # `redo` changes once an iteration, so that it is a reduction

    def note(condition: Expr) -> Stmt:
        return Assign(rare, apply("bit_or", rare, condition))

    def near(expr: Expr) -> Expr:
        expr = map_operands(expr, near)
        return (
            replace(expr, op=f"{expr.op}_near")
            if isinstance(expr, Apply) and has_far_arguments(expr)
            else expr
        )

    def defer(statement: Stmt) -> Block:
        if isinstance(statement, Fail):
            return (note(TRUE),)
        notes = [
            note(Apply(f"{call.op}_is_far", tuple(map(near, call.args)), BOOL))
            for call in subexpressions(*expressions(statement))
            if isinstance(call, Apply) and has_far_arguments(call)
        ]
        return (*notes, map_expressions(statement, near))

    # A note is computed even where a select would have skipped its argument.
    if any(map(_selects_unsafe_load, all_expressions(loop.body))):
        return None
    noted = Assign(redo, apply("bit_or", redo, rare))
    body = (Assign(rare, FALSE), *rewrite(loop.body, defer), noted)
    return replace(loop, body=body, carried=(*loop.carried, redo))


def has_far_arguments(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.op in FUNCTIONS and FUNCTIONS[expr.op].has_far


def _decides_integers(statement: Stmt) -> bool:
    """A branch that fails on one side: what was proved after it rests on what the other assigns."""
    return (
        isinstance(statement, If)
        and not all(map(falls_through, blocks(statement)))
        and any(variable.type.kind != "float" for variable in assigned((statement,)))
    )


def _truncates(expr: Expr) -> bool:
    return isinstance(expr, Cast) and (expr.value.type.kind, expr.type.kind) == ("float", "int")


def _selects_unsafe_load(expr: Expr) -> bool:
    return (
        isinstance(expr, Apply)
        and expr.op in ("select", "and", "or")
        and any(
            isinstance(part, Element) and not part.safe for part in subexpressions(*expr.args[1:])
        )
    )


def _is_repeatable(facts: LoopFacts) -> bool:
    """Whether a second run overwrites all that the first wrote, and reads none of it."""
    always = [statement.target for statement in facts.loop.body if isinstance(statement, Store)]
    return (
        all(target in always for target in facts.writes)
        and all(facts.slope(facts.resolve(i)) is not None for t in always for i in t.indices)
        and all(root.role != "inout" for root in facts.written)
        and all(facts.written.isdisjoint(read.array.roots()) for read in facts.reads)
    )
