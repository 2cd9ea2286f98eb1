"""Starting ranks as threads, and finding the ranks that something else started."""

import contextvars
import ctypes
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from .group import Group
from .operands import integer
from .threads import Hall, RunEnded, ThreadEngine

_Result = TypeVar("_Result")

_MAX_RANKS = 1024
_GRACE_SECONDS = 0.5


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
        try:
            results[rank] = main(group, *args)
        except RunEnded:
            pass
        except BaseException as error:
            error.add_note(f"Raised on rank {rank} of {size}.")
            hall.fail(error)
        finally:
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
            hall.changed.wait_for(lambda: hall.failure is not None or len(results) == size)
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
