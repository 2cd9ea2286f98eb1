"""The 16-bit conversions against NumPy's and ml_dtypes'."""

import ml_dtypes
import numpy as np
import pytest

pytestmark = [
    pytest.mark.parametrize("half", [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)], ids=str),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

EVERY_HALF = np.arange(2**16, dtype=np.uint16)


def assert_same_bits_or_both_nan(actual, expected):
    nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), nan)
    bits = f"u{expected.itemsize}"
    np.testing.assert_array_equal(actual[~nan].view(bits), expected[~nan].view(bits))


def test_widening_is_exact(vmath, half):
    wide = vmath.run(f"{half}_to_f32", EVERY_HALF)
    assert_same_bits_or_both_nan(wide, EVERY_HALF.view(half).astype(np.float32))


def test_narrowing_rounds_to_nearest_even(vmath, half):
    # Every value and every tie of either type has 12 low zero bits.
    ties = np.arange(2**20, dtype=np.uint32) << 12
    x = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    assert_same_bits_or_both_nan(vmath.run(f"f32_to_{half}", x).view(half), x.astype(half))
