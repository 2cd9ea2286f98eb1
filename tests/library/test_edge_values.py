import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import opforge_ops as ops

inf, nan = np.inf, np.nan


def test_the_float32_mean_of_2_to_the_25_ones_is_1():
    assert ops.mean(np.ones(2**25, np.float32)) == 1.0


def test_empty_axes():
    x = np.zeros((2, 0))
    assert ops.sum(x, axis=1).tolist() == [0, 0]
    assert np.isnan(ops.mean(x)).all()
    assert ops.logsumexp(x).tolist() == [-inf, -inf]
    assert ops.softmax(x).shape == (2, 0)
    with pytest.raises(ValueError, match="n > 0"):
        ops.max(x)


def test_integer_sums_do_not_overflow_their_input_type():
    x = np.full(100, 2**31 - 1, np.int32)
    assert_array_equal(ops.cumsum(x), x.cumsum(dtype=np.int64), strict=True)
    assert ops.sum(x > 0) == 100


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_masked_and_huge_logits(name):
    x = np.float32([[0, -inf, 1], [1e30, 1e30, -1e30], [-1e4, -1e4, -1e4], [nan, 0, 1]])
    expected = getattr(scipy.special, name)(x.astype(float), axis=-1)
    assert_allclose(getattr(ops, name)(x), expected, rtol=1e-6)


def test_logsumexp_of_infinities():
    assert ops.logsumexp([[-inf, -inf], [inf, 0]]).tolist() == [-inf, inf]


@pytest.mark.parametrize("n", [3, 70, 5000])
def test_argmax_takes_the_first_of_ties_and_of_nans(n):
    x = np.random.default_rng(0).integers(0, 3, (4, n)).astype(np.float32)
    x[1], x[2, [n // 2, n - 1]], x[3, 0] = -inf, nan, nan
    assert_array_equal(ops.argmax(x), x.argmax(-1))


def test_topk_breaks_ties_by_lower_index_and_ranks_nan_first():
    values, indices = ops.topk([1, nan, 3, 1, 3, nan, -inf], 6)
    assert indices.tolist() == [1, 5, 2, 4, 0, 3]
    assert_array_equal(values, [nan, nan, 3, 3, 1, 1])


def test_activations_at_the_ends_of_the_line():
    x = np.float32([-1e30, -100, 0, 100, 1e30, nan])
    assert_allclose(ops.sigmoid(x), [0, 0, 0.5, 1, 1, nan], atol=1e-37)
    for y in (ops.relu(x), ops.silu(x), ops.gelu(x), ops.gelu(x, "tanh")):
        assert_allclose(y, np.maximum(x, 0), atol=1e-37)


@pytest.mark.parametrize("label", [3, -1])
def test_cross_entropy_refuses_a_label_that_is_not_a_class(label):
    with pytest.raises(IndexError, match=f"label {label} "):
        ops.cross_entropy(np.zeros((2, 3)), [0, label])


def test_layer_norm_of_data_far_from_zero():
    x = np.float32(1e4 + np.arange(64))
    expected = (np.arange(64) - 31.5) / np.arange(64).std()
    assert_allclose(ops.layer_norm(x), expected, rtol=1e-5)
