"""Sums a gradient over the dimensions that its input was broadcast along."""

import math
from typing import Any

import numpy as np

from .arrays import NDArray

_FAN_IN = 16  # the rows that one pass adds up, which bounds its rounding error
_SMALL = 2048  # elements, below which the passes cost more than they save


def sum_to(array: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The result may be of a wider dtype."""
    padded = (1,) * (array.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != array.shape[axis])
    if not axes:
        return array.reshape(shape)
    leading = math.prod(padded[: axes[-1]]) == 1
    if leading and array.size > _SMALL and array.flags.c_contiguous:
        return _sum_rows(array.reshape(-1, math.prod(shape))).reshape(shape)
    # NumPy sums pairwise only along the axis that is contiguous.
    trailing = math.prod(padded[axes[0] :]) == 1 and array.flags.c_contiguous
    dtype = _single(array.dtype) if trailing else _double(array.dtype)
    total: NDArray = np.add.reduce(array, axes, dtype, keepdims=True)
    return total.reshape(shape)


def _sum_rows(rows: NDArray) -> NDArray:
    """A tree of sums, each of which runs over long stretches of memory however short a row is."""
    width, dtype = rows.shape[1], _single(rows.dtype)
    while len(rows) > _FAN_IN:
        whole = len(rows) - len(rows) % _FAN_IN
        folded = np.add.reduce(rows[:whole].reshape(_FAN_IN, -1, width), 0, dtype)
        if whole < len(rows):
            folded[0] += np.add.reduce(rows[whole:], 0, dtype)
        rows = folded
    total: NDArray = np.add.reduce(rows, 0, dtype)
    return total


def _single(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype.itemsize < 4 else dtype


def _double(dtype: np.dtype[Any]) -> type[Any]:
    return np.complex128 if dtype.kind == "c" else np.float64
