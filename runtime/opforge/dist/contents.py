"""Treats arrays and containers alike as what a rank holds."""

import copy
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..containers import LoDTensor, SelectedRows
from ..signatures import shape_of
from .layout import Kind, Layout, Spread
from .mesh import Mesh
from .operands import operand

_CHECKSUM_CHUNK = 1 << 16  # elements, which bounds the copy of a strided array


def checked(value: object) -> Any:
    """An array or a container of numbers, in native byte order."""
    if isinstance(value, SelectedRows):
        return SelectedRows(value.rows, operand(value.value), value.height)
    if isinstance(value, LoDTensor):
        return LoDTensor(operand(value.values), value.lod)
    return operand(value)


def kind_of(local: object) -> Kind:
    if isinstance(local, SelectedRows):
        return "SelectedRows"
    return "LoDTensor" if isinstance(local, LoDTensor) else "array"


def data_of(local: Any) -> NDArray:
    if isinstance(local, SelectedRows):
        return local.value
    return local.values if isinstance(local, LoDTensor) else np.asarray(local)


def indices_of(local: Any) -> list[NDArray]:
    if isinstance(local, SelectedRows):
        return [local.rows]
    return list(local.lod) if isinstance(local, LoDTensor) else []


def with_data(local: Any, change: Callable[[NDArray], NDArray]) -> Any:
    """A container has copies of its indices."""
    data = change(data_of(local))
    if isinstance(local, SelectedRows):
        return SelectedRows(local.rows.copy(), data, local.height)
    return LoDTensor(data, copy.deepcopy(local.lod)) if isinstance(local, LoDTensor) else data


def layout_of(local: Any, mesh: Mesh, spread: Spread, extents: dict[int, int]) -> Layout:
    """`extents` has the whole sizes of the axes that are split."""
    shape = tuple(extents.get(axis, size) for axis, size in enumerate(shape_of(local)))
    return Layout(mesh, spread, shape, data_of(local).dtype, kind_of(local)).counting(local)


def checksum(*arrays: NDArray) -> int:
    total = 0
    for array in arrays:
        if array.flags.c_contiguous:
            total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
            continue
        flags: Any = ["external_loop", "buffered"]
        for chunk in np.nditer(array, flags, order="C", buffersize=_CHECKSUM_CHUNK):
            total = zlib.crc32(np.asarray(chunk).tobytes(), total)
    return total


def checksum_of(local: Any) -> int:
    return checksum(data_of(local), *indices_of(local))
