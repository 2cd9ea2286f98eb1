"""The operators and functions that a rewritten body calls."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from opforge_gen.check.python import arrays, numbers
from opforge_gen.check.python.numbers import Number, arithmetic, real_function
from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.spec.dtypes import DTYPES

# Given a float that was just computed, returns one that another way of rounding might give.
Noise = Callable[[Number], Number]

VALUES: dict[str, Any] = {
    **{"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan},
    **{name: numbers.dtype_of(name) for name in DTYPES},
    "int": numbers.Dtype("int64", int),
    "float": numbers.Dtype("float64", float),
}
_NOT_IN_NUMPY = {"erf": math.erf, "erfc": math.erfc, "lgamma": numbers.lgamma}
_COMPARISONS = {"Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge", "Eq": "eq", "NotEq": "ne"}
_SHORT_BITS = 16


def _test(function: Callable[[Number], Any]) -> Callable[[Number], bool]:
    return lambda value: bool(function(value))


def _exact() -> dict[str, Callable[..., Any]]:
    """Operators go by the names of their nodes in `ast`."""
    equal = numbers.comparison(operator.eq)
    return {
        **{
            node: numbers.comparison(getattr(operator, name)) for node, name in _COMPARISONS.items()
        },
        "Is": operator.is_,
        "IsNot": operator.is_not,
        "In": lambda value, items: any(equal(value, item) for item in items),
        "NotIn": lambda value, items: not any(equal(value, item) for item in items),
        "FloorDiv": arithmetic(numbers.divisor_checked(operator.floordiv), np.floor_divide),
        "Mod": arithmetic(numbers.divisor_checked(operator.mod), np.remainder),
        "BitAnd": numbers.bitwise(operator.and_),
        "BitOr": numbers.bitwise(operator.or_),
        "BitXor": numbers.bitwise(operator.xor),
        "LShift": numbers.shift(operator.lshift),
        "RShift": numbers.shift(operator.rshift),
        "Invert": numbers.invert,
        "USub": arithmetic(operator.neg, operator.neg),
        "UAdd": arithmetic(operator.pos, operator.pos),
        "Not": operator.not_,
        "abs": numbers.magnitude,
        "min": numbers.extreme(operator.lt),
        "max": numbers.extreme(operator.gt),
        **{name: arithmetic(int, getattr(np, name)) for name in ("floor", "ceil", "trunc")},
        **{name: real_function(getattr(np, name)) for name in ("rint", "copysign")},
        **{name: _test(getattr(np, name)) for name in ("isnan", "isinf", "isfinite")},
        "complex": numbers.make_complex,
        "conj": lambda value: value.conjugate(),
        "len": len,
        "range": _range,
        "prange": _range,
        "offset": lambda size: 0,
        "extent": lambda size: size,
        "zeros": arrays.zeros,
        "sort": arrays.sorted_copy,
        "sort in place": arrays.sort_in_place,
        "argsort": arrays.argsort,
        "literal": numbers.literal,
        "locals": locals,
        **{name: value for name, value in VALUES.items() if callable(value)},
    }


def _range(*bounds: Number) -> range:
    if bounds[2:] == (0,):
        raise ValueError
    return range(*bounds)


def functions(noise: Noise | None = None) -> dict[str, Callable[..., Any]]:
    exact = _exact()
    sums = {
        "Add": arithmetic(operator.add, operator.add),
        "Sub": arithmetic(operator.sub, operator.sub),
    }
    products = {
        "Mult": arithmetic(operator.mul, operator.mul),
        "Div": real_function(operator.truediv),
        "literal power": numbers.literal_power,
        "Pow": numbers.power,
    }
    maths = {
        name: real_function(_NOT_IN_NUMPY.get(name) or getattr(np, name))
        for name in FUNCTIONS
        if name not in (*exact, "pow")
    }
    if noise:
        sums = {name: _noisy(apply, noise, _is_exact_sum) for name, apply in sums.items()}
        products = {name: _noisy(apply, noise, _is_short) for name, apply in products.items()}
        maths = {name: _noisy(apply, noise, lambda *_: False) for name, apply in maths.items()}
    total = {"sum": lambda terms: functools.reduce(sums["Add"], terms, 0)}
    return exact | sums | products | maths | total


def _noisy(
    apply: Callable[..., Number], noise: Noise, is_exact: Callable[..., bool]
) -> Callable[..., Number]:
    def noisy(*operands: Number) -> Number:
        result = apply(*operands)
        if not isinstance(result, np.inexact) or not np.isfinite(result):
            return result
        return result if is_exact(result, *operands) else noise(result)

    return noisy


def _is_short(*values: Number) -> bool:
    """Whether the numbers have so few bits that rounding is unlikely to have made them."""
    parts = (part for value in values for part in (value.real, value.imag))
    return all(math.ldexp(math.frexp(part)[0], _SHORT_BITS).is_integer() for part in parts)


def _is_exact_sum(result: Number, left: Number, right: Number) -> bool:
    return bool(left == 0 or right == 0) or _is_short(result, left, right)
