"""Starting ranks as threads, and finding the ranks that something else started."""

import atexit
import contextvars
import ctypes
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from .group import Group
from .operands import integer
from .threads import Hall, RunEnded, ThreadEngine

_Result = TypeVar("_Result")

_MAX_RANKS = 1024
_GRACE_SECONDS = 0.5
# What the launchers of MPICH, Open MPI and Slurm set.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("PMI_RANK", "PMI_ID", "PMIX_RANK")

_rank_of_run: contextvars.ContextVar[Group] = contextvars.ContextVar("rank_of_run")


def world() -> Group:
    """All ranks: those of the enclosing `run`, else those of `mpiexec`, else this one alone."""
    return _rank_of_run.get(None) or _world_of_process()


@functools.cache
def _world_of_process() -> Group:
    launched = next((int(os.environ[name]) for name in _SIZE_VARIABLES if name in os.environ), 0)
    if launched <= 1 and not any(name in os.environ for name in _RANK_VARIABLES):
        return Group(ThreadEngine(Hall(1), (0,), 0))
    try:
        from .mpi import Process
    except ImportError as error:
        raise ImportError(
            f"this process was started by an MPI launcher, but mpi4py does not load ({error}); "
            "install opforge[mpi]"
        ) from error
    process = Process()
    if process.comm.size == 1 < launched:
        raise RuntimeError(
            f"{launched} ranks were launched, but MPI sees this one alone: the launcher does not "
            "belong to the MPI library that mpi4py loads"
        )
    return Group(process.engine(tuple(range(process.comm.size))))


@atexit.register
def _report_early_failure() -> None:
    """MPICH's launcher heeds only a signal from a rank that has not joined yet.

    After a plain exit, the other ranks would wait in `MPI_Init` for ever.
    """
    joined = _world_of_process.cache_info().currsize
    if "PMI_RANK" in os.environ and hasattr(sys, "last_value") and not joined:
        sys.stdout.flush()
        os.kill(os.getpid(), signal.SIGTERM)


def run(main: Callable[..., _Result], ranks: int = 4, *args: Any) -> list[_Result]:
    """Call `main(group, *args)` on `ranks` threads, and return the results in the ranks' order.

    If a rank raises, the others are stopped and its exception is raised here.
    """
    size = integer("ranks", ranks)
    if not 1 <= size <= _MAX_RANKS:
        raise ValueError(f"ranks must be from 1 to {_MAX_RANKS}, not {size}")
    hall, members = Hall(size), tuple(range(size))
    results: dict[int, _Result] = {}

    def serve(rank: int) -> None:
        group = Group(ThreadEngine(hall, members, rank))
        _rank_of_run.set(group)
        try:
            results[rank] = main(group, *args)
            hall.channels[rank].close()
        except BaseException as error:  # `fail` keeps only the first, and so never a RunEnded
            error.add_note(f"Raised on rank {rank} of {size}.")
            hall.fail(error)
        with suppress(RunEnded):
            hall.leave(rank)

    threads = [
        threading.Thread(
            target=contextvars.copy_context().run,
            args=(serve, rank),
            name=f"opforge rank {rank}",
            daemon=True,
        )
        for rank in members
    ]
    try:
        for thread in threads:
            thread.start()
        with hall.changed:
            hall.changed.wait_for(lambda: hall.failure is not None or len(hall.ended) == size)
    except BaseException as error:  # Ctrl-C, or no more threads
        hall.fail(error)
    if hall.failure is not None:
        _stop(threads)
        raise hall.failure
    for thread in threads:
        thread.join()
    return [results[rank] for rank in members]


def _stop(threads: list[threading.Thread]) -> None:
    """Ranks in a collective unwind by themselves. The rest are interrupted, as by Ctrl-C."""
    for thread in _survivors(threads):
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident or 0), ctypes.py_object(RunEnded)
        )
    _survivors(threads)


def _survivors(threads: list[threading.Thread]) -> list[threading.Thread]:
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join(max(deadline - time.monotonic(), 0))
    return [thread for thread in threads if thread.is_alive()]
