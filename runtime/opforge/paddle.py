"""PaddlePaddle's tensor stream, as `paddle.save(..., use_binary_format=True)` writes it."""

import math
import struct
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from .arrays import NDArray
from .containers import LoDTensor, SelectedRows
from .dtypes import dtype_named
from .wire.elements import check_elements, packed
from .wire.stand_ins import stand_in

__all__ = ["dumps", "loads"]

_CODES = {
    "bool": 0,
    "int16": 1,
    "int32": 2,
    "int64": 3,
    "float16": 4,
    "float32": 5,
    "float64": 6,
    "uint8": 20,
    "int8": 21,
    "bfloat16": 22,
    "complex64": 23,
    "complex128": 24,
}
_NAMES = {code: name for name, code in _CODES.items()}
_INDEX = np.dtype("<i8")
_VERSION = 0
# The descriptor is a protobuf message, and these are the keys of its fields.
_DTYPE, _DIMENSION, _PACKED_DIMENSIONS = 0x08, 0x10, 0x12
_MAX_DESCRIPTOR = 1024  # holds NumPy's 64 dimensions at their longest
_MAX_LEVELS = 1024


def dumps(value: object) -> bytes:
    """Return the stream for an array, a `LoDTensor` or `SelectedRows`."""
    if isinstance(value, SelectedRows):
        sparse = SelectedRows(value.rows, value.value, value.height)  # its fields may have changed
        if sparse.height > np.iinfo(_INDEX).max:
            raise ValueError(f"a height of {sparse.height} does not fit int64")
        start = struct.pack("<IQ", _VERSION, len(sparse.rows))
        height = struct.pack("<q", sparse.height)
        return b"".join([start, _raw(sparse.rows), height, *_body(sparse.value)])
    if isinstance(value, LoDTensor):
        ragged = LoDTensor(value.values, value.lod)
        array, lod = ragged.values, ragged.lod
    else:
        array, lod = _as_dense(value), []
    _check_levels(len(lod))
    levels = [piece for level in lod for piece in (struct.pack("<Q", level.nbytes), _raw(level))]
    return b"".join([struct.pack("<IQ", _VERSION, len(lod)), *levels, *_body(array)])


def loads(
    data: bytes | bytearray | memoryview, kind: Literal["dense", "selected_rows"] = "dense"
) -> Any:
    """Return the value in a stream, which does not itself say what kind it is.

    `"dense"` gives an array, or a `LoDTensor` if the stream has offsets; `"selected_rows"` gives
    `SelectedRows`. A damaged stream raises `ValueError`.
    """
    readers = {"dense": _read_dense, "selected_rows": _read_selected_rows}
    if kind not in readers:
        raise ValueError(f"kind is {kind!r}, but must be 'dense' or 'selected_rows'")
    stream = _Stream(memoryview(data).cast("B"))
    try:
        value = readers[kind](stream)
        if stream.rest:
            raise ValueError(f"{len(stream.rest):,} bytes follow the end")
    except ValueError as error:
        raise ValueError(f"not a valid Paddle stream of kind {kind!r}: {error}") from None
    return value


def _as_dense(value: object) -> NDArray:
    if isinstance(value, np.generic):
        return np.asarray(value)
    if not hasattr(type(value), "__dlpack__"):
        raise TypeError(
            "a Paddle stream holds an array, a LoDTensor or SelectedRows, "
            f"not a value of type {type(value).__name__}"
        )
    return np.asarray(value if type(value) is np.ndarray else stand_in(value))


def _check_levels(count: int) -> None:
    if count > _MAX_LEVELS:
        raise ValueError(f"{count:,} levels of offsets are over the limit of {_MAX_LEVELS:,}")


def _raw(array: NDArray) -> memoryview:
    return packed(array.ravel()).view(np.uint8).data


def _body(array: NDArray) -> tuple[bytes, memoryview]:
    if array.dtype.name not in _CODES:
        raise TypeError(f"a Paddle stream cannot hold {array.dtype}, only {', '.join(_CODES)}")
    fields = [_DTYPE, _CODES[array.dtype.name]]
    for size in array.shape:
        fields += [_DIMENSION, size]
    descriptor = bytes(byte for field in fields for byte in _varint(field))
    return struct.pack("<Ii", _VERSION, len(descriptor)) + descriptor, _raw(array)


def _varint(number: int) -> Iterator[int]:
    while number > 0x7F:
        yield number & 0x7F | 0x80
        number >>= 7
    yield number


class _Stream:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, size: int) -> memoryview:
        if size > len(self.rest):
            raise ValueError(f"{size:,} bytes are needed, but {len(self.rest):,} are left")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def integer(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def varint(self) -> int:
        number = 0
        for shift in range(0, 63, 7):
            byte = self.integer(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError("the descriptor holds a negative or oversized number")

    def version(self) -> None:
        if (version := self.integer(4)) != _VERSION:
            raise ValueError(f"the version is {version}, not {_VERSION}")

    def array(self, dtype: np.dtype[Any], *shape: int) -> NDArray:
        raw = self.take(math.prod(shape) * dtype.itemsize)
        array = np.frombuffer(raw, dtype).reshape(shape).copy()
        check_elements(array)
        return array


def _read_dense(stream: _Stream) -> NDArray | LoDTensor:
    stream.version()
    _check_levels(levels := stream.integer(8))
    lod = []
    for _ in range(levels):
        count, spare = divmod(stream.integer(8), _INDEX.itemsize)
        if spare:
            raise ValueError("a level's size is not a whole number of offsets")
        lod.append(stream.array(_INDEX, count))
    values = _read_body(stream)
    return LoDTensor(values, lod) if lod else values


def _read_selected_rows(stream: _Stream) -> SelectedRows:
    stream.version()
    rows = stream.array(_INDEX, stream.integer(8))
    height = stream.integer(8, signed=True)
    return SelectedRows(rows, _read_body(stream), height)


def _read_body(stream: _Stream) -> NDArray:
    stream.version()
    if (size := stream.integer(4)) > _MAX_DESCRIPTOR:
        raise ValueError(f"a descriptor of {size:,} bytes is over the limit of {_MAX_DESCRIPTOR:,}")
    descriptor = _Stream(stream.take(size))
    code, shape = None, []
    while descriptor.rest:
        key = descriptor.varint()
        if key == _DTYPE:
            code = descriptor.varint()
        elif key == _DIMENSION:
            shape.append(descriptor.varint())
        elif key == _PACKED_DIMENSIONS:
            dimensions = _Stream(descriptor.take(descriptor.varint()))
            while dimensions.rest:
                shape.append(dimensions.varint())
        else:
            raise ValueError(f"the descriptor has the unknown field {key:#x}")
    if code not in _NAMES:
        raise ValueError("no dtype is given" if code is None else f"unknown dtype {code}")
    return stream.array(dtype_named(_NAMES[code]), *shape)
