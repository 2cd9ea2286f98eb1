"""Each function against a more precise one: in float64, in long double or from mpmath."""

import itertools
import re
from functools import cache
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import special

from opforge_gen.kernel.maths import FUNCTIONS

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

DOCS = Path(__file__).parents[2] / "docs/maths.md"
EXACT = ["abs", "copysign", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite", "sqrt"]
APPROXIMATE = [name for name in FUNCTIONS if name not in EXACT]
FAR = [name for name, function in FUNCTIONS.items() if function.has_far]
BEYOND_NUMPY = {
    "erf": (special.erf, mpmath.erf),
    "erfc": (special.erfc, mpmath.erfc),
    "lgamma": (lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)), mpmath.loggamma),
}
SAMPLES = 20_000
MPMATH_SAMPLES = 400


def documented_bound(name, dtype):
    row = re.search(rf"^\| `{name}` \| ([\d.]+) \| ([\d.]+) \|", DOCS.read_text(), re.MULTILINE)
    return float(row[1 if dtype is np.float32 else 2])


def edges(dtype):
    """Special values, and the places where some function changes formula or overflows."""
    info = np.finfo(dtype)
    extremes = np.array([info.smallest_subnormal, info.smallest_normal, info.max, info.eps], dtype)
    logs = np.concatenate([np.log(extremes), np.log(extremes) + np.log(2), np.log2(extremes)])
    plain = [0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 2**0.5, 0.5**0.5, np.pi, 2**18, 2**24, np.inf]
    centres = np.concatenate([extremes, logs, plain, 1 / extremes[3:], [np.nan]]).astype(dtype)
    values = np.concatenate([centres, np.nextafter(centres, 0), np.nextafter(centres, np.inf)])
    return np.concatenate([values, -values])


def spread(rng, dtype, count):
    """Any bit pattern, then ranges that resolve each function's interesting part."""
    patterns = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    ranges = [rng.uniform(-limit, limit, count) for limit in (0.6, 1.1, 2.5, 7, 30, 110, 1100)]
    sizes = rng.choice([-1, 1], count) * 2 ** rng.uniform(-30, 30, count)
    near_one = 1 + rng.choice([-1, 1], count) * 2 ** rng.uniform(-50, 0, count)
    turns = np.rint(2 ** rng.uniform(0, 24, count)) * (np.pi / 2)
    subnormals = rng.uniform(-1, 1, count) ** 9 * np.finfo(dtype).smallest_normal
    return np.concatenate([patterns, *ranges, sizes, near_one, turns, subnormals], dtype=dtype)


def draw(name, dtype, count=SAMPLES, seed=0):
    rng = np.random.default_rng(seed)
    x = spread(rng, dtype, count)
    if FUNCTIONS[name].arity == 1:
        return [np.concatenate([edges(dtype), x])]
    pairs = [
        np.array(list(itertools.product(edges(dtype), repeat=2))).T,
        (x, spread(rng, dtype, count)),
        (x, rng.permutation(x)),
        (x, x * rng.uniform(-2, 2, x.size)),
    ]
    if name == "pow":
        powers = np.finfo(dtype).maxexp * rng.uniform(-1.2, 1.05, x.size) / np.log2(abs(x))
        pairs += [(abs(x), powers), (x, np.rint(powers))]
    return [np.concatenate(side, dtype=dtype) for side in zip(*pairs, strict=True)]


def from_mpmath(name, x):
    rough, precise = BEYOND_NUMPY[name]
    truth = rough(x).astype(np.longdouble)
    if name == "lgamma":
        regular = np.isfinite(x) & ((x > 0) | (x != np.rint(x)))
    else:
        regular = (x != 0) & (abs(x) < 30)
    with mpmath.workdps(30):
        truth[regular] = [np.longdouble(str(precise(value).real)) for value in x[regular]]
    return truth


@cache
def inputs_and_truth(name, dtype):
    if dtype is np.float32:
        inputs = draw(name, dtype)
        function = BEYOND_NUMPY[name][0] if name in BEYOND_NUMPY else getattr(np, name)
        return inputs, function(*(x.astype(np.float64) for x in inputs))
    if np.finfo(np.longdouble).nmant < 63:
        pytest.skip("long double is no wider than float64 here")
    if name in BEYOND_NUMPY:
        inputs = draw(name, dtype, MPMATH_SAMPLES)
        return inputs, from_mpmath(name, *inputs)
    inputs = draw(name, dtype)
    return inputs, getattr(np, name)(*(x.astype(np.longdouble) for x in inputs))


