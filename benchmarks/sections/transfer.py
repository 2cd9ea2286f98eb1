"""Round trips of a value between two processes on loopback."""

import multiprocessing
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

import opforge
from benchmarks.report import Ratio, Row, Table, with_progress
from benchmarks.sections.transfer_ends import WAYS, Trip
from benchmarks.settings import BenchmarkError, Settings
from benchmarks.timing import Call, time_calls

ROUNDS = 15
START_SECONDS = 60
LEGEND = (
    "The other process decodes the value and sends it back. `socket` is the limit: bare bytes of a "
    "known size, read into a new array. pyzmq sends an array's dtype and shape and then a "
    "zero-copy frame, and other values as pickles with out-of-band frames. gRPC makes a unary call "
    "with pickle. `TLS` is opforge with `tls=True`. Each ratio is that side's time over ours."
)


def values() -> dict[str, Any]:
    rng = np.random.default_rng(0)

    def floats(*shape: int) -> np.ndarray:
        return rng.random(shape, np.float32)

    return {
        "1 KiB": floats(1 << 8),
        "1 MiB": floats(1 << 18),
        "64 MiB": floats(1 << 24),
        "4,096 sparse rows of 64": opforge.SelectedRows(
            rng.integers(0, 10**6, 4096), floats(4096, 64), 10**6
        ),
        "dict of 1,000 arrays of 64": {f"layer{index}": floats(64) for index in range(1000)},
    }


def run(settings: Settings) -> Iterator[Table]:
    title = "Round trips between two processes"
    cases = with_progress(list(values().items()), title)
    yield Table(title, LEGEND, [{"Case": name, **_measure(value)} for name, value in cases])


def _measure(value: Any) -> Row:
    ways = [way for way in WAYS if way != "socket" or isinstance(value, np.ndarray)]
    with ExitStack() as stack:
        trips = {way: _start(way, value, stack) for way in ways}
        timings = time_calls({way: Call(trip, []) for way, trip in trips.items()}, ROUNDS)
    seconds = {way: timing.seconds for way, timing in timings.items()}
    peers = [way for way in ways if way not in ("opforge", "TLS")]
    return {
        **seconds,
        **{f"{way} ratio": Ratio(seconds[way] / seconds["opforge"]) for way in peers},
    }


def _start(way: str, value: Any, stack: ExitStack) -> Trip:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    server = context.Process(target=WAYS[way].serve, args=(theirs.send, value))
    server.start()
    stack.callback(server.join)
    stack.callback(server.kill)
    if not ours.poll(START_SECONDS):
        raise BenchmarkError(f"the server for {way} did not start")
    trip = WAYS[way].client(ours.recv(), value, stack)
    if opforge.dumps(trip()) != opforge.dumps(value):
        raise BenchmarkError(f"{way} returned a different value")
    return trip
