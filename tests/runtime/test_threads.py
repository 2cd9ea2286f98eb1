"""Threads change neither results nor errors, and survive forks and concurrent callers."""

import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opforge
from opforge.cpus import cgroup_quotas

DEFINITIONS = """
- op: wave
  args: {x: "float32[...]"}
  output: {y: "float32[...]"}
  kernel: y = sin(x) * exp(x)

- op: total
  args: {x: "float32[..., n]"}
  output: {y: "float32[...]"}
  kernel: |
    s = float32(0)
    for i in prange(n):
        s += x[i]
    y = s

- op: moments
  args: {x: "float32[..., n]"}
  output: {sums: "float32[n]", squares: "float32[]"}
  kernel: |
    for i in range(n):
        sums[i] += x[i]
        squares += x[i] * x[i]

- op: grand_total
  args: {x: "float32[...]"}
  output: {y: "float32[]"}
  kernel: y += x

- op: bin_sums
  types: {T: [int8, int16, int32, int64, float64]}
  args: {bin: "int64[...]", weight: "T[...]", bins: int}
  output: {sums: "T[bins]"}
  kernel: sums[bin] += weight

- op: row_sums
  args: {x: "float32[m, n]"}
  output: {y: "float32[m]"}
  kernel: |
    for i in prange(m):
        row = zeros(n, float32)
        for j in range(n):
            row[j] = x[i, j]
        y[i] = sum(row[j] for j in range(n))

- op: collatz
  args: {start: "int64[...]"}
  output: {steps: "int64[...]"}
  kernel: |
    if start < 0:
        raise ValueError(f"start {start}")
    value = start
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1

- op: take
  args: {table: "float32[v]", ids: "int64[n]"}
  output: {y: "float32[n]"}
  kernel: |
    for i in prange(n):
        y[i] = table[ids[i]]
"""

WIDTHS = [1, 2, 3, 8]
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@pytest.fixture(autouse=True)
def _restore_threads():
    before = opforge.get_num_threads()
    yield
    opforge.set_num_threads(before)


@pytest.fixture(params=WIDTHS)
def _each_width(request):
    opforge.set_num_threads(request.param)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("wave", noise(300_001)),
        ("wave", noise(700, 900)[::2, ::3]),
        ("total", noise(2_000_003)),
        ("total", noise(3, 700_001)),
        ("total", noise(200_000, 7).T),
        ("moments", noise(30_011, 37)),
        ("moments", noise(37, 30_011).T),
        ("moments", noise(50, 60, 70, 5)[:, :59, :69]),
        ("grand_total", noise(2_000_003)),
        ("grand_total", noise(1500, 1500)[:, :1499]),
        ("row_sums", noise(300, 5000)),
    ],
    ids=lambda value: value if isinstance(value, str) else str(value.shape),
)
def test_any_thread_count_gives_the_same_bits(ops, name, x):
    results = set()
    for width in WIDTHS * 2:
        opforge.set_num_threads(width)
        result = getattr(ops, name)(x)
        parts = result if isinstance(result, tuple) else [result]
        results.add(b"".join(part.tobytes() for part in parts))
    assert len(results) == 1


@pytest.mark.usefixtures("_each_width")
def test_tasks_have_their_own_scratch(ops):
    x = np.rint(noise(300, 5000) * 10)
    assert_array_equal(ops.row_sums(x), x.sum(1))


@pytest.mark.parametrize("columns", [slice(None), slice(None, None, 2)])
def test_float32_sums_over_millions_of_rows_stay_accurate(ops, columns):
    x = np.full((3_000_000, 3), 0.1, np.float32)[:, columns]
    tenth = float(x[0, 0])
    sums, squares = ops.moments(x)
    assert_allclose(sums, len(x) * tenth, rtol=2e-6)
    assert_allclose(squares, x.size * tenth**2, rtol=2e-6)
    assert_allclose(ops.grand_total(x), x.size * tenth, rtol=2e-6)
    assert_allclose(ops.total(x.ravel()), x.size * tenth, rtol=2e-6)


