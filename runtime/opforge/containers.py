"""Sparse rows and ragged rows."""

import copy
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .arrays import NDArray, as_array, fits
from .refusal import Refusal, refusing_as

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_INDEX = np.dtype(np.int64)
_MAX_HEIGHT = 2**63 - 1


class BadIndexError(ValueError, IndexError):
    """A row or an offset is outside what it indexes."""


class SelectedRows:
    """Some rows of a matrix of `height` rows: `value[i]` is added to row `rows[i]`."""

    __slots__ = ("__weakref__", "height", "rows", "value")

    rows: NDArray
    value: NDArray
    height: int

    def __init__(self, rows: "ArrayLike", value: "ArrayLike", height: SupportsIndex) -> None:
        with refusing_as("SelectedRows"):
            self.rows = _indices("rows", rows)
            self.value = _data("value", value)
            self.height = checked_height("height", height)
            if len(self.rows) != len(self.value):
                raise Refusal(
                    ValueError, f"there are {len(self.rows)} rows but {len(self.value)} values"
                )
            _check_rows("", self.rows, self.height)

    def to_dense(self) -> NDArray:
        """The whole matrix. Rows that are listed more than once add up."""
        merged = self.merged()
        dense = np.zeros((merged.height, *merged.value.shape[1:]), merged.value.dtype)
        dense[merged.rows] = merged.value
        return dense

    def merged(self) -> "SelectedRows":
        """The same matrix, with its rows sorted and each listed once."""
        checked = SelectedRows(self.rows, self.value, self.height)  # the fields may have changed
        order = np.argsort(checked.rows, kind="stable")
        rows, value = checked.rows[order], checked.value[order]
        firsts = np.diff(rows, prepend=-1) != 0
        if not firsts.all():
            # Half types would stop growing after a few hundred repeats.
            is_half = value.dtype.name in ("float16", "bfloat16")
            terms = value.astype(np.float32 if is_half else value.dtype, order="C", copy=False)
            total, width = terms[firsts], terms[0].size
            # Unlike `reduceat`, `at` adds in the order listed, as kernels do.
            places = (np.cumsum(firsts)[~firsts, None] - 1) * width + np.arange(width)
            np.add.at(total.reshape(-1), places.ravel(), terms[~firsts].ravel())
            value = total.astype(value.dtype, copy=False)
        return SelectedRows(rows[firsts], value, checked.height)

    def __add__(self, other: "SelectedRows") -> "SelectedRows":
        """Lists the rows of both."""
        if not isinstance(other, SelectedRows):
            return NotImplemented
        mine, theirs = ((each.height, *np.shape(each.value)[1:]) for each in (self, other))
        if mine != theirs:
            raise ValueError(f"SelectedRows: cannot add matrices of shapes {mine} and {theirs}")
        rows = np.concatenate([self.rows, other.rows])
        return SelectedRows(rows, np.concatenate([self.value, other.value]), self.height)

    def __repr__(self) -> str:
        return f"SelectedRows(rows={self.rows!r}, value={self.value!r}, height={self.height})"


class LoDTensor:
    """Rows cut into sequences. Each level of `lod`, outermost first, has offsets into the next."""

    __slots__ = ("__weakref__", "lod", "values")

    values: NDArray
    lod: list[NDArray]

    def __init__(self, values: "ArrayLike", lod: Iterable["ArrayLike"]) -> None:
        with refusing_as("LoDTensor"):
            self.values = _data("values", values)
            self.lod = [_indices(f"lod[{depth}]", level) for depth, level in enumerate(lod)]
            if not self.lod:
                raise Refusal(ValueError, "lod needs at least one level of offsets")
            end, unit = len(self.values), "values"
            for depth, level in reversed(list(enumerate(self.lod))):
                _check_offsets(f"lod[{depth}]", level, end, unit)
                end, unit = len(level) - 1, f"sequences in lod[{depth}]"

    @property
    def offsets(self) -> NDArray:
        """The innermost level: sequence `i` is `values[offsets[i]:offsets[i + 1]]`."""
        return self.lod[-1]

    @offsets.setter
    def offsets(self, offsets: NDArray) -> None:
        self.lod = [*self.lod[:-1], offsets]

    def __repr__(self) -> str:
        return f"LoDTensor(values={self.values!r}, lod={self.lod!r})"


def rechecked(name: str, record: SelectedRows | LoDTensor, data: NDArray) -> Any:
    """A container whose fields may have changed, holding `data`; itself if it is in good form."""
    fields: dict[str, Any]
    if isinstance(record, SelectedRows):
        rows = _indices(f"{name}.rows", record.rows)
        height = checked_height(f"{name}.height", record.height)
        _check_rows(f" of {name}", rows, height)
        fields = {"rows": rows, "value": data, "height": height}
    else:
        if not isinstance(record.lod, list | tuple | np.ndarray) or len(record.lod) == 0:
            raise Refusal(ValueError, f"{name}.lod needs at least one level of offsets")
        offsets = _indices(f"{name}.offsets", record.offsets)
        _check_offsets(name, offsets, len(_data(f"{name}.values", data)), "values")
        same = type(record.lod) is list and offsets is record.offsets
        fields = {"values": data, "lod": record.lod if same else [*record.lod[:-1], offsets]}
    if any(getattr(record, field) is not value for field, value in fields.items()):
        record = copy.copy(record)
        for field, value in fields.items():
            setattr(record, field, value)
    return record


def checked_height(name: str, height: SupportsIndex) -> int:
    if not hasattr(height, "__index__"):
        raise Refusal(TypeError, f"{name} must be an int, not {type(height).__name__}")
    count = operator.index(height)
    if count < 0:
        raise Refusal(ValueError, f"{name} is {count}, but cannot be negative")
    if count > _MAX_HEIGHT:
        raise Refusal(ValueError, f"{name} is {count}, which does not fit in int64")
    return count


def _data(name: str, value: object) -> NDArray:
    array = as_array(name, value)
    if not np.can_cast(array.dtype, np.clongdouble):
        raise Refusal(TypeError, f"{name} must hold numbers, not {array.dtype}")
    if array.ndim == 0:
        raise Refusal(ValueError, f"{name} must have at least 1 dimension, but has 0")
    return array


def _indices(name: str, value: object) -> NDArray:
    array = as_array(name, value)
    if array.ndim != 1:
        raise Refusal(ValueError, f"{name} must be a list of integers, but has shape {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise Refusal(TypeError, f"{name} must hold integers, not {array.dtype}")
    if not fits(array, _INDEX):
        raise Refusal(ValueError, f"{name} holds {array.max()}, which does not fit in int64")
    return array.astype(_INDEX, copy=not array.flags.aligned)


def _check_rows(owner: str, rows: NDArray, height: int) -> None:
    outside = rows.view(np.uint64) >= height  # as unsigned, a negative row is above any height
    if outside.any():
        row = rows[outside.argmax()]
        raise Refusal(BadIndexError, f"row {row}{owner} is outside a height of {height}")


def _check_offsets(name: str, offsets: NDArray, end: int, unit: str) -> None:
    if len(offsets) == 0 or offsets[0] != 0:
        raise Refusal(BadIndexError, f"the offsets in {name} must start at 0")
    falls = offsets[1:] < offsets[:-1]
    if falls.any():
        before, after = offsets[falls.argmax() :][:2]
        raise Refusal(BadIndexError, f"the offsets in {name} decrease from {before} to {after}")
    if offsets[-1] != end:
        raise Refusal(
            BadIndexError, f"the offsets in {name} end at {offsets[-1]}, but there are {end} {unit}"
        )