def ulp_errors(result, truth):
    """Infinite where a NaN, an infinity or the sign is wrong."""
    info = np.finfo(result.dtype)
    exponent = np.frexp(np.maximum(abs(truth), info.smallest_normal))[1]
    errors = abs(result - truth) / np.ldexp(np.ones_like(truth), exponent - info.nmant - 1)
    rounded = truth.astype(result.dtype)
    errors = np.where(np.isinf(rounded), np.where(result == rounded, 0, np.inf), errors)
    errors[np.isnan(errors) | (np.signbit(result) != np.signbit(truth))] = np.inf
    return np.where(np.isnan(result) & np.isnan(truth), 0, errors)


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("name", APPROXIMATE)
def test_error_is_within_the_documented_bound(vmath, name, dtype):
    inputs, truth = inputs_and_truth(name, dtype)
    result = vmath(name, dtype, *inputs)
    errors = ulp_errors(result, truth)
    worst = errors.argmax()
    assert errors[worst] <= documented_bound(name, dtype) <= 4, (
        f"{name}{[x[worst] for x in inputs]} is {result[worst]!r}, not {truth[worst]!r}"
    )


@pytest.mark.parametrize("name", EXACT)
def test_exact_functions_match_numpy(vmath, name, dtype):
    inputs = draw(name, dtype)
    assert_identical(vmath(name, dtype, *inputs), getattr(np, name)(*inputs))


@pytest.mark.parametrize("name", APPROXIMATE)
def test_scalar_and_vector_code_give_the_same_bits(vmath, name, dtype):
    inputs = [x[:: x.size // 100] for x in draw(name, dtype, 100)]
    form = f"{name}_near" if name in FAR else name
    singly = np.concatenate([vmath(form, dtype, *one) for one in zip(*inputs, strict=True)])
    assert_identical(singly, vmath(form, dtype, *inputs))


@pytest.mark.parametrize("name", FAR)
def test_near_form_agrees_unless_far(vmath, name, dtype):
    (x,) = draw(name, dtype)
    far = vmath(f"{name}_is_far", dtype, x)
    assert far.any()
    assert not far[(x >= 0) & (x < 1e5)].any()
    assert_identical(vmath(f"{name}_near", dtype, x)[~far], vmath(name, dtype, x)[~far])


@pytest.mark.parametrize("name", ["tanh", "erf", "sin", "cos"])
def test_bounded_functions_reach_one_and_never_pass_it(vmath, name, dtype):
    assert np.nanmax(abs(vmath(name, dtype, *draw(name, dtype)))) == 1


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, [0]) for name in ("exp", "exp2", "cos", "cosh", "erfc", "acos")),
        *((name, [[1, -1]]) for name in ("asin", "acos", "atan")),
        *((name, [[40, -1e4, np.inf, -np.inf]]) for name in ("tanh", "erf", "erfc")),
        *((name, [[-1e4, -np.inf]]) for name in ("exp", "exp2", "expm1")),
        *((name, [[1e-30, -1e-40]]) for name in ("expm1", "log1p", "sin", "tan", "sinh", "tanh")),
        ("sin", [[np.pi / 2, -np.pi / 2]]),
        ("cos", [[np.pi, 2 * np.pi]]),
        ("atan", [[np.inf, -np.inf]]),
        ("atan2", [[[0], [1], [-1]], [0, 1, -1]]),
        ("hypot", [[3, 5, 8, 0, 0.1], [4, 12, 15, 7, 0]]),
        ("log", [1]),
        ("lgamma", [[1, 2]]),
    ],
)
def test_landmarks_are_correctly_rounded(vmath, name, arguments, dtype):
    arguments = [np.array(argument, dtype, ndmin=1) for argument in arguments]
    function = BEYOND_NUMPY[name][0] if name in BEYOND_NUMPY else getattr(np, name)
    expected = function(*(x.astype(np.float64) for x in arguments)).astype(dtype)
    assert_identical(vmath(name, dtype, *arguments), expected)


def test_powers_of_two_are_exact(vmath, dtype):
    info = np.finfo(dtype)
    k = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(dtype(1), k)
    assert_identical(vmath("exp2", dtype, k), powers)
    assert_identical(vmath("pow", dtype, 2, k), powers)
    assert_identical(vmath("log2", dtype, powers), k)


def test_log10_of_a_power_of_ten_is_whole(vmath, dtype):
    limit = int(-np.log10(np.finfo(dtype).smallest_normal))
    k = np.arange(-limit, limit + 2)
    assert_identical(vmath("log10", dtype, [float(f"1e{power}") for power in k]), k)


def test_pow_is_exact_when_the_type_holds_the_result(vmath, dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(x, y, x**y) for x in range(-3000, 3000) for y in range(40) if abs(x**y) <= limit]
    cases += [(10, y, 10**y) for y in range(30) if 5**y <= limit]
    cases += [(x * x, 0.5, x) for x in range(4000)]
    x, y, expected = np.array(cases, dtype).T
    assert_identical(vmath("pow", dtype, x, y), expected)
    (anything,) = draw("abs", dtype)
    assert_identical(vmath("pow", dtype, anything, 1), anything)