@pytest.mark.parametrize("bins", [10, 2_000_000])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "float64"])
def test_accumulators_of_each_type_and_size(ops, dtype, bins):
    opforge.set_num_threads(3)
    rng = np.random.default_rng(0)
    chosen = rng.integers(0, bins, 400_000)
    weight = rng.integers(-99, 100, chosen.size).astype(dtype)
    expected = np.zeros(bins, dtype)
    np.add.at(expected, chosen, weight)
    assert_array_equal(ops.bin_sums(chosen, weight, bins), expected)


@pytest.mark.usefixtures("_each_width")
def test_the_lowest_failing_element_is_reported_and_the_next_call_works(ops):
    table = noise(10)
    good = np.arange(1_000_000) % 10
    for first in (0, 499_000, 750_000, 999_999):
        ids = good.copy()
        ids[first:] = 10 + np.arange(first, ids.size)
        with pytest.raises(IndexError, match=rf"\b{10 + first}\b"):
            ops.take(table, ids)
        with pytest.raises(IndexError, match=rf"\b{10 + first}\b"):
            ops.bin_sums(ids, ids, 10)
        assert_array_equal(ops.take(table, good), table[good])


def test_an_endless_element_after_a_failure_does_not_hold_up_the_error(run_python):
    code = """
        start = np.full(200_000, 27)
        start[50_000] = -5
        start[50_001:] = 0  # never reaches 1
        ops.collatz(start)
    """
    assert "start -5" in run_python(code, threads=4)


@pytest.mark.usefixtures("_each_width")
@pytest.mark.parametrize("count", [1, 2, 3, 50, 20_000])
def test_work_of_unknown_cost(ops, count):
    doublings = np.arange(count) % 60
    assert_array_equal(ops.collatz(2**doublings), doublings)


def test_concurrent_callers(ops):
    opforge.set_num_threads(3)
    inputs = [noise(500_000) * scale for scale in range(1, 5)]
    expected = [ops.total(x) for x in inputs]
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(ops.total, inputs * 50)) == expected * 50
    assert_allclose(expected, [math.fsum(x) for x in inputs], rtol=1e-4)


@linux_only
def test_workers_start_on_demand_and_again_after_a_fork(run_python):
    code = """
        def new_threads(x):
            before = len(os.listdir("/proc/self/task"))
            assert ops.grand_total(x) == x.size
            return len(os.listdir("/proc/self/task")) - before

        large = np.ones(8_000_000, np.float32)
        print(new_threads(large[:100]), new_threads(large), new_threads(large), flush=True)
        if os.fork() == 0:
            print(new_threads(large), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, threads=3).split() == ["0", "2", "0", "2"]


@linux_only
def test_workers_round_as_the_caller_does(run_python):
    code = """
        import ctypes, platform
        x = np.linspace(0, 1, 1_000_000, dtype=np.float32)
        nearest = ops.wave(x)
        upward = 0x800 if platform.machine() == "x86_64" else 0x400000
        ctypes.CDLL("libm.so.6").fesetround(upward)
        threaded = [ops.wave(x) for _ in range(10)]
        opforge.set_num_threads(1)
        alone = ops.wave(x)
        print((alone != nearest).any(), all((alone == y).all() for y in threaded))
    """
    assert run_python(code, threads=3).split() == ["True", "True"]


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, ValueError), (1025, ValueError), (2**70, ValueError), (2.0, TypeError), (True, TypeError)],
)
def test_a_bad_thread_count_is_refused(count, error):
    opforge.set_num_threads(np.int64(5))
    with pytest.raises(error, match="number of threads"):
        opforge.set_num_threads(count)
    assert opforge.get_num_threads() == 5


def test_the_environment_sets_the_thread_count(run_python):
    code = "print(opforge.get_num_threads())"
    assert run_python(code, threads=" 7 ") == "7\n"
    assert "OPFORGE_NUM_THREADS must be" in run_python(code, threads="many")


@linux_only
def test_the_default_follows_affinity(run_python):
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        result = run_python("print(opforge.get_num_threads())", threads="")
    finally:
        os.sched_setaffinity(0, before)
    assert result == "1\n"


@pytest.mark.parametrize(
    ("groups", "files", "quotas"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, [3]),
        ("0::/unmounted", {"cpu.max": "50000 100000"}, [1]),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, [4]),
        ("2:cpu:/\n1:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "9"}, []),
    ],
)
def test_cgroup_quotas(tmp_path, groups, files, quotas):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **tree}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_quotas(tmp_path)) == quotas
