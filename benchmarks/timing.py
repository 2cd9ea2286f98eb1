"""All timing: of calls in this process, and of commands."""

import math
import subprocess
import time
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import numpy as np

from benchmarks.process import minor_faults, seconds_queued, wait_for_workers_to_sleep
from benchmarks.report import Seconds
from benchmarks.settings import BenchmarkError
from benchmarks.tensors import as_dense_array

Key = TypeVar("Key")

ROUNDS = 5
WARM_UP_SECONDS = 0.004
BATCH_SECONDS = 0.001
TURN_SECONDS = 0.008
SLOW_CALL_SECONDS = 0.03
DISTURBED_SHARE = 0.2


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: Sequence[object]
    keywords: Mapping[str, object] = field(default_factory=dict)
    # For a function that fills arrays: each call allocates ones like these, and passes them last.
    outputs: Sequence[np.ndarray] = ()
    updates: Sequence[object] = ()  # the arguments that it changes in place, which are its results

    def results(self) -> list[np.ndarray]:
        outputs = [np.zeros_like(output) for output in self.outputs]
        returned = self.function(*self.arguments, *outputs, **self.keywords)
        values = returned if isinstance(returned, tuple) else [returned]
        return outputs or [as_dense_array(value) for value in self.updates or values]

    def timer(self) -> timeit.Timer:
        """The loop is this call spelled out over local variables: no wrapper, no unpacking."""
        values: list[object] = []

        def local(value: object) -> str:
            values.append(value)
            return f"v{len(values) - 1}"

        arguments = [
            *map(local, self.arguments),
            *(f"{local(np.empty)}({local(out.shape)}, {local(out.dtype)})" for out in self.outputs),
            *(f"{name}={local(value)}" for name, value in self.keywords.items()),
        ]
        statement = f"{local(self.function)}({', '.join(arguments)})"
        setup = "".join(f"v{index}, " for index in range(len(values))) + "= values"
        return timeit.Timer(statement, setup, globals={"values": values})


@dataclass(frozen=True, order=True)
class Timing:
    seconds: Seconds
    faults: float  # minor page faults in a call
    disturbed: bool  # its threads spent much of the time waiting for a CPU


def time_calls(calls: Mapping[Key, Call], rounds: int = ROUNDS) -> dict[Key, Timing]:
    """The calls take turns. Each keeps its best turn, since interference only ever adds time."""
    timers = {key: call.timer() for key, call in calls.items()}
    turns: dict[Key, list[Timing]] = {key: [] for key in calls}
    for number in range(rounds):
        for key, timer in timers.items():
            # Slow calls average out their own noise, and would take up most of the run.
            if number < 2 or min(turns[key]).seconds < SLOW_CALL_SECONDS:
                turns[key].append(_take_turn(timer))
    return {key: min(timings) for key, timings in turns.items()}


def _take_turn(timer: timeit.Timer) -> Timing:
    """The median of several batches, with the CPUs to itself and its own workers awake."""
    wait_for_workers_to_sleep()
    repeats = math.ceil(BATCH_SECONDS / min(_batches(timer, 1, WARM_UP_SECONDS)))
    queued_before, faults_before = seconds_queued(), minor_faults()
    batches = _batches(timer, repeats, TURN_SECONDS)
    faults = (minor_faults() - faults_before) / (repeats * len(batches))
    disturbed = seconds_queued() - queued_before > DISTURBED_SHARE * sum(batches)
    return Timing(Seconds(median(batches) / repeats), faults, disturbed)


def _batches(timer: timeit.Timer, repeats: int, seconds: float) -> list[float]:
    deadline = time.perf_counter() + seconds
    batches = [timer.timeit(repeats)]
    while time.perf_counter() < deadline:
        batches.append(timer.timeit(repeats))
    return batches


def time_commands(folder: Path, *commands: Sequence[str]) -> Seconds:
    """The wall time of the commands, run one after another in `folder`."""
    start = time.perf_counter()
    for command in commands:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise BenchmarkError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
    return Seconds(time.perf_counter() - start)
