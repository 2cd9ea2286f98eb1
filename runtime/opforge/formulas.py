"""Evaluates formulas over sizes that may be unknown. `program.pyx` mirrors it for known ones."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

# A name, a number, or an operator followed by its operands: `("-", "n", 1)`. The operator "is"
# compares a name with None or with one of an enum's choices.
Tree: TypeAlias = "str | int | float | tuple[Tree | None, ...]"

UNKNOWN: Any = object()
MAX_SIZE = 2**48
INT64 = range(-(2**63), 2**63)


class FormulaError(Exception):
    """Its text completes a sentence that starts with the formula."""


def _power(base: float, exponent: float) -> float:
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        if abs(base) > 1 and exponent > 64:
            raise OverflowError
        return int(base**exponent)
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    return math.pow(base, exponent)


_OPERATORS: Mapping[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: float(left) / float(right),
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _power,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "not": operator.not_,
}


def names_in(tree: Any) -> list[str]:
    if not isinstance(tree, tuple):
        return [tree] if isinstance(tree, str) else []
    operands = tree[1:2] if tree[0] == "is" else tree[1:]
    return list(dict.fromkeys(name for operand in operands for name in names_in(operand)))


def evaluate(tree: Tree, values: Mapping[str, Any]) -> Any:
    """A number, or UNKNOWN."""
    if not isinstance(tree, tuple):
        return values[tree] if isinstance(tree, str) else tree
    symbol: Any = tree[0]
    operands: tuple[Any, ...] = tree[1:]
    if symbol == "is":
        return values[operands[0]] == operands[1]
    if symbol in ("and", "or", "if"):
        return _branch(symbol, operands, values)
    return apply(symbol, *(evaluate(operand, values) for operand in operands))


def apply(symbol: str, *operands: Any) -> Any:
    numbers = list(operands)
    if symbol in ("/", "//", "%") and numbers[1] == 0:
        raise FormulaError("divides by zero")
    if UNKNOWN in numbers:
        is_zero = symbol == "*" and any(type(number) is int and number == 0 for number in numbers)
        return 0 if is_zero else UNKNOWN
    if any(isinstance(number, float) for number in numbers):
        numbers = [float(number) for number in numbers]
    try:
        result = _OPERATORS[symbol](*numbers)
    except ZeroDivisionError:
        raise FormulaError("divides by zero") from None
    except OverflowError:
        raise FormulaError("overflows") from None
    except ValueError:
        raise FormulaError("has no real value") from None
    if isinstance(result, int) and int(result) not in INT64:
        raise FormulaError("overflows int64")
    return result


def _branch(symbol: str, operands: tuple[Tree, ...], values: Mapping[str, Any]) -> Any:
    first = evaluate(operands[0], values)
    if first is not UNKNOWN:
        if symbol == "if":
            return evaluate(operands[1 if first else 2], values)
        return evaluate(operands[1], values) if bool(first) == (symbol == "and") else first
    try:
        others = [evaluate(operand, values) for operand in operands[1:]]
    except FormulaError:
        return UNKNOWN  # a call might never get there
    if symbol == "if":
        return others[0] if others[0] == others[1] else UNKNOWN
    # False decides an `and`, and True an `or`, whatever comes before it.
    return others[0] if others[0] is (symbol == "or") else UNKNOWN
