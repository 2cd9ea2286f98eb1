"""Derives `backward: auto`, by carrying a derivative beside each value that depends on an input.

The lowered body asks for `derivative(output, input)`; this pass answers, one input at a time.
"""

import math
from dataclasses import replace
from functools import partial

from opforge_gen.kernel.mistakes import MistakeError
from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Assign,
    Block,
    Cast,
    Const,
    Expr,
    For,
    Stmt,
    Store,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.walk import all_expressions, rewrite, rewrite_expressions, statements

_FLAT = ("floor", "ceil", "trunc", "rint", "floor_divide")


def resolve_derivatives(block: Block) -> Block:
    requests = [e for e in all_expressions(block) if isinstance(e, Apply) and e.op == "derivative"]
    inputs = dict.fromkeys(request.args[1] for request in requests)
    passes = {source: _Tangents(block, source) for source in inputs}

    def extend(statement: Stmt) -> Block:
        if isinstance(statement, For | While):
            carried = statement.carried
            also = [each.of[v] for each in passes.values() for v in carried if v in each.of]
            return (replace(statement, carried=(*carried, *also)),)
        return (*(step for each in passes.values() for step in each.before(statement)), statement)

    def answer(expr: Expr) -> Expr:
        if isinstance(expr, Apply) and expr.op == "derivative":
            return convert(passes[expr.args[1]].tangent(expr.args[0]) or ZERO, expr.type)
        return expr

    return rewrite_expressions(rewrite(block, extend), answer)


class _Tangents:
    def __init__(self, block: Block, source: Expr) -> None:
        self.source = source
        self.span = next(filter(None, (statement.span for statement in statements(block))))
        self.of: dict[Variable, Variable] = {}
        assignments = [s for s in statements(block) if isinstance(s, Assign)]
        known = -1
        while known < len(self.of):
            known = len(self.of)
            for assignment in assignments:
                self.span = assignment.span or self.span
                target = assignment.target
                if target not in self.of and self.tangent(assignment.value) is not None:
                    self.of[target] = Variable(f"d_{target.name}", target.type)

    def before(self, statement: Stmt) -> Block:
        match statement:
            case Assign(target, value) if target in self.of:
                tangent = convert(self.tangent(value) or ZERO, target.type)
                return (Assign(self.of[target], tangent, span=statement.span),)
            case Store(target, value) if target.array.role in ("scratch", "alias"):
                if self.tangent(value) is not None:
                    cause = "`backward: auto` cannot follow a value into scratch"
                    raise MistakeError(statement.span, cause, "write the gradient as an op")
        return ()

    def tangent(self, expr: Expr) -> Expr | None:
        """None where it is zero whatever the values, so that no infinity is multiplied by it."""
        if expr is self.source:
            return convert(ONE, expr.type)
        if expr.type.kind == "complex":
            span = expr.span if isinstance(expr, Apply | Cast) else None
            cause = "`backward: auto` does not cover complex numbers"
            raise MistakeError(span or self.span, cause, "write the gradient as an op")
        if expr.type.kind != "float":
            return None
        match expr:
            case Variable():
                return self.of.get(expr)
            case Cast(value):
                inner = self.tangent(value)
                return None if inner is None else convert(inner, expr.type.widened)
            case Apply(op, args) if op not in (*_FLAT, "derivative"):
                tangents = [self.tangent(arg) for arg in args]
                if any(tangent is not None for tangent in tangents):
                    return convert(_chain(expr, tangents), expr.type)
        return None


def _chain(expr: Apply, tangents: list[Expr | None]) -> Expr:
    args, filled = expr.args, [tangent or ZERO for tangent in tangents]
    match expr.op:
        case "given" | "assigned":
            return filled[0]
        case "select":
            return apply("select", args[0], filled[1], filled[2])
        case "min" | "max":  # a tie goes to the first, as the value does
            second_wins = apply("<" if expr.op == "min" else ">", args[1], args[0])
            return apply("select", second_wins, filled[1], filled[0])
    terms = [
        _term(expr, position, tangent)
        for position, tangent in enumerate(tangents)
        if tangent is not None
    ]
    total = terms[0] if len(terms) == 1 else apply("add", *terms)
    if expr.op == "divide" and tangents[1] is not None:
        # As in `1 / (1 + exp(-x))` far to the left, where the terms are 0 times infinity.
        return apply("select", apply("isinf", args[1]), ZERO, total)
    return total


