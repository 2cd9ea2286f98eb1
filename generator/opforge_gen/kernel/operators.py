"""The typing rule of each operator: builds typed expressions with every conversion explicit."""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

from opforge_gen.diagnostics import Span
from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.kernel.mistakes import MistakeError
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Apply,
    Cast,
    Const,
    Expr,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL, COMPLEX, FLOAT, INT, UINT64, Scalar, promote

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
}
_BITWISE = {"bit_and": "&", "bit_or": "|", "bit_xor": "^", "invert": "~"}
_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
_ARITHMETIC = ("add", "subtract", "multiply", "floor_divide", "modulo", "negate", "positive", "abs")
_PARTS = ("real", "imag", "conjugate", "complex")
_COMPLEX_TOO = (
    *("add", "subtract", "multiply", "divide", "negate", "positive", "pow", "=="),
    *("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("isnan", "isinf", "isfinite"),
)
_TAKE_A_PART = "use `.real`, `.imag` or `abs(...)`"
_ROUNDING = ("floor", "ceil", "trunc")
_FOLDS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "modulo": operator.mod,
    "negate": operator.neg,
    "bit_and": operator.and_,
    "bit_or": operator.or_,
    "bit_xor": operator.xor,
    "invert": operator.invert,
    "not": operator.not_,
    "range_length": lambda start, stop, step: len(range(start, stop, step)),
}


def convert(value: Expr, target: Scalar, span: Span | None = None) -> Expr:
    if value.type == target:
        return value
    if value.type.kind == "complex" and target.kind in ("int", "float"):
        raise MistakeError(span, f"a complex number cannot become a {target}", _TAKE_A_PART)
    if target.kind == "float" and target.bits < 32:
        return Cast(convert(value, target.widened, span), target, span)
    if isinstance(value, Const) and (value.type.kind, target.kind) != ("float", "int"):
        return _literal(value.value, target)
    return Cast(value, target, span)


def _literal(value: Any, type_: Scalar) -> Const:
    if type_.kind == "bool":
        return constant(bool(value))
    if type_.kind == "int":
        return Const(type_.wrap(int(value)), type_)
    if type_.kind == "complex":
        parts = (_literal(part, type_.real).value for part in (value.real, value.imag))
        return Const(complex(*parts), type_)
    return Const(ctypes.c_float(value).value if type_.bits == 32 else float(value), type_)


def identity(op: str, type_: Scalar) -> Const:
    """The value that leaves the other operand of `op` as it is."""
    low, high = type_.limits if type_.kind in ("bool", "int") else (-math.inf, math.inf)
    value = {"max": low, "min": high, "and": 1, "bit_and": -1}.get(op, 0)
    return _literal(value, type_)


def apply(op: str, *args: Expr, span: Span | None = None) -> Expr:
    """`op` on typed, widened operands."""
    if op in ("given", "assigned"):
        return Apply(op, args, args[0].type, span)
    if op == "derivative":
        return Apply(op, args, args[0].type, span)
    if op == "sort_key":
        return Apply(op, (convert(args[0], promote(args[0].type, INT)),), UINT64, span)
    if op == "index":
        return _index(args[0], span)
    if op == "select":
        return _select(convert(args[0], BOOL), args[1], args[2], span)
    if op in ("and", "or"):
        return _logical(op, args[0], args[1], span)
    if op == "not":
        return _not(convert(args[0], BOOL))
    is_complex = op in _PARTS or any(arg.type.kind == "complex" for arg in args)
    if is_complex and (result := _on_complex(op, args, span)) is not None:
        return result
    if op in COMPARISONS:
        return _compare(op, args[0], args[1], span)
    if op == "range_length":
        return args[1] if (args[0], args[2]) == (ZERO, ONE) else _make(op, args, INT, span)
    common = args[0].type if len(args) == 1 else promote(args[0].type, args[1].type)
    if op in _BITWISE or op in _SHIFTS:
        return _bitwise(op, args, common, span)
    if op in ("min", "max"):
        if common == BOOL:
            return _make("bit_and" if op == "min" else "bit_or", args, BOOL, span)
        return _make(op, args, common, span)
    common = promote(common, INT)
    if op == "pow":
        return _power(args[0], args[1], common, span)
    if op == "positive" or (op in _ROUNDING and common.kind == "int"):
        return convert(args[0], common)
    if op in _ARITHMETIC:
        return _make(op, args, common, span)
    real = promote(common, FLOAT)
    if op != "divide" and FUNCTIONS[op].is_test:
        return Apply(op, (convert(args[0], real),), BOOL, span)
    return _make(op, args, real, span)


def all_of(*conditions: Expr) -> Expr:
    result: Expr = TRUE
    for condition in conditions:
        result = apply("and", result, condition)
    return result


def _on_complex(op: str, args: tuple[Expr, ...], span: Span | None) -> Expr | None:
    """None where the rule for real numbers holds too."""
    value = args[0]
    if op == "complex":
        whole = promote(promote(promote(value.type, args[1].type), FLOAT), COMPLEX)
        return Apply(op, tuple(convert(arg, whole.real, span) for arg in args), whole, span)
    if op in _PARTS and value.type.kind != "complex":
        return convert(ZERO, value.type) if op == "imag" else value
    if op in ("real", "imag", "abs"):
        return Apply(op, args, value.type.real, span)
    if op == "conjugate":
        return Apply(op, args, value.type, span)
    if op not in _COMPLEX_TOO:
        raise MistakeError(span, f"`{op}` is not defined for complex numbers", _TAKE_A_PART)
    return None


