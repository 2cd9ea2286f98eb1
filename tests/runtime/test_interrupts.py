"""Ctrl-C stops a call that would never end, and other signal handlers run during one."""

import signal

import pytest

DEFINITIONS = """
- op: collatz
  args: {start: "int64[...]"}
  output: {steps: "int64[...]"}
  kernel: |
    value = start
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1

- op: total
  args: {x: "float64[...]"}
  output: {y: "float64[]"}
  kernel: y += x

- op: sines
  args: {n: int}
  output: {y: "float64[]"}
  kernel: |
    s = 0.0
    for i in prange(n):
        s += sin(i)
    y = s

- op: echo_when
  args: {flag: "int64[n]", x: "int64[m]"}
  output: {y: "int64[m]"}
  kernel: |
    held = zeros(m, int64)
    for i in range(m):
        held[i] = x[i]
    turn = 0
    while flag[turn % n] == 0:
        turn += 1
    for i in range(m):
        y[i] = held[i]
"""


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


@pytest.mark.parametrize(
    ("op", "argument", "threads"),
    [
        ("collatz", "0", 1),
        ("collatz", "np.zeros(100_000, int)", 3),
        ("collatz", "np.r_[np.full(100_000, 27), np.zeros(100_000, int)]", 2),
        ("collatz", "np.r_[np.full(100_001, 27), 0, np.full(99_998, 27)]", 2),  # a worker's alone
        ("total", "np.broadcast_to(1.0, 10**14)", 1),
        ("total", "np.broadcast_to(1.0, 10**14)", 3),
        ("sines", "10**14", 1),
        ("sines", "10**14", 3),
    ],
)
def test_ctrl_c_stops_a_call_and_the_next_one_works(start_python, op, argument, threads):
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, lambda *_: print("running"))
        argument = {argument}
        ops.collatz(1), ops.total(1.0), ops.sines(1)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            ops.{op}(argument)
        except KeyboardInterrupt:
            print(ops.collatz(np.full(100_000, 2**5)).sum())
    """
    process = start_python(code, threads)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate()[0] == f"{100_000 * 5}\n"


def test_a_handler_may_call_the_op_that_it_interrupted(run_python):
    code = """
        flag, x = np.zeros(3, int), np.arange(5000)
        ops.echo_when([1], x)

        def handler(*_):
            print((ops.echo_when([1], -x) == -x).all())
            flag[:] = 1

        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        print((ops.echo_when(flag, x) == x).all())
    """
    assert run_python(code, 2).split() == ["True", "True"]
