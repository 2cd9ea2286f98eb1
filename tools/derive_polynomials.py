"""Derive the polynomials of opforge.vmath, and write them to runtime/opforge/vmath/fits/.

Usage: python tools/derive_polynomials.py [FAMILY ...]

Each is a weighted minimax fit, found by Remez exchange on a fixed grid.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

from mpmath import mp  # type: ignore[import-untyped]

mp.dps = 90
Real: TypeAlias = Any  # mpmath has no annotations

OUTPUT = Path(__file__).resolve().parents[1] / "runtime/opforge/vmath/fits"
GRID_POINTS = 600
MAX_EXCHANGES = 40
# The leading coefficients are rounded one at a time, so that the rest make up for it.
ROUNDED_FIRST = 4
# From this many terms on, the odd and even ones form two chains that a CPU can overlap.
TWO_CHAINS = 8
C_TYPES = {32: "float", 64: "double"}
PRECISION = {32: 24, 64: 53}


@dataclass(frozen=True)
class Form:
    """How a function is written in terms of a polynomial P."""

    formula: str
    exact: Callable[[Real], Real]  # what P should be
    weight: Callable[[Real], Real]  # the result's relative error per unit of error in P


@dataclass(frozen=True)
class Fit:
    name: str
    width: int
    terms: int
    form: Form
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    x: Real
    exact: Real
    weight: Real


def series(formula: str, function: Callable[[Real], Real], *leading: int) -> Form:
    """The form `leading[0] + leading[1] x + ... + x**n P(x)`."""
    n = len(leading)
    return Form(
        formula,
        lambda x: (function(x) - evaluate(leading, x)) / x**n,
        lambda x: x**n / function(x),
    )


def odd(name: str, function: Callable[[Real], Real]) -> Form:
    formula = f"{name}(r) = r + r x P(x), x = r**2"
    return series(formula, lambda x: function(mp.sqrt(x)) / mp.sqrt(x), 1)


def evaluate(coefficients: Sequence[Real], x: Real) -> Real:
    total = mp.zero
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def scaled_erfc(x: Real) -> Real:
    a = 4 * (1 + x) / (1 - x)
    return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)


def lgamma_without_zeros(x: Real) -> Real:
    a = mp.exp(x + 1)
    return mp.loggamma(a) / ((a - 1) * (a - 2))


def stirling_remainder(x: Real) -> Real:
    a = 1 / mp.sqrt(x)
    return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)


def atanh_ratio(x: Real) -> Real:
    return 2 * mp.atanh(mp.sqrt(x)) / mp.sqrt(x)


EXP = series("exp(x) = 1 + x P(x)", mp.exp, 1)
EXP2 = series("2**x = 1 + x P(x)", lambda x: 2**x, 1)
EXPM1 = series("expm1(x) = x + x**2 P(x)", mp.expm1, 0, 1)
SINH = odd("sinh", mp.sinh)
COSH = series("cosh(r) = 1 + x P(x), x = r**2", lambda x: mp.cosh(mp.sqrt(x)), 1)
TANH = odd("tanh", mp.tanh)
LOG1P = series("log(1 + x) = x + x**2 P(x)", mp.log1p, 0, 1)
ATANH = series("2 atanh(s) = 2 s + s x P(x), x = s**2", atanh_ratio, 2)
ATANH_BASE2 = series("2 atanh(s) / log(2) = s P(x), x = s**2", lambda x: atanh_ratio(x) / mp.ln2)
ATANH_TAIL = Form(
    "2 atanh(s) = 2 s + s x (2/3 + x P(x)), x = s**2",
    lambda x: (atanh_ratio(x) - 2 - 2 * x / 3) / x**2,
    lambda x: x**2 / 2,
)
SIN = odd("sin", mp.sin)
COS = series("cos(r) = 1 + x P(x), x = r**2", lambda x: mp.cos(mp.sqrt(x)), 1)
ASIN = odd("asin", mp.asin)
ATAN = odd("atan", mp.atan)
ERF_SMALL = Form(
    "erf(r) = r + r P(x), x = r**2",
    lambda x: mp.erf(mp.sqrt(x)) / mp.sqrt(x) - 1,
    lambda x: mp.sqrt(x) / mp.erf(mp.sqrt(x)),
)
ERF_LARGE = Form(
    "erf(x) = 1 - P(x)**8",
    lambda x: mp.root(mp.erfc(x), 8),
    lambda x: 8 * mp.root(mp.erfc(x), 8) ** 7 / mp.erf(x),
)
ERFC = Form(
    "erfc(a) = exp(-a**2) (1 + (1 + x) P(x)) / (1 + 2 a), x = (a - 4) / (a + 4)",
    lambda x: (scaled_erfc(x) - 1) / (1 + x),
    lambda x: (1 + x) / scaled_erfc(x),
)
LGAMMA_SMALL = Form(
    "lgamma(x) = x P(x) - log(x)", lambda x: mp.loggamma(1 + x) / x, lambda x: x / mp.loggamma(x)
)
LGAMMA_MIDDLE = Form(
    "lgamma(a) = (a - 1) (a - 2) (1/2 + P(x)), x = log(a) - 1",
    lambda x: lgamma_without_zeros(x) - 0.5,
    lambda x: 1 / lgamma_without_zeros(x),
)
LGAMMA_LARGE = Form(
    "lgamma(a) = (a - 1/2) log(a) - a + log(2 pi) / 2 + P(x) / a, x = 1 / a**2",
    stirling_remainder,
    lambda x: mp.sqrt(x) / mp.loggamma(1 / mp.sqrt(x)),
)

# Each interval is a little wider than its exact value, since the reductions round.
HALF_LN2 = 0.3467
ATANH_LIMIT = 0.02944  # ((sqrt(2) - 1) / (sqrt(2) + 1)) ** 2

FAMILIES = {
    "exp": [
        Fit("exp", 32, 5, EXP, -HALF_LN2, HALF_LN2),
        Fit("exp", 64, 10, EXP, -HALF_LN2, HALF_LN2),
        Fit("exp2", 32, 5, EXP2, -0.5, 0.5),
        Fit("exp2", 64, 10, EXP2, -0.5, 0.5),
    ],
    "expm1": [
        Fit("expm1", 32, 5, EXPM1, -HALF_LN2, HALF_LN2),
        Fit("expm1", 64, 11, EXPM1, -HALF_LN2, HALF_LN2),
    ],
    "hyperbolic": [
        Fit("sinh", 32, 2, SINH, 0, HALF_LN2**2),
        Fit("sinh", 64, 5, SINH, 0, HALF_LN2**2),
        Fit("cosh", 32, 3, COSH, 0, HALF_LN2**2),
        Fit("cosh", 64, 5, COSH, 0, HALF_LN2**2),
    ],
    "tanh": [
        Fit("tanh", 32, 2, TANH, 0, HALF_LN2**2 / 4),
        Fit("tanh", 64, 6, TANH, 0, HALF_LN2**2 / 4),
    ],
    "log": [
        Fit("log1p", 32, 8, LOG1P, -0.2929, 0.4143),
        Fit("atanh", 64, 7, ATANH, 0, ATANH_LIMIT),
    ],
    "pow": [
        Fit("short_atanh", 64, 5, ATANH_BASE2, 0, ATANH_LIMIT),
        Fit("short_exp2", 64, 6, EXP2, -0.5, 0.5),
        Fit("atanh_tail", 64, 7, ATANH_TAIL, 0, ATANH_LIMIT),
    ],
    "trig": [
        Fit("sin", 32, 4, SIN, 0, 1.582**2),
        Fit("sin", 64, 8, SIN, 0, 1.571**2),
        Fit("cos", 32, 4, COS, 0, 0.8**2),
        Fit("cos", 64, 7, COS, 0, 0.786**2),
    ],
    "asin": [Fit("asin", 32, 5, ASIN, 0, 0.25), Fit("asin", 64, 12, ASIN, 0, 0.25)],
    "atan": [Fit("atan", 32, 8, ATAN, 0, 1), Fit("atan", 64, 20, ATAN, 0, 1)],
    "erf": [
        Fit("small", 32, 6, ERF_SMALL, 0, 1),
        Fit("small", 64, 12, ERF_SMALL, 0, 1),
        Fit("large", 32, 7, ERF_LARGE, 1, 4.25),
        Fit("large", 64, 18, ERF_LARGE, 1, 6.125),
    ],
    "erfc": [Fit("erfc", 32, 10, ERFC, -1, 0.44), Fit("erfc", 64, 22, ERFC, -1, 0.75)],
    "lgamma": [
        Fit("small", 32, 7, LGAMMA_SMALL, 0, 0.625),
        Fit("small", 64, 17, LGAMMA_SMALL, 0, 0.625),
        Fit("middle", 32, 9, LGAMMA_MIDDLE, -1.471, 0.387),
        Fit("middle", 64, 19, LGAMMA_MIDDLE, -1.471, 0.387),
        Fit("large", 32, 2, LGAMMA_LARGE, 0, 1 / 16),
        Fit("large", 64, 8, LGAMMA_LARGE, 0, 1 / 16),
    ],
}


def rounded(value: Real, width: int) -> Real:
    with mp.workprec(PRECISION[width]):
        return +value


def sample(fit: Fit) -> list[Point]:
    """Chebyshev nodes, which avoid the ends, where most forms are 0 / 0."""
    middle, radius = (fit.low + fit.high) / 2, (fit.high - fit.low) / 2
    nodes = (middle - radius * mp.cospi((i + 0.5) / GRID_POINTS) for i in range(GRID_POINTS))
    return [Point(x, fit.form.exact(x), abs(fit.form.weight(x))) for x in nodes]


def errors(coefficients: Sequence[Real], points: Sequence[Point]) -> list[Real]:
    return [(evaluate(coefficients, p.x) - p.exact) * p.weight for p in points]


def alternating_peaks(error: Sequence[Real], level: Real, count: int) -> list[int]:
    candidates = (i for i, value in enumerate(error) if abs(value) > 0.999 * abs(level))
    runs = groupby(candidates, key=lambda i: error[i] > 0)
    peaks = [max(run, key=lambda i: abs(error[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(error[peaks[0]]) < abs(error[peaks[-1]]) else -1)
    return peaks


def minimax(points: Sequence[Point], terms: int) -> list[Real]:
    peaks = [(2 * i + 1) * len(points) // (2 * terms + 3) for i in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        rows = [
            [*(points[i].x ** n for n in range(terms)), (-1) ** row / points[i].weight]
            for row, i in enumerate(peaks)
        ]
        *coefficients, level = mp.lu_solve(rows, [points[i].exact for i in peaks])
        error = errors(coefficients, points)
        if max(map(abs, error)) < 1.02 * abs(level):
            return list(coefficients)
        peaks = alternating_peaks(error, level, terms + 1)
    raise ArithmeticError("the Remez exchange did not converge")


def derive(fit: Fit, points: Sequence[Point]) -> list[Real]:
    fixed: list[Real] = []
    free = minimax(points, fit.terms)
    while len(fixed) < ROUNDED_FIRST and len(free) > 1:
        fixed.append(rounded(free[0], fit.width))
        points = [Point(p.x, (p.exact - fixed[-1]) / p.x, p.weight * abs(p.x)) for p in points]
        free = minimax(points, len(free) - 1)
    return fixed + [rounded(value, fit.width) for value in free]


def horner(name: str, variable: str, coefficients: Sequence[Real], width: int) -> list[str]:
    highest, *rest = (float(value) for value in reversed(coefficients))
    return [
        f"cdef {C_TYPES[width]} {name} = {highest}",
        *(f"{name} = fma_f{width}({name}, {variable}, {value})" for value in rest),
    ]


def statements(coefficients: Sequence[Real], width: int) -> list[str]:
    if len(coefficients) < TWO_CHAINS:
        return [*horner("p", "x", coefficients, width), "return p"]
    # The two largest terms stay on one chain, which rounds less.
    first, second, *rest = coefficients
    fma = f"fma_f{width}"
    return [
        f"cdef {C_TYPES[width]} square = x * x",
        *horner("even", "square", rest[::2], width),
        *horner("odd", "square", rest[1::2], width),
        f"return {fma}({fma}({fma}(odd, x, even), x, {float(second)}), x, {float(first)})",
    ]


def render_function(fit: Fit) -> str:
    points = sample(fit)
    coefficients = derive(fit, points)
    error = float(max(map(abs, errors(coefficients, points))))
    c_type = C_TYPES[fit.width]
    lines = [
        f"cdef inline {c_type} {fit.name}_fit_f{fit.width}({c_type} x) noexcept nogil:",
        f"# {fit.form.formula}",
        f"# Relative error {error:.1e} for {fit.low:.4g} <= x <= {fit.high:.4g}.",
        *statements(coefficients, fit.width),
    ]
    return "\n    ".join(lines)


def render_family(fits: Sequence[Fit]) -> str:
    helpers = ", ".join(sorted({f"fma_f{fit.width}" for fit in fits}))
    header = (
        "# Generated by tools/derive_polynomials.py. Do not edit.\n\n"
        f"from opforge.vmath.bits cimport {helpers}"
    )
    return "\n\n\n".join([header, *map(render_function, fits)]) + "\n"


if __name__ == "__main__":
    for family in sys.argv[1:] or FAMILIES:
        (OUTPUT / f"{family}.pxd").write_text(render_family(FAMILIES[family]))
