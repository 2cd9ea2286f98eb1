"""How the time of `opforge generate` grows with the number of ops."""

import random
import sys
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

from benchmarks.report import Ratio, Row, Seconds, Table, with_progress
from benchmarks.settings import Settings
from benchmarks.timing import time_commands

FEW, MANY = 100, 1000
ROUNDS = {1: 3, FEW: 3, MANY: 1}  # short runs are the noisy ones
LEGEND = (
    "Wall time of the command on one file of ops that all differ, into an empty folder and with "
    "an empty cache. The run on one op stands for start-up."
)

ENTRY = """
- op: op_{number}
  types:
    T: floating
  args:
    x: {x}
  output:
    out: {out}
  kernel: |
{body}
"""
# The type of x, the type of out, and a body. The holes are filled anew for each op.
BODIES = (
    ("T[...]", "T[...]", "out = {f}(x) * {a} + {g}(x - {b})"),
    ("T[...]", "T[...]", "if x > {a}:\n  out = {f}(x)\nelse:\n  out = {g}(x * {b})"),
    ("T[..., n]", "T[...]", "out = sum({f}(x[i] * {a}) for i in range(n)) / {b}"),
    (
        "T[..., n]",
        "T[..., n]",
        "top = max(x[i] for i in range(n))\n"
        "for i in range(n):\n  out[i] = {f}(x[i] - top * {a}) + {b}",
    ),
    (
        "T[m, n]",
        "T[m, n]",
        "for i in prange(m):\n  for j in range(1, n):\n"
        "    out[i, j] = {f}(x[i, j] * {a}) - {g}(x[i, j - 1] + {b})",
    ),
)
FUNCTIONS = ("exp", "log1p", "sin", "cos", "tanh", "erf", "sqrt", "abs")


def run(settings: Settings) -> Iterator[Table]:
    seconds = {
        count: min(_time_generate(count) for _ in range(ROUNDS[count]))
        for count in with_progress(list(ROUNDS), "Generating")
    }
    rows: list[Row] = [
        {"Ops": count, "Time": time, "For each op": Seconds(time / count)}
        for count, time in seconds.items()
    ]
    summary: dict[str, object] = {
        f"{MANY:,} ops over {FEW}": Ratio(seconds[MANY] / seconds[FEW]),
        "Without start-up": Ratio((seconds[MANY] - seconds[1]) / (seconds[FEW] - seconds[1])),
    }
    yield Table("Generating", LEGEND, rows, summary)


def _time_generate(count: int) -> Seconds:
    rng = random.Random(0)
    text = "".join(
        ENTRY.format(number=number, x=x, out=out, body=indent(_filled(body, rng), "    "))
        for number, (x, out, body) in enumerate(islice(cycle(BODIES), count))
    )
    with TemporaryDirectory() as folder:
        Path(folder, "ops.yaml").write_text(text, encoding="utf-8")
        command = [sys.executable, "-m", "opforge_gen", "generate", "ops.yaml"]
        return time_commands(Path(folder), ["env", "OPFORGE_CACHE_DIR=cache", *command])


def _filled(body: str, rng: random.Random) -> str:
    f, g = rng.sample(FUNCTIONS, 2)
    return body.format(f=f, g=g, a=rng.uniform(1, 2), b=rng.uniform(1, 2))
