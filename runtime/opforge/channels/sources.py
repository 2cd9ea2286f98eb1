"""The slices of a value or a file."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ..wire.checksum import Checksum
from .transport import Bytes

_REREAD_SIZE = 1 << 20


def cut(pieces: Iterable[Bytes], slice_size: int) -> Iterator[tuple[list[Bytes], int]]:
    """Each slice as views of the pieces, with its size."""
    parts: list[Bytes] = []
    room = slice_size
    for piece in pieces:
        while len(piece) >= room:
            view = memoryview(piece)
            yield [*parts, view[:room]], slice_size
            piece, parts, room = view[room:], [], slice_size
        if piece:
            parts.append(piece)
            room -= len(piece)
    if parts:
        yield parts, slice_size - room


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    # Without O_NONBLOCK, opening a pipe would wait for a writer.
    file = open(  # noqa: SIM115
        os.fspath(path), "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
    )
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    return file


class SourceFile:
    """A file that must stay as it is while it is read."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._stamp = self._current_stamp()
        self.size = self._stamp[0]
        self.checksum = Checksum()

    def slices(self, slice_size: int) -> Iterator[bytes]:
        return self._read(slice_size, self.checksum)

    def verify(self) -> Iterator[None]:
        """Reads it again, and yields between pieces.

        Time stamps alone miss writes through a mapping, and those within one tick of the clock.
        """
        again = Checksum()
        for _ in self._read(_REREAD_SIZE, again):
            yield
        if again.digest() != self.checksum.digest():
            raise self._changed()

    def _read(self, piece_size: int, checksum: Checksum) -> Iterator[bytes]:
        offset = 0
        while piece := os.pread(self._file.fileno(), piece_size, offset):
            offset += len(piece)
            if offset > self.size or self._current_stamp() != self._stamp:
                raise self._changed()
            checksum.update(piece)
            yield piece
        if offset < self.size:
            raise self._changed()

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def _changed(self) -> OSError:
        return OSError(f"{self._file.name!r} changed while it was being sent")
