"""Integer arithmetic on literals alone, such as `2**64 - 1`, is exact as in Python."""

import ast
import operator
from collections.abc import Callable

_MAX_BITS = 1023  # what a float64 can still hold

_OPERATORS: dict[type[ast.AST], Callable[..., int]] = {
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}


def integer_literal(node: ast.expr) -> int | None:
    """None for anything else, and for what would raise: that is left to the call."""
    value: int | None = None
    match node:
        case ast.Constant(int(literal)) if not isinstance(literal, bool):
            value = literal
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            if (inner := integer_literal(operand)) is not None:
                value = _OPERATORS[type(op)](inner)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            second = integer_literal(right)
            first = None if second is None else integer_literal(left)
            if first is None or second is None:
                return None
            if isinstance(op, ast.Pow | ast.LShift | ast.RShift) and not 0 <= second <= _MAX_BITS:
                return None
            if second or not isinstance(op, ast.FloorDiv | ast.Mod):
                value = _OPERATORS[type(op)](first, second)
    return value if value is not None and value.bit_length() <= _MAX_BITS else None
