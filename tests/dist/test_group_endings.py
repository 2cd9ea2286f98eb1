"""Whole programs, under `dist.run` and under `mpiexec`."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time

import pytest

from opforge import dist
from opforge.cpus import usable_cpus

PROGRAM = """
import os, sys, time
import opforge
from opforge import dist

def main(group):
    pids = group.allgather([os.getpid()])
    if group.rank == 0:
        print(*pids, flush=True)
    group.barrier()
{body}

{launch}
"""


@pytest.fixture(params=["threads", "mpi", "mpi-unshared"])
def start(request, mpiexec, tmp_path):
    started = []

    def start(body, ranks=2):
        threads = request.param == "threads"
        launch = f"dist.run(main, {ranks})" if threads else "main(dist.world())"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (script := tmp_path / "program.py").write_text(PROGRAM.format(body=body, launch=launch))
        process = subprocess.Popen(
            [*([] if threads else [mpiexec, "-n", str(ranks)]), sys.executable, script],
            env=os.environ | {"OPFORGE_SHARED_MEMORY": str(int(request.param == "mpi"))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        process.ranks = [int(pid) for pid in process.stdout.readline().split()]
        return process

    yield start
    for process in started:
        process.terminate()
        process.wait()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def errors_of_failed(process):
    errors = process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert process.ranks, errors
    deadline = time.monotonic() + 10
    while any(map(is_running, process.ranks)):
        assert time.monotonic() < deadline
    return errors


def test_a_rank_that_raises_ends_those_that_wait_or_sleep(start):
    body = """
        if group.rank == 0:
            raise KeyError("the cause")
        group.barrier() if group.rank == 1 else time.sleep(600)
    """
    errors = errors_of_failed(start(body, 3))
    assert 'raise KeyError("the cause")' in errors
    assert "Raised on rank 0 of 3" in errors
    assert errors.count("Traceback") == 1


def test_a_rank_that_returns_while_another_waits(start):
    errors = errors_of_failed(start("if group.rank: group.allreduce(1)"))
    assert "rank 0 has ended, but rank 1 waits for it" in errors


def test_a_rank_that_returns_while_another_waits_on_a_channel(start):
    errors = errors_of_failed(start("if group.rank: group.channel(0).recv('x')"))
    assert "ConnectionError: lost rank 0" in errors


def test_ranks_that_wait_in_different_groups(start):
    body = """
        row, column = group.split(group.rank // 2), group.split(group.rank % 2)
        (row if group.rank in (0, 3) else column).barrier()
    """
    assert "wait for each other in different groups" in errors_of_failed(start(body, 4))


def test_ctrl_c(start):
    process = start("group.barrier() if group.rank else time.sleep(600)")
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in errors_of_failed(process)


def test_a_slow_rank_and_an_unclosed_channel_are_no_faults(start):
    body = """
        pair = group.split(group.rank // 2)
        channel = pair.channel(1 - pair.rank) if pair.size == 2 else None
        if group.rank == 0:
            time.sleep(1.3)
            channel.send("x", bytes(10**7))
        pair.barrier()
        if group.rank == 1:
            time.sleep(0.2)
            assert len(channel.recv("x")) == 10**7
    """
    process = start(body, 3)
    assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 0


def test_run_stops_a_rank_that_is_computing():
    def main(group):
        while group.rank:
            pass
        raise KeyError("the cause")

    with pytest.raises(KeyError, match="the cause"):
        dist.run(main, 2)
    assert not [thread for thread in threading.enumerate() if "opforge rank" in thread.name]


@pytest.mark.parametrize(
    ("ranks", "kind"), [(0, ValueError), (10**6, ValueError), (2.0, TypeError)]
)
def test_run_refuses_a_bad_number_of_ranks(ranks, kind):
    with pytest.raises(kind, match="ranks must be"):
        dist.run(print, ranks)


def under_mpiexec(mpiexec, code, **variables):
    command = [mpiexec, "-n", "2", sys.executable, "-c", code]
    env = os.environ | {"OPFORGE_NUM_THREADS": ""} | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)


def test_world_raises_under_mpiexec_without_mpi4py(mpiexec):
    code = "import sys; sys.modules['mpi4py'] = None; from opforge import dist; dist.world()"
    done = under_mpiexec(mpiexec, code)
    assert done.returncode != 0
    assert "install opforge[mpi]" in done.stderr


def test_a_rank_that_raises_before_it_joins(mpiexec):
    code = "import os; from opforge import dist; 1 / int(os.environ['PMI_RANK']); dist.world()"
    done = under_mpiexec(mpiexec, code)
    assert done.returncode != 0
    assert "ZeroDivisionError" in done.stderr


@pytest.mark.parametrize(("setting", "threads"), [("", max(usable_cpus() // 2, 1)), ("3", 3)])
def test_ranks_divide_the_threads_unless_told(mpiexec, setting, threads):
    code = "import opforge.dist; opforge.dist.world(); print(opforge.get_num_threads(), end='')"
    done = under_mpiexec(mpiexec, code, OPFORGE_NUM_THREADS=setting)
    assert done.stdout == str(threads) * 2


def test_the_library_loads_nothing_of_dist():
    code = "import sys, opforge_ops; print([m for m in sys.modules if 'opforge.dist' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
