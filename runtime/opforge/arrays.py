"""Turning what users pass into arrays, and arrays into what kernels can work on."""

import sys
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from .refusal import Refusal

NDArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_MAX_NESTING = 64  # NumPy's limit on dimensions
_OVERLAP_EFFORT: Any = 100_000  # NumPy's stubs list only 0 and -1


def as_array(name: str, value: Any) -> NDArray:
    """A plain array, which shares the value's memory where it has any."""
    if type(value) is np.ndarray:
        return value
    if _has_mask(value):
        raise Refusal(
            TypeError, f"{name} is a masked array, and its mask would be ignored; use .filled()"
        )
    try:
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return np.from_dlpack(value)
        return np.asarray(value)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise Refusal(kind, f"{name} cannot be read as an array: {error}") from error


def _has_mask(value: object) -> bool:
    masked = sys.modules.get("numpy.ma")  # slow to import; without it there are no masks
    if masked is None:
        return False
    level: list[Any] = [value]
    for _ in range(_MAX_NESTING):
        types = set(map(type, level))
        if any(issubclass(each, masked.MaskedArray) for each in types):
            return True
        if not any(issubclass(each, list | tuple) for each in types):
            break
        nested = {id(item): item for item in level if isinstance(item, list | tuple)}
        level = list(chain.from_iterable(nested.values()))
    return False


def _distinct(array: NDArray) -> NDArray:
    """The array without the repeats that broadcasting made."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def fits(array: NDArray, dtype: np.dtype[Any]) -> bool:
    """Whether no integer would wrap in a cast."""
    if dtype.kind not in "iu" or array.size == 0 or np.can_cast(array.dtype, dtype):
        return True
    limits, values = np.iinfo(dtype), _distinct(array)
    return limits.min <= int(values.min()) and int(values.max()) <= limits.max


def copy_as(array: NDArray, dtype: np.dtype[Any]) -> NDArray:
    """An aligned copy, broadcast wherever the array is."""
    values = _distinct(array)
    copy = values.astype(dtype)
    return copy if values is array else np.broadcast_to(copy, array.shape)


def cast(array: NDArray, dtype: np.dtype[Any]) -> NDArray | None:
    """None if the values do not fit."""
    return copy_as(array, dtype) if fits(array, dtype) else None


def with_axes_adjacent(array: NDArray, mask: int) -> NDArray:
    """A copy in which the axes of a bit mask can be walked as one."""
    order = sorted(range(array.ndim), key=lambda axis: mask >> axis & 1)
    return array.transpose(order).copy().transpose(sorted(order, key=order.__getitem__))


def trimmed(array: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The leading part of an array, holding on to no more than twice its own memory."""
    part = array[tuple(map(slice, shape))] if shape else array
    return part if part.flags.c_contiguous and 2 * part.size >= array.size else part.copy()


def unshared(array: NDArray, taken: list[NDArray]) -> NDArray:
    """A writable array, apart from those `taken`, which it joins. It is copied if need be."""
    flags = array.flags
    if not flags.writeable or (not flags.forc and overlaps_itself(array)):
        array = array.copy(order="K" if flags.forc else "C")
    else:
        for other in taken:
            if np.may_share_memory(array, other):
                array = array.copy(order="K")
                break
    taken.append(array)
    return array


def overlap(first: NDArray, second: NDArray) -> bool:
    """Whether two arrays share memory. A layout too tangled to decide quickly counts as shared."""
    try:
        return bool(np.shares_memory(first, second, max_work=_OVERLAP_EFFORT))
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(array: NDArray) -> bool:
    # Two elements that coincide still do when both are moved until one of them has the index 0
    # on the first axis where they differ, and both have it on those before.
    while array.size and not array.flags.forc:
        if overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False
