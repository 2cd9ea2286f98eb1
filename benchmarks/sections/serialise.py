"""Values to bytes and to files, and back."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

import opforge
from benchmarks.report import Ratio, Row, Table, with_progress
from benchmarks.sections.transfer import values
from benchmarks.settings import CACHE, Settings
from benchmarks.timing import Call, time_calls

LEGEND = (
    "pickle is protocol 5, in band. safetensors gets a ready dict of arrays. A peer's `save` is "
    "followed by an fsync of the file, but is not atomic; only opforge writes and verifies a "
    "checksum. Files are read from the page cache. Each ratio is that side's time over ours."
)


def run(settings: Settings) -> Iterator[Table]:
    title = "Serialising"
    rows: list[Row] = []
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:  # /tmp may be memory, with a free fsync
        for name, value in with_progress(list(values().items()), title):
            sides = _sides(value, Path(folder))
            for step in sides["opforge"]:
                timings = time_calls({side: calls[step] for side, calls in sides.items()})
                seconds = {side: timing.seconds for side, timing in timings.items()}
                ratios = {
                    f"{side} ratio": Ratio(seconds[side] / seconds["opforge"])
                    for side in sides
                    if side != "opforge"
                }
                rows.append({"Case": name, "Step": step, **seconds, **ratios})
    yield Table(title, LEGEND, rows)


def _sides(value: Any, folder: Path) -> dict[str, dict[str, Call]]:
    tensors = safetensors.numpy
    sides: dict[str, tuple[Any, ...]] = {
        "opforge": (value, opforge.dumps, opforge.loads, opforge.save, opforge.load),
        "pickle": (value, partial(pickle.dumps, protocol=5), pickle.loads, _pickle, _unpickle),
        "safetensors": (_named(value), tensors.save, tensors.load, _save_named, tensors.load_file),
    }
    return {side: _steps(folder / side, *parts) for side, parts in sides.items()}


def _steps(path: Path, value: Any, *functions: Callable[..., Any]) -> dict[str, Call]:
    dumps, loads, save, load = functions
    save(path, value)
    return {
        "dumps": Call(dumps, [value]),
        "loads": Call(loads, [dumps(value)]),
        "save": Call(save, [path, value]),
        "load": Call(load, [path]),
    }


def _named(value: Any) -> dict[str, np.ndarray]:
    if isinstance(value, opforge.SelectedRows):
        return {"rows": value.rows, "value": value.value, "height": np.array(value.height)}
    return value if isinstance(value, dict) else {"value": value}


def _pickle(path: Path, value: Any) -> None:
    with path.open("wb") as file:
        pickle.dump(value, file, protocol=5)
        file.flush()
        os.fsync(file.fileno())


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _save_named(path: Path, arrays: dict[str, np.ndarray]) -> None:
    safetensors.numpy.save_file(arrays, path)
    with path.open("rb") as file:
        os.fsync(file.fileno())
