"""Runs jobs in forked processes, which inherit a Cython that is already loaded."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from opforge_gen.build import BuildError

Job = TypeVar("Job")
Result = TypeVar("Result")


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_forked(
    work: Callable[[Job], Result], jobs: Sequence[Job], width: int
) -> Generator[tuple[Job, Result], None, None]:
    """Yield each job with its result as it finishes.

    A process does one job and exits. The idle workers of a pool would outlive a killed build.
    """
    context = multiprocessing.get_context("fork")
    waiting = deque(jobs)
    running: dict[Connection, tuple[Job, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < width:
                job = waiting.popleft()
                receiver, sender = context.Pipe(duplex=False)
                worker = context.Process(
                    target=_serve, args=(work, job, [receiver, *running], sender)
                )
                worker.start()
                sender.close()
                running[receiver] = job, worker
            ready = wait(list(running))
            for receiver in [receiver for receiver in running if receiver in ready]:
                job, finished = running.pop(receiver)
                yield job, _collect(receiver, finished)
    finally:
        for receiver, (_, unfinished) in running.items():
            unfinished.terminate()
            unfinished.join()
            receiver.close()


def _serve(
    work: Callable[[Job], object], job: Job, inherited: list[Connection], sender: Connection
) -> None:
    for receiver in inherited:
        receiver.close()  # or a long report to a killed parent would block for ever
    # As an exception, termination also ends the compiler that this process is waiting for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            result = work(job)
        except (BuildError, OSError) as error:
            sender.send(error)
        else:
            sender.send(result)
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(1)


def _collect(receiver: Connection, worker: BaseProcess) -> Any:
    try:
        with receiver:
            result = receiver.recv()
    except EOFError:
        worker.join()
        raise BuildError(f"a build process died with status {worker.exitcode}") from None
    worker.join()
    if isinstance(result, Exception):
        raise result
    return result
