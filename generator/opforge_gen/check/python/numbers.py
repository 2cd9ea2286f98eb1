"""The arithmetic of the kernel language.

Python's own numbers are the weak ones. Data is a NumPy scalar of the type that it computes in.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opforge.dtypes import dtype_named

Number = Any
_KINDS: dict[type, int] = {
    bool: 0,
    **dict.fromkeys((int, np.int64, np.uint64), 1),
    **dict.fromkeys((float, np.float32, np.float64), 2),
    **dict.fromkeys((complex, np.complex64, np.complex128), 3),
}
_STRONG = {int: np.int64, float: np.float64, complex: np.complex128}
_WIDENED: dict[str, type] = {
    "bool": bool,
    "uint64": np.uint64,
    **dict.fromkeys(("float16", "bfloat16", "float32"), np.float32),
    "float64": np.float64,
    "complex64": np.complex64,
    "complex128": np.complex128,
}


def is_integer(type_: type) -> bool:
    return _KINDS[type_] <= 1


def _promote(*types: type) -> type:
    if not all(type_ in _KINDS for type_ in types):
        raise TypeError  # an argument is None
    strong = {type_ for type_ in types if issubclass(type_, np.generic)}
    highest = max(types, key=_KINDS.__getitem__)
    if not strong:
        return highest
    if is_integer(highest):
        return np.uint64 if np.uint64 in strong else np.int64
    weak = [type_(0) for type_ in types if type_ not in strong]
    return np.result_type(*strong, *weak).type


promote: Callable[..., type] = cache(_promote)


def wrap(value: int, type_: type) -> Number:
    return type_(value % 2**64 if type_ is np.uint64 else (value + 2**63) % 2**64 - 2**63)


def convert(value: Number, type_: type) -> Number:
    """To a type that the value promotes to."""
    if type(value) is type_:
        return value
    return wrap(int(value), type_) if _KINDS[type_] == 1 else type_(value)


class Dtype:
    """A dtype, or the weak `int` or `float`. Calling it casts."""

    def __init__(self, name: str, weak: type | None = None) -> None:
        self.name = name
        self.computed = weak or _WIDENED.get(name, np.int64)
        self.limits = None
        if "int" in name:
            self.limits = int(np.iinfo(name).min), int(np.iinfo(name).max)

    def __call__(self, value: Number) -> Number:
        if value is None:
            raise TypeError
        if self.limits:
            low, high = self.limits
            whole = int(value)  # raises as the language does for NaN and infinity
            checked = not is_integer(type(value)) or (self.computed is int and whole > 0)
            if checked and not low <= whole <= high:
                raise OverflowError
            return self.computed((whole - low) % (high - low + 1) + low)
        if self.name.endswith("float16"):
            return np.float32(dtype_named(self.name).type(np.float32(value)))
        return self.computed(value)


dtype_of = cache(Dtype)


def literal(value: int) -> Number:
    if -(2**63) <= value < 2**64:
        return value if value < 2**63 else np.uint64(value)
    return float(value)


def arithmetic(
    on_integers: Callable[..., int], on_floats: Callable[..., Any]
) -> Callable[..., Any]:
    def apply(*operands: Number) -> Number:
        type_ = promote(int, *map(type, operands))
        if _KINDS[type_] == 1:
            return wrap(on_integers(*[int(convert(each, type_)) for each in operands]), type_)
        return type_(on_floats(*map(_STRONG.get(type_, type_), operands)))

    return apply


def real_function(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*operands: Number) -> Number:
        type_ = promote(float, *map(type, operands))
        return type_(function(*map(_STRONG.get(type_, type_), operands)))

    return apply


def comparison(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    def apply(left: Any, right: Any) -> bool:
        if isinstance(left, str) or isinstance(right, str):
            return bool(test(left, right))
        type_ = promote(type(left), type(right))
        common = int if is_integer(type_) else type_
        return bool(test(common(left), common(right)))

    return apply


def bitwise(combine: Callable[..., Any]) -> Callable[[Number, Number], Number]:
    def apply(left: Number, right: Number) -> Number:
        type_ = promote(type(left), type(right))
        result = combine(int(left), int(right))
        return bool(result) if type_ is bool else wrap(result, type_)

    return apply


def shift(move: Callable[[int, int], int]) -> Callable[[Number, Number], Number]:
    def apply(value: Number, count: Number) -> Number:
        type_ = promote(int, type(value), np.int64 if type(count) is np.uint64 else type(count))
        if count < 0:
            raise ValueError
        return wrap(move(int(value), min(int(count), 64)), type_)

    return apply


def invert(value: Number) -> Number:
    return not value if type(value) is bool else wrap(~int(value), type(value))


def divisor_checked(divide: Callable[[int, int], int]) -> Callable[[int, int], int]:
    def apply(left: int, right: int) -> int:
        if right == 0:
            raise ZeroDivisionError
        return divide(left, right)

    return apply


def _integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError
    return pow(base, exponent, 2**64)


power = arithmetic(_integer_power, np.power)


def literal_power(base: Number, exponent: float) -> Number:
    """A power whose exponent is written out."""
    if exponent in (0.5, -0.5):
        root = real_function(np.sqrt)(base)
        return root if exponent > 0 else real_function(operator.truediv)(1, root)
    return real_function(np.power)(base, exponent) if exponent < 0 else power(base, exponent)


def extreme(beats: Callable[[Any, Any], Any]) -> Callable[..., Number]:
    """`min` or `max`, of several numbers or of one generator."""

    def apply(*operands: Any) -> Number:
        values = operands if len(operands) > 1 else tuple(operands[0])
        if not values:
            raise ValueError
        type_ = promote(*set(map(type, values)))
        best, *rest = (convert(value, type_) for value in values)
        for value in rest:
            if beats(value, best) or value != value:
                best = value
        return best

    return apply


def magnitude(value: Number) -> Number:
    type_ = promote(int, type(value))
    return wrap(abs(int(value)), type_) if is_integer(type_) else abs(value)


def make_complex(real: Number, imaginary: Number = 0) -> Number:
    type_ = promote(promote(float, type(real), type(imaginary)), complex)
    return type_(complex(real, imaginary))


def lgamma(value: float) -> float:
    try:
        return math.lgamma(value)
    except (ValueError, OverflowError):
        return math.inf
