"""Arrays as a kernel sees them: strict about indices, and widening what is read."""

from typing import Any

import numpy as np

from opforge.arrays import NDArray
from opforge.dtypes import dtype_named, name_of
from opforge_gen.check.python.numbers import Dtype, dtype_of
from opforge_gen.check.snippets import OutOfFuel

_MOST_SCRATCH = 2**24


class Array:
    def __init__(self, data: NDArray) -> None:
        self.data = data
        self.shape = data.shape
        self.dtype = dtype_of(name_of(data.dtype))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> Any:
        found = self.data[self._checked(index)]
        return Array(found) if isinstance(found, np.ndarray) else self.dtype.computed(found)

    def __setitem__(self, index: Any, value: Any) -> None:
        value = self.dtype(value)
        self.data[self._checked(index)] = value

    def _checked(self, index: Any) -> Any:
        for position, size in zip(
            index if type(index) is tuple else (index,), self.shape, strict=False
        ):
            if not 0 <= position < size:
                raise IndexError(f"index {min(int(position), 2**63 - 1)} is out of range")
        return index


def zeros(shape: Any, dtype: Dtype | None = None) -> Array:
    sizes = [int(size) for size in (shape if isinstance(shape, tuple) else (shape,))]
    if min(sizes) < 0:
        raise ValueError
    if np.prod(sizes, dtype=float) > _MOST_SCRATCH:
        raise OutOfFuel
    return Array(np.zeros(sizes, dtype_named(dtype.name if dtype else "float64")))


def argsort(vector: Array) -> Array:
    computed: NDArray = vector.data.astype(vector.dtype.computed)
    return Array(np.argsort(computed, kind="stable").astype(np.int64))


def sorted_copy(vector: Array) -> Array:
    return Array(vector.data[argsort(vector).data])


def sort_in_place(vector: Array) -> None:
    vector.data[...] = sorted_copy(vector).data