def _make(op: str, args: tuple[Expr, ...], type_: Scalar, span: Span | None) -> Expr:
    args = tuple(convert(arg, type_, span) for arg in args)
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if op in _FOLDS and len(values) == len(args):
        try:
            result = _FOLDS[op](*values)
        except (ArithmeticError, ValueError):
            return Apply(op, args, type_, span)  # left for the call to raise, or to give infinity
        return _literal(result, type_)
    if type_.kind == "int" and len(args) == 2:
        neutral = {"add": 0, "subtract": 0, "multiply": 1}.get(op)
        for kept, other in (args, args[::-1])[: 1 if op == "subtract" else 2]:
            if isinstance(other, Const) and other.value == neutral:
                return kept
            if op == "multiply" and other == ZERO and isinstance(kept, Variable):
                return other
        divisor = int(args[1].value) if isinstance(args[1], Const) else 0
        if op in ("floor_divide", "modulo") and divisor > 0 and divisor.bit_count() == 1:
            if op == "modulo":
                return Apply("bit_and", (args[0], Const(divisor - 1, type_)), type_)
            return Apply("shift_right", (args[0], constant(divisor.bit_length() - 1)), type_)
    return Apply(op, args, type_, span)


def _index(value: Expr, span: Span | None) -> Expr:
    if value.type.kind != "int":
        raise MistakeError(
            span,
            f"this is a {value.type}, where an integer is needed",
            "convert it with `int(...)`, or divide with `//`",
        )
    if value.type == UINT64:  # saturate, so that a huge value stays out of range
        value = apply("min", value, constant(INT.limits[1]))
    return value if value.type.dtype == "int64" else convert(value, INT)


def _not(value: Expr) -> Expr:
    if isinstance(value, Const):
        return constant(not value.value)
    if isinstance(value, Apply) and value.op == "not":
        return value.args[0]
    return Apply("not", (value,), BOOL)


def _select(condition: Expr, then: Expr, otherwise: Expr, span: Span | None) -> Expr:
    common = promote(then.type, otherwise.type)
    then, otherwise = convert(then, common), convert(otherwise, common)
    if isinstance(condition, Const):
        return then if condition.value else otherwise
    return Apply("select", (condition, then, otherwise), common, span)


def _logical(op: str, left: Expr, right: Expr, span: Span | None) -> Expr:
    neutral = TRUE if op == "and" else FALSE
    if left.type == right.type == BOOL and not isinstance(left, Const):
        return left if right == neutral else Apply(op, (left, right), BOOL, span)
    arms = (right, left) if op == "and" else (left, right)
    return _select(convert(left, BOOL), *arms, span)


def _compare(op: str, left: Expr, right: Expr, span: Span | None) -> Expr:
    if isinstance(left, Const) and isinstance(right, Const) and left.type.dtype == right.type.dtype:
        return constant(COMPARISONS[op](left.value, right.value))
    common = promote(promote(left.type, right.type), INT)
    test = Apply(op, (convert(left, common), convert(right, common)), BOOL, span)
    for side, ordered in ((left, (-1, 0)), (right, (0, -1))):
        if common == UINT64 and side.type.dtype == "int64":  # a negative is below every uint64
            return _select(apply("<", side, ZERO), constant(COMPARISONS[op](*ordered)), test, span)
    return test


def _bitwise(op: str, args: tuple[Expr, ...], common: Scalar, span: Span | None) -> Expr:
    if common.kind not in ("bool", "int"):
        raise MistakeError(
            span,
            f"`{(_BITWISE | _SHIFTS)[op]}` needs integers, and is given a {common}",
            "a power is `**`" if op == "bit_xor" else "convert with `int(...)`, or use `and`/`or`",
        )
    if op in _BITWISE:
        return _not(args[0]) if (op, common) == ("invert", BOOL) else _make(op, args, common, span)
    # The count has no say in whether a shift is signed.
    value, count = args[0], _index(convert(args[1], promote(args[1].type, INT)), span)
    common = UINT64 if value.type == UINT64 else promote(promote(value.type, count.type), INT)
    return Apply(op, (convert(value, common), count), common, span)


def _power(base: Expr, exponent: Expr, common: Scalar, span: Span | None) -> Expr:
    is_real = exponent.type.kind != "complex"
    known = exponent.value if isinstance(exponent, Const) and is_real else None
    if known is not None and known < 0:
        common = promote(common, FLOAT)
    base = convert(base, common)
    if known == 1:
        return base
    if known in (2, 3):
        return Apply("square" if known == 2 else "cube", (base,), common, span)
    if known == 4:
        return Apply("square", (Apply("square", (base,), common, span),), common, span)
    if known == -1:
        return _make("divide", (ONE, base), common, span)
    if known in (0.5, -0.5):  # as NumPy does
        root = _make("sqrt", (base,), common, span)
        return root if known > 0 else _make("divide", (ONE, root), common, span)
    return _make("pow", (base, exponent), common, span)
