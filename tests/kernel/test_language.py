import math
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opforge
from opforge.isa import LEVELS

rng = np.random.default_rng(0)


@pytest.fixture(scope="module", params=LEVELS)
def ops(build_ops, request):
    text = Path(__file__).with_name("language.yaml").read_text(encoding="utf-8")
    return build_ops(text, request.param)


@pytest.mark.parametrize("index", [3, -1, 2**62, -(2**63)])
def test_an_index_out_of_range_names_op_argument_and_index(ops, index):
    with pytest.raises(IndexError, match=f"gather: index {index} is out of range for x, of size 3"):
        ops.gather(np.zeros(3), [0, index, 7])


@pytest.mark.parametrize(
    ("first", "stride"), [(0, 3), (99, -2), (5, 0), (1, 3), (65, -2), (0, 2**63 // 16), (-1, 1)]
)
def test_a_hoisted_check_agrees_with_one_per_element(ops, first, stride):
    x, places = np.arange(100.0), [first + i * stride for i in range(34)]
    outside = [place for place in places if not 0 <= place < 100]
    if outside:
        with pytest.raises(IndexError, match=f"index {outside[0]} "):
            ops.strided_read(x, 34, first, stride)
    else:
        assert_array_equal(ops.strided_read(x, 34, first, stride), places)


def test_integer_division_follows_python(ops):
    values = [-(2**63), -7, -1, 1, 2, 3, 7, 2**63 - 1]
    for a, b in ((a, b) for a in values for b in values):
        quotient, rest = divmod(a, b)
        assert tuple(ops.divmod(a, b)) == ((quotient + 2**63) % 2**64 - 2**63, rest)
    with pytest.raises(ZeroDivisionError, match="divmod"):
        ops.divmod(1, 0)


def test_float_division_follows_numpy(ops):
    values = np.array([-np.inf, -7.5, -0.1, -0.0, 0.0, 0.1, 1.0, 3.0, 1e300, np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = np.divmod(values[:, None], values)
    assert_array_equal(ops.divmod(values[:, None], values), expected)


def test_arithmetic_on_literals_is_pythons(ops):
    assert ops.literals(0).tolist() == [2, -4, 3, -(2**63)]
    with pytest.raises(ZeroDivisionError):
        ops.literals(1)


def test_integers_widen_to_int64_and_wrap(ops):
    a, b = np.int32([[-5], [3], [2**31 - 1]]), np.int32([0, 1, 31, 40, 63, 64, 100])
    wide = a.astype(np.int64)
    assert_array_equal(ops.bits(a, b), [wide << b, wide >> b, wide**b])
    with pytest.raises(ValueError, match="negative shift count -1"):
        ops.bits(np.int32(1), np.int32(-1))


def test_uint64_stays_uint64(ops):
    h = 14695981039346656037
    for byte in b"opforge":
        h = (h ^ byte) * 1099511628211 % 2**64
    assert int(ops.fnv(np.frombuffer(b"opforge", np.uint8))) == h ^ h >> 33
    assert ops.below([-1, 2**62, 2**62], np.uint64([0, 2**62, 2**63])).tolist() == [1, 0, 1]


def test_int_truncates_or_raises(ops):
    assert ops.truncate([-2.9, 2.9, -(2.0**63)]).tolist() == [-2, 2, -(2**63)]
    with pytest.raises(ValueError, match="NaN"):
        ops.truncate(np.nan)
    for value in (2.0**63, -np.inf):
        with pytest.raises(OverflowError, match="does not fit int64"):
            ops.truncate(value)


def test_an_attribute_is_rounded_only_where_it_meets_data(ops):
    x, beta = rng.random(50, np.float32), 0.999999
    y, wide = ops.decay(x, beta)
    assert_array_equal(y, (1 - beta) * x)
    assert_array_equal(wide, x.astype(np.float64) * (1 - beta))


@pytest.mark.parametrize("n", [1, 31, 32, 33, 100, 300_000])
def test_min_and_max_propagate_nan_and_a_comparison_skips_it(ops, n):
    x = rng.normal(size=(4, n)).astype(np.float32)
    x[1, 0] = x[2, n // 2] = x[3, -1] = np.nan
    skipping = np.where(np.isnan(x), -np.inf, x).max(-1)
    assert_array_equal(ops.extremes(x), [x.min(-1), x.max(-1), skipping])


def test_min_of_nothing_raises(ops):
    with pytest.raises(ValueError, match=r"min\(\) of an empty"):
        ops.extremes(np.zeros((2, 0), np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 500_001), (100_000, 8)])
def test_every_shape_of_reduction_is_as_accurate_as_a_pairwise_sum(ops, dtype, shape):
    x = np.full(shape, 0.1, dtype)
    assert_allclose(ops.sums(x), math.fsum(x.flat), rtol=4 * np.finfo(dtype).eps)


def test_a_sum_keeps_its_infinity(ops):
    x = np.ones((3, 100))
    x[0, 5] = np.inf
    assert_array_equal(ops.sums(x), np.inf)


def test_reductions_give_the_same_bits_on_any_number_of_threads(ops):
    x, before = rng.random((3, 200_003), np.float32), opforge.get_num_threads()
    results = set()
    for threads in (1, 2, 5, before):
        opforge.set_num_threads(threads)
        results.add(ops.sums(x).tobytes())
    assert len(results) == 1


def test_a_name_that_only_some_paths_assign_is_tested_per_element(ops):
    assert ops.last_positive([[1.0, 2.0, -1.0], [3.0, 0.0, 0.0]]).tolist() == [2, 3]
    with pytest.raises(UnboundLocalError, match="found"):
        ops.last_positive([[1.0], [-1.0]])


def test_a_raise_in_a_vector_loop_reports_the_first_element(ops):
    x = rng.random(500_000, np.float32)
    assert_array_equal(ops.checked_root(x), np.sqrt(x))
    x[[300_001, 300_003, 499_999]] = -1.5, -6, -7
    with pytest.raises(ArithmeticError) as caught:
        ops.checked_root(x, "off")
    assert str(caught.value) == 'checked_root: {-1.50} is negative with off "False"'


def test_a_huge_angle_among_ordinary_ones_is_right(ops):
    x = rng.normal(size=(2, 1000))
    x[1, 500] = 1e22
    y, total = ops.waves(x)
    assert_allclose(y, np.sin(x), rtol=1e-15)
    assert_allclose(total, np.cos(x).sum(-1), rtol=1e-14)
    assert_allclose(ops.wave(x, out=x), y, rtol=1e-15)


@pytest.mark.parametrize("shape", [(0, 4), (2, 2), (5, 7), (300, 400)])
def test_prange_with_scratch_and_rows(ops, shape):
    x = rng.integers(0, 9, shape).astype(float)
    expected = np.zeros(shape)
    if min(shape) > 2:
        expected[1:-1, 1:-1] = np.lib.stride_tricks.sliding_window_view(x, (3, 3)).sum((2, 3))
    assert_array_equal(ops.blur(x), expected)


def test_scratch_arrays_can_be_swapped(ops):
    assert ops.pascal(40).tolist() == [math.comb(39, j) for j in range(40)]


@pytest.mark.parametrize(
    ("size", "error"),
    [(-1, ValueError), (0, IndexError), (2**28, MemoryError), (2**32, MemoryError)],
)
def test_scratch_of_an_impossible_size(ops, size, error):
    with pytest.raises(error):
        ops.huge_scratch(size)


def test_optional_arguments(ops):
    x = rng.random((2, 4))
    assert_array_equal(ops.scaled(x), x / 4)
    assert_array_equal(ops.scaled(x, x[0], 2.0), x * 2 * x[0])
    with pytest.raises(TypeError, match="weight is None"):
        ops.scaled(x, careless=True)


def test_names_that_cython_or_generated_code_use(ops):
    assert ops.awkward_names(np.ones(40), np.ones(40), errno=2, NULL=3, e=0.5) == 240 + 21


def test_a_helper_is_typed_from_each_call(ops):
    x = rng.integers(-(2**31), 2**31, (5, 9)).astype(np.int32)
    assert ops.widest_row(x) == np.ptp(x.astype(np.int64), axis=1).max()
    assert np.isnan(ops.widest_row(np.float32([[1, 2], [np.nan, 1]])))


def complex_normal(shape, dtype):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic(ops, dtype):
    a, b = complex_normal((2, 100), dtype)
    a[:3] = 0, -4, 4
    b[0] = 2
    y, size = ops.complex_functions(a, b)
    a, b = a.astype(complex), b.astype(complex)
    swapped = a.imag + 1j * a.real
    expected = [
        *(a * b - 2 * a + 1j, a / b, np.sqrt(a), np.exp(a) / 3, np.log(b), a**b),
        *(np.sin(a) + np.cos(b), np.sinh(a) - np.cosh(b), np.tan(a), np.tanh(b) ** 3),
        *(np.where(swapped.real > 0, swapped, b.conj()), swapped**2),
    ]
    assert_allclose(y.T, expected, rtol=60 * np.finfo(dtype).eps)
    assert_allclose(size, abs(b), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n", [0, 5, 100, 100_000])
def test_a_complex_sum_is_a_reduction(ops, n):
    a = complex_normal((2, n), np.complex64)
    assert_allclose(ops.inner(a, 1j * a), 1j * (abs(a.astype(complex)) ** 2).sum(-1), rtol=3e-7)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "u8"])
@pytest.mark.parametrize("n", [0, 1, 12, 13, 3000])
def test_sort_and_a_stable_argsort(ops, dtype, n):
    # Random bits have NaNs and the whole range; near neighbours tie in their leading bits.
    bits = rng.integers(0, 256, (2, n, np.dtype(dtype).itemsize), np.uint8)
    bits[1, : n // 2, 1:] = bits[1, :1, 1:]
    x = bits.view(dtype)[..., 0]
    x[0, ::7], x[0, 1::7] = 0, -0.0
    copied, in_place, order = ops.ordering(x)
    assert_array_equal(order, np.argsort(x, kind="stable"))
    assert_array_equal([copied, in_place], [np.take_along_axis(x, order, -1)] * 2)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("n", [5, 40, 9000])
def test_half_types_compute_in_float32(ops, dtype, n):
    x = (rng.integers(-64, 64, (2, n)) / 8).astype(dtype)
    wide = x.astype(np.float32)
    expected = (wide * wide + 0.1).astype(dtype)
    expected[:, 1:] *= dtype(3)
    y, total = ops.halves(x)
    assert_array_equal(y, expected, strict=True)
    assert_array_equal(total, wide.sum(-1).astype(dtype), strict=True)


@pytest.mark.parametrize("offset", [0, 1])
def test_an_output_too_large_for_the_cache(ops, offset):
    x = rng.random(6_000_003, np.float32)
    out = np.empty(len(x) + 1, np.float32)[offset:][: len(x)]
    assert_array_equal(ops.checked_root(x, out=out), np.sqrt(x))
