"""Outputs are ordinary arrays, and a call takes little memory beyond them."""

import ctypes
import sys
import tracemalloc

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name
from numpy.testing import assert_array_equal

from opforge import memory

DEFINITIONS = """
- op: add
  args: {x: "float32[...]", y: "float32[...]"}
  output: {z: "float32[...]"}
  kernel: z = x + y

- op: dot
  args: {x: "float32[..., n]", y: "float32[..., n]"}
  output: {z: "float32[...]"}
  kernel: z = sum(x[i] * y[i] for i in range(n))

- op: count_up
  args: {n: int}
  output: {last: "int64[]"}
  kernel: |
    numbers = zeros(n, int64)
    for i in range(1, n):
        numbers[i] = numbers[i - 1] + 1
    last = numbers[n - 1]

- op: blank
  args: {n: int}
  output: {y: "uint8[n]"}
  kernel: pass
"""

MIB = 1 << 20


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@pytest.fixture(autouse=True)
def _empty_cache():
    memory.release_cache()


def resident_growth(run_python, setup, call):
    """In a new process, the MiB that `call` adds at its peak, and those that it keeps."""
    code = f"""
        import re, pathlib

        def status(field):
            text = pathlib.Path("/proc/self/status").read_text()
            return int(re.search(field + r":\\s*(\\d+)", text)[1]) / 1024

        ops.add(np.float32(1), 1), ops.dot(*np.ones((2, 1), "f")), ops.count_up(1)
        {setup}
        before = status("VmRSS")
        {call}
        print(status("VmHWM") - before, status("VmRSS") - before)
    """
    return tuple(map(float, run_python(code, threads=2).split()))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("call", "needed"),
    [
        ("ops.add(x, x)", 64),
        ("ops.add(x, x, out=x)", 0),
        ("ops.count_up(8 << 20)", 64),
        ("ops.add(x[:, :1], x[0], out=y)", 0),
        ("ops.add(x.T, x, out=y)", 0),
        ("ops.add(x[::-1, ::-1], np.float32(1), out=y)", 0),
        ("ops.dot(x, y, axis=0)", 0),
        ("ops.dot(x[:64, None, ::2], y[:256, ::2])", 0),
    ],
)
def test_a_call_takes_only_its_outputs_and_scratch(run_python, call, needed):
    peak, _ = resident_growth(run_python, "x, y = np.ones((2, 4096, 4096), np.float32)", call)
    assert needed - 2 < peak < needed + 8


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_large_scratch_is_given_back(run_python):
    peak, kept = resident_growth(run_python, "", "ops.count_up(40 << 20)")
    assert peak > 300
    assert kept < 8


@pytest.mark.parametrize("size", [256, 20_000, 1_000_000])
def test_outputs_are_aligned_and_own_their_data(ops, size):
    x = np.arange(size, dtype=np.float32)
    z = ops.add(x, x)
    assert type(z) is np.ndarray
    assert z.ctypes.data % 64 == 0
    assert z.flags == (x + x).flags
    assert z.base is None


@pytest.mark.parametrize("size", [0, 10, 19_000, 20_001, 3_000_000])
def test_outputs_can_be_resized(ops, size):
    x = np.arange(20_000, dtype=np.float32)
    z, expected = ops.add(x, x), x + x
    z.resize(size, refcheck=False)
    expected.resize(size, refcheck=False)
    assert_array_equal(z, expected)


def test_tracemalloc_sees_outputs(ops):
    ops.blank(1)
    tracemalloc.start()
    try:
        y = ops.blank(5 * MIB)
        held, _ = tracemalloc.get_traced_memory()
        del y
        left, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held - left == pytest.approx(5 * MIB, abs=4096)


def test_a_freed_block_is_reused_and_zeroed_again(ops):
    y = ops.blank(40 * MIB)
    y[:] = 7
    address = y.ctypes.data
    del y
    assert memory.cached_bytes() == 40 * MIB
    y = ops.blank(40 * MIB)
    assert (y.ctypes.data, memory.cached_bytes()) == (address, 0)
    assert not y.any()


@pytest.mark.parametrize(("size", "kept"), [(MIB, 8), (100 * MIB, 2), (257 * MIB, 0)])
def test_the_cache_is_capped(ops, size, kept):
    outputs = [ops.blank(size) for _ in range(kept + 1)]
    outputs.clear()
    assert memory.cached_bytes() == kept * size
    memory.release_cache()
    assert memory.cached_bytes() == 0


def test_a_handler_that_the_user_installed_is_used(ops):
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    new_capsule = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
    )(("PyCapsule_New", ctypes.pythonapi))
    api = ctypes.cast(
        pointer_in(np._core._multiarray_umath._ARRAY_API, None), ctypes.POINTER(ctypes.c_void_p)
    )
    set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(api[304])
    default = ctypes.PYFUNCTYPE(ctypes.py_object)(api[305])()
    name = b"mem_handler"
    # NumPy's own functions, under another name.
    handler = ctypes.create_string_buffer(ctypes.string_at(pointer_in(default, name), 168))
    handler.value = b"custom"

    assert get_handler_name(ops.blank(MIB)) == "opforge"
    set_handler(new_capsule(ctypes.addressof(handler), name, None))
    try:
        assert get_handler_name(ops.blank(MIB)) == "custom"
    finally:
        set_handler(default)


def test_running_out_of_memory_is_an_error(ops):
    huge = np.broadcast_to(np.float32(1), 2**47)
    for call in (
        lambda: ops.blank(2**48),
        lambda: ops.count_up(2**46),
        lambda: ops.dot(huge, huge),
    ):
        with pytest.raises(MemoryError):
            call()
    assert ops.count_up(5) == 4
