"""Saved files: a message, then its checksum."""

import os
from collections.abc import Iterable, Iterator
from io import BufferedReader
from itertools import repeat
from mmap import ACCESS_READ
from mmap import mmap as map_file
from typing import Any

import numpy as np

from ..atomic_file import AtomicFile, FilePath
from .checksum import CHECKSUM_SIZE, Checksum
from .decoder import Decoder, view
from .encoder import encode
from .layout import PREFIX_SIZE, read_prefix

_CHUNK = 256 << 10  # stays in cache between the copy and the checksum


def save(path: FilePath, value: object) -> None:
    """Write `value`, which is anything that `dumps` takes, to a file with a checksum.

    The file appears only once it is whole and on disk; a failure leaves the old one as it was.
    """
    message = encode(value)
    checksum = Checksum()
    with AtomicFile(path) as file:
        for chunk in _chunks([memoryview(message.head), *message.buffers]):
            # The copy keeps the file true to its checksum while other threads update the value.
            steady = bytes(chunk)
            checksum.update(steady)
            file.write(steady)
        file.write(checksum.digest())


def load(path: FilePath, mmap: bool = False) -> Any:
    """Return the value in a file that `save` wrote. A damaged file raises `ValueError`.

    With `mmap`, arrays are read-only views of the file, and take no memory of their own. The file
    is still read through once, to verify its checksum.
    """
    with open(os.fspath(path), "rb") as file:
        try:
            head_size, total_size = _read_sizes(file)
            return _map(file, total_size) if mmap else _read(file, head_size)
        except ValueError as error:
            raise ValueError(f"{os.fsdecode(path)}: {error}") from None


def _read_sizes(file: BufferedReader) -> tuple[int, int]:
    head_size, total_size = read_prefix(file.read(PREFIX_SIZE))
    size, expected = file.seek(0, os.SEEK_END), total_size + CHECKSUM_SIZE
    if size == total_size:
        raise ValueError("there is no checksum; if these are the bytes from dumps(), use loads()")
    if size != expected:
        fault = "truncated" if size < expected else "damaged"
        raise ValueError(f"{fault} data: the file has {size:,} bytes, but should have {expected:,}")
    file.seek(0)
    return head_size, total_size


def _read(file: BufferedReader, head_size: int) -> Any:
    checksum = Checksum()
    head = file.read(head_size)
    checksum.update(head)
    decoder = Decoder(head)
    _read_verified(file, _chunks(decoder.buffers), checksum)
    return decoder.finish()


def _map(file: BufferedReader, total_size: int) -> Any:
    # Verifying through the mapping would make the whole file resident.
    scratch = memoryview(bytearray(min(_CHUNK, total_size)))
    whole, rest = divmod(total_size, len(scratch))
    _read_verified(file, [*repeat(scratch, whole), scratch[:rest]], Checksum())
    mapping = map_file(file.fileno(), total_size, access=ACCESS_READ)
    return view(np.frombuffer(mapping, np.uint8).data)  # the array stops it being closed early


def _read_verified(file: BufferedReader, chunks: Iterable[memoryview], checksum: Checksum) -> None:
    for chunk in chunks:
        if file.readinto(chunk) != len(chunk):
            raise ValueError("truncated data: the file shrank while it was read")
        checksum.update(chunk)
    checksum.verify(file.read(CHECKSUM_SIZE))


def _chunks(buffers: Iterable[memoryview]) -> Iterator[memoryview]:
    for buffer in buffers:
        for start in range(0, len(buffer), _CHUNK):
            yield buffer[start : start + _CHUNK]
