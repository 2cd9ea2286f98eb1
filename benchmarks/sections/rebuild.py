"""From an edit of one op to its first result, beside the same with `cythonize -i`."""

import re
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.report import Ratio, Row, Seconds, Table, summarise, with_progress
from benchmarks.settings import BenchmarkError, Settings
from benchmarks.timing import time_commands

ROUNDS = 3
LEGEND = (
    "Wall time to build, import and call after an edit that no cache has seen; the median of "
    f"{ROUNDS}. opforge builds a copy of the whole library, and `cythonize -i` one fused-type "
    "memoryview function. The ratio is its time over ours."
)
BENCHMARKS = Path(__file__).parents[1]
OPFORGE_BUILD = (sys.executable, "-m", "opforge_gen", "build", "--package", "edited", "--out", ".")
CYTHONIZE = (sys.executable, "-m", "Cython.Build.Cythonize", "-i", "by_hand.pyx")


@dataclass(frozen=True)
class Edit:
    """Scales the last term of `expression`, which stands once in `file`, by a new number."""

    file: str
    expression: str
    build: Sequence[str]
    module: str
    call: str


PEER = Edit("by_hand.pyx", "total / n + eps", CYTHONIZE, "by_hand", "rms_norm(x, x[0], 1e-6, x)")
EDITS = {
    "add": Edit("opdefs/elementwise.yaml", "out = x + y", OPFORGE_BUILD, "edited", "add(x, x)"),
    "rms_norm": Edit(
        "opdefs/network.yaml", "mean_square + eps", OPFORGE_BUILD, "edited", "rms_norm(x, x[0])"
    ),
}


def run(settings: Settings) -> Iterator[Table]:
    edits = {op: edit for op, edit in EDITS.items() if settings.selects(op)}
    if not edits:
        return
    times: dict[Edit, list[float]] = {edit: [] for edit in (*edits.values(), PEER)}
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copytree(BENCHMARKS.parent / "opdefs", folder / "opdefs")
        shutil.copy(BENCHMARKS / PEER.file, folder)
        time_commands(folder, OPFORGE_BUILD)
        for edit in with_progress([*times] * ROUNDS, "Rebuilding"):
            times[edit].append(_time_edit(edit, folder))
    seconds = {edit: Seconds(median(samples)) for edit, samples in times.items()}
    ratios = {op: Ratio(seconds[PEER] / seconds[edit]) for op, edit in edits.items()}
    rows: list[Row] = [
        {"Edited op": op, "Ratio": ratios[op], "opforge": seconds[edit], "cythonize": seconds[PEER]}
        for op, edit in edits.items()
    ]
    yield Table("Rebuilding", LEGEND, rows, summarise(ratios))


def _time_edit(edit: Edit, folder: Path) -> Seconds:
    path = folder / edit.file
    text = path.read_text(encoding="utf-8")
    if text.count(edit.expression) != 1:
        raise BenchmarkError(
            f"{edit.file} does not have `{edit.expression}` once: update {__file__}"
        )
    # A new number replaces the last one, so the body does not grow from round to round.
    # A factor keeps the op's `linear` rule true, which the build checks.
    edited = f"{edit.expression} * {secrets.randbelow(2**31)}"
    text = re.sub(rf"{re.escape(edit.expression)}( \* \d+)?", edited, text)
    path.write_text(text, encoding="utf-8")
    script = f"import numpy, {edit.module}; x = numpy.ones((2, 8)); {edit.module}.{edit.call}"
    before = _extensions(folder)
    seconds = time_commands(folder, edit.build, [sys.executable, "-c", script])
    if (built := len(_extensions(folder) - before)) != 1:
        raise BenchmarkError(f"an edit to {edit.file} rebuilt {built} extensions instead of one")
    return seconds


def _extensions(folder: Path) -> set[tuple[str, bytes]]:
    # cythonize may leave a second copy under build/.
    return {(path.name, path.read_bytes()) for path in folder.rglob("*.so")}
