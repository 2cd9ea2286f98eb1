"""Runs jobs in forked processes, so that a crash or a hang ends only its own."""

import multiprocessing
import os
import signal
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

# A job may call its argument with a note of progress. Each call restarts its clock.
Job = Callable[[Callable[[Any], None]], Any]


@dataclass(frozen=True)
class Death:
    cause: str  # completes "the op ..."
    note: Any  # the last one
    hung: bool = False


@dataclass
class _Worker:
    position: int
    process: BaseProcess
    heard: float = field(default_factory=time.monotonic)
    note: Any = None


def run_apart(jobs: Sequence[Job], width: int, timeout: float) -> Iterator[tuple[int, Any]]:
    """Yields the position of each job as it ends, with its result or a Death."""
    context = multiprocessing.get_context("fork")
    waiting = deque(enumerate(jobs))
    running: dict[Connection, _Worker] = {}

    def end(receiver: Connection) -> _Worker:
        worker = running.pop(receiver)
        worker.process.kill()
        worker.process.join()
        receiver.close()
        return worker

    try:
        while waiting or running:
            while waiting and len(running) < width:
                position, job = waiting.popleft()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(job, [receiver, *running], sender))
                process.start()
                sender.close()
                running[receiver] = _Worker(position, process)
            wait(
                list(running),
                min(each.heard for each in running.values()) + timeout - time.monotonic(),
            )
            for receiver, worker in list(running.items()):
                if not receiver.poll():
                    if time.monotonic() - worker.heard >= timeout:
                        cause = f"did not finish within {timeout:g} s"
                        yield end(receiver).position, Death(cause, worker.note, hung=True)
                    continue
                try:
                    is_result, value = receiver.recv()
                except (EOFError, OSError):
                    worker.process.join(timeout)
                    yield end(receiver).position, Death(_cause(worker.process), worker.note)
                    continue
                worker.heard = time.monotonic()
                if is_result:
                    yield end(receiver).position, value
                else:
                    worker.note = value
    finally:
        for receiver in list(running):
            end(receiver)


def _serve(job: Job, inherited: list[Connection], sender: Connection) -> None:
    for receiver in inherited:
        receiver.close()  # or a worker would never learn that its parent is gone
    try:
        sender.send((True, job(lambda note: sender.send((False, note)))))
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(1)
    except Exception:
        sender.send((True, Death(f"could not be checked:\n{traceback.format_exc()}", None)))


def _cause(process: BaseProcess) -> str:
    status = process.exitcode or 0
    if status < 0:
        return f"crashed with {signal.Signals(-status).name}"
    return f"ended its process with status {status}"