def _times(*factors: Expr | float) -> Expr:
    exprs = [factor if isinstance(factor, Expr) else constant(factor) for factor in factors]
    product, *rest = [e for e in exprs if not (isinstance(e, Const) and e.value == 1)] or exprs[:1]
    for factor in rest:
        product = apply("multiply", product, factor)
    return product


def _square(value: Expr) -> Expr:
    return apply("pow", value, constant(2))


def _term(result: Apply, position: int, tangent: Expr) -> Expr:
    """The share of one operand in the derivative of `result`."""
    x, y = result.args[0], result.args[-1]
    over = partial(apply, "divide", tangent)
    sign = apply("subtract", apply(">", x, ZERO), apply("<", x, ZERO))
    match result.op, position:
        case ("add", _) | ("subtract" | "modulo", 0):
            return tangent
        case "subtract" | "negate", _:
            return apply("negate", tangent)
        case "multiply", _:
            return _times(tangent, result.args[1 - position])
        case "divide", 0:
            return over(y)
        case "divide", _:
            return _times(-1, result, over(y))
        case "modulo", _:
            return _times(-1, tangent, apply("floor_divide", x, y))
        case "square", _:
            return _times(2, x, tangent)
        case "cube", _:
            return _times(3, _square(x), tangent)
        case "pow", 0:
            slope = _times(y, apply("pow", x, apply("subtract", y, ONE)), tangent)
            return apply("select", apply("==", y, ZERO), ZERO, slope)
        case "pow", _:
            slope = _times(result, apply("log", x), tangent)
            return apply("select", apply("==", x, ZERO), ZERO, slope)
        case "abs", _:
            return _times(sign, tangent)
        case "copysign", _:
            return _times(sign, apply("copysign", ONE, y), tangent) if position == 0 else ZERO
        case "sqrt", _:
            return over(_times(2, result))
        case "hypot", _:
            slope = _times(result.args[position], over(result))
            return apply("select", apply("==", result, ZERO), ZERO, slope)
        case "atan2", _:
            radius = apply("hypot", x, y)
            side = y if position == 0 else apply("negate", x)
            return _times(apply("divide", side, radius), over(radius))
        case "exp" | "expm1", _:
            return _times(apply("exp", x), tangent)
        case "exp2", _:
            return _times(math.log(2), result, tangent)
        case "log" | "log2" | "log10", _:
            return over(_times(math.log({"log2": 2, "log10": 10}.get(result.op, math.e)), x))
        case "log1p", _:
            return over(apply("add", ONE, x))
        case "sin", _:
            return _times(apply("cos", x), tangent)
        case "cos", _:
            return _times(-1, apply("sin", x), tangent)
        case "tan", _:
            return _times(apply("add", ONE, _square(result)), tangent)
        case "sinh" | "cosh", _:
            return _times(apply("cosh" if result.op == "sinh" else "sinh", x), tangent)
        case "tanh", _:
            return _times(apply("subtract", ONE, _square(result)), tangent)
        case "asin" | "acos", _:
            root = apply("sqrt", _times(apply("subtract", ONE, x), apply("add", ONE, x)))
            return _times(1 if result.op == "asin" else -1, over(root))
        case "atan", _:
            return over(apply("add", ONE, _square(x)))
        case "erf" | "erfc", _:
            scale = (2 if result.op == "erf" else -2) / math.sqrt(math.pi)
            return _times(scale, apply("exp", apply("negate", _square(x))), tangent)
    cause = f"`backward: auto` has no derivative for `{result.op}`"
    raise MistakeError(result.span, cause, "write the gradient as an op")
