import gc
import signal
import threading
import traceback
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import opforge


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(Path(__file__).with_name("cython_bodies.yaml").read_text())


LAYOUTS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "reversed": lambda x: np.flip(x),
    "gaps": lambda x: x[..., 1:, :-1],
    "broadcast": lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "no batch": lambda x: x[0, 0],
    "empty batch": lambda x: x[:, :0],
    "empty core": lambda x: x[..., :0],
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_libm_is_called_for_each_element(ops, dtype):
    x = np.linspace(0.5, 5, 1200).reshape(2, 600).astype(dtype)
    for given in (x, x.T, x[:, ::-2], x[0, 0]):
        y = ops.gamma(given)
        assert y.dtype == dtype
        expected = scipy.special.gamma(given.astype(float))
        np.testing.assert_allclose(y.astype(float), expected, 8 * float(ml_dtypes.finfo(dtype).eps))


def test_an_output_may_be_its_input(ops):
    x = np.arange(1.0, 6.0)
    ops.gamma(x[::-1], out=x)
    np.testing.assert_allclose(x, [24, 6, 2, 1, 1])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.complex128, np.int32])
def test_views_are_contiguous_and_outputs_start_at_zero(ops, dtype, layout):
    a = layout(np.arange(120).reshape(2, 3, 4, 5).astype(dtype))
    b = (np.arange(a.shape[-1]) * np.ones(a.shape[-2:])).astype(dtype)
    expected = (a * b).sum((-2, -1)), (a * b).sum(), a.sum(-1)
    dirty = tuple(np.full_like(each, 9, order="F") for each in ops.flat_dot(a, b))
    for found in (ops.flat_dot(a, b), ops.flat_dot(a, b, out=dirty)):
        for each, wanted in zip(found, expected, strict=True):
            np.testing.assert_array_equal(each, wanted)


def raised(op, *arguments):
    with pytest.raises(LookupError) as caught:
        op(*arguments)
    return caught.value.args


def test_attributes_and_optional_arguments_have_their_python_meaning(ops):
    text = "a\n  return b"
    assert raised(ops.show) == (True, None, None, 0.5, "mean", True, -4, text)
    given = ([1.0, 2.0], 1.5, 3, 2.0, "sum", False, 9)
    assert raised(ops.show, *given) == (*given[:-1], 4, text)


@pytest.mark.parametrize("order", "CF")
def test_a_failure_keeps_the_updates_before_it(ops, order):
    x, calls = np.array([[1.0, 2], [-3, 4], [5, 6]], order=order), np.array(10)
    with pytest.raises(ValueError, match=r"-3\.0 is negative"):
        ops.bump(x, calls)
    assert (x.tolist(), calls) == ([[2, 3], [-3, 4], [5, 6]], 11)
    ops.bump(x[::2])
    assert x.tolist() == [[3, 4], [-3, 4], [6, 7]]


def test_a_traceback_leads_to_the_generated_line(ops):
    with pytest.raises(ValueError, match="negative") as caught:
        ops.bump(np.array([-1.0]))
    frame = traceback.extract_tb(caught.tb)[-1]
    lines = (Path(ops.__file__).parent / frame.filename).read_text().splitlines()
    assert "is negative" in lines[frame.lineno - 1]


def test_elements_run_in_order_on_the_calling_thread(ops):
    x = np.arange(60_000).reshape(20, 1, 10, 300).T
    ops.visit(x)
    assert raised(ops.visit, -1) == ([(each, threading.get_ident()) for each in x.flat],)


def test_a_signal_stops_a_long_batch(ops):
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            ops.visit(np.broadcast_to(0, 1 << 24))
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert len(raised(ops.visit, -1)[0]) < 1 << 24


def test_a_dynamic_size_is_assigned_and_checked(ops):
    x = np.array([False, True, True, False])
    places, marks = ops.nonzero(x)
    assert (places.tolist(), marks.view(np.uint8).tolist()) == ([1, 2], [1, 1])
    for extra in (3, -3):
        with pytest.raises(ValueError, match=f"nonzero: the body set k to {2 + extra}, .* of 4"):
            ops.nonzero(x, extra)


@pytest.mark.parametrize("make", [np.array, np.asfortranarray, np.float32, np.ndarray.tolist])
def test_views_that_outlive_the_call_keep_their_memory(ops, make):
    x, y = raised(ops.escape, make(np.arange(40_000.0).reshape(2, -1)))
    gc.collect()
    ops.escape(np.zeros((2, 20_000)))  # would reuse the freed blocks
    np.testing.assert_array_equal([x, y], [np.arange(20_000, 40_000)] * 2)
    assert not x.flags.writeable


def test_kernel_and_cython_overloads_share_an_op(ops):
    assert ops.total(np.array([-3, 5, 8])) == -2 + 2 + 4
    assert ops.total(np.array([2j, 1])) == 2j
    for dtype in (np.float32, np.float64):
        sparse = opforge.SelectedRows([2, 0, 2], np.arange(6, dtype=dtype).reshape(3, 2), 4)
        np.testing.assert_array_equal(ops.total(sparse), sparse.to_dense().sum(1), strict=True)
    sparse.value[1] = np.nan
    with pytest.raises(ValueError, match=r"^x\.rows has NaN at 0 of 4"):
        ops.total(sparse)
