"""Puts a test in front of everything that can fail. The plan removes those that it can."""

from opforge_gen.diagnostics import Span
from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    FALSE,
    ZERO,
    Apply,
    Block,
    Cast,
    Element,
    Evaluate,
    Expr,
    Fail,
    If,
    Placeholder,
    Stmt,
    Store,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL, FLOAT64, INT, UINT64
from opforge_gen.kernel.walk import (
    expressions,
    map_expressions,
    map_operands,
    operands,
    rewrite,
)


def add_guards(block: Block) -> Block:
    def guard(statement: Stmt) -> Block:
        roots = expressions(statement)
        if isinstance(statement, Store):
            roots.reverse()  # Python evaluates the right side first
        tests = [test for root in roots for test in _guards(root, statement.span)]
        if isinstance(statement, Evaluate):
            return tuple(tests)
        return (*tests, map_expressions(statement, _bare))

    return rewrite(block, guard)


def _bare(expr: Expr) -> Expr:
    if isinstance(expr, Apply) and expr.op in ("given", "assigned"):
        return expr.args[0]
    return map_operands(expr, _bare)


def _refuse(condition: Expr, span: Span | None, exception: str, *parts: str | Expr) -> list[Stmt]:
    if condition == FALSE:
        return []
    message = tuple(part if isinstance(part, str) else Placeholder() for part in parts)
    values = tuple(_bare(part) for part in parts if isinstance(part, Expr))
    return [If(_bare(condition), (Fail(exception, message, values, span=span),), span=span)]


def _guards(expr: Expr, span: Span | None) -> list[Stmt]:
    if isinstance(expr, Apply | Cast | Element):
        span = expr.span or span
    if isinstance(expr, Apply) and expr.op in ("select", "and", "or"):
        condition, *arms = expr.args
        then, otherwise = (*(tuple(_guards(arm, span)) for arm in arms), ())[:2]
        if expr.op == "or":
            then, otherwise = otherwise, then
        branch = [If(_bare(condition), then, otherwise, span=span)] if then or otherwise else []
        return [*_guards(condition, span), *branch]
    found = [test for operand in operands(expr) for test in _guards(operand, span)]
    match expr:
        case Element():
            found += _index_guards(expr, span)
        case Cast():
            found += _cast_guards(expr, span)
        case Apply():
            found += _operator_guards(expr, span)
    return found


def _index_guards(element: Element, span: Span | None) -> list[Stmt]:
    array = element.array
    found: list[Stmt] = []
    if array.present is not None:
        found += _refuse(apply("not", array.present), span, "TypeError", f"{array.name} is None")
    places = list(zip(element.indices, element.shape, strict=False))[array.batched :]
    for axis, (index, size) in enumerate(places):
        where = f"axis {axis} of " if len(element.shape) - array.batched > 1 else ""
        found += _refuse(
            Apply("outside", (index, size), BOOL),
            span,
            "IndexError",
            *("index ", index, f" is out of range for {where}{array.name}, of size ", size),
        )
    return found


def _cast_guards(cast: Cast, span: Span | None) -> list[Stmt]:
    value, target = cast.value, cast.type
    if target.kind != "int":
        return []
    low, high = target.limits
    found: list[Stmt] = []
    if value.type.kind == "float":
        found = _refuse(apply("isnan", value), span, "ValueError", "NaN cannot become an integer")
        wide = convert(value, FLOAT64)
        # At 64 bits, `low - 1` would round back to `low`.
        below = apply("<" if low == INT.limits[0] else "<=", wide, constant(float(low - 1)))
        outside = apply("or", below, apply(">=", wide, constant(float(high + 1))))
    elif (value.type, target) == (UINT64, INT) and cast.span is not None:
        outside = apply(">", value, constant(high))
    else:
        return []
    return found + _refuse(outside, span, "OverflowError", value, f" does not fit {target.dtype}")


def _operator_guards(expr: Apply, span: Span | None) -> list[Stmt]:
    first, last = expr.args[0], expr.args[-1]
    if expr.op in ("given", "assigned"):
        assert isinstance(first, Variable)
        exception, state = (
            ("TypeError", "is None")
            if expr.op == "given"
            else ("UnboundLocalError", "is read before it is assigned")
        )
        return _refuse(apply("not", last), span, exception, f"{first.name} {state}")
    if expr.type.kind != "int":
        return []
    if expr.op in ("floor_divide", "modulo"):
        zero = apply("==", last, ZERO)
        return _refuse(zero, span, "ZeroDivisionError", "integer division or modulo by zero")
    if expr.op in ("shift_left", "shift_right"):
        return _refuse(apply("<", last, ZERO), span, "ValueError", "negative shift count ", last)
    if expr.op == "pow":
        cause = "an integer cannot be raised to the negative power "
        return _refuse(apply("<", last, ZERO), span, "ValueError", cause, last)
    return []
