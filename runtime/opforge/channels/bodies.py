"""Where the slices of a message land: in the value's own memory, or on disk."""

import shutil
import tempfile
from collections import deque
from collections.abc import Generator
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from .. import wire
from ..atomic_file import AtomicFile

_DISK_BUFFER_SIZE = 1 << 20


class MemoryBody:
    def __init__(self, start: bytes) -> None:
        head_size, _ = wire.read_prefix(start)
        self._decoder: wire.Decoder | None = None
        self._spaces: deque[memoryview] = deque()
        if len(start) == head_size:
            self._decode(start)
        else:
            self._head = np.empty(head_size, np.uint8).data  # takes no pages until they are filled
            self._head[: len(start)] = start
            self._spaces.append(self._head[len(start) :])

    def space(self) -> memoryview:
        return self._spaces[0]

    def filled(self, data: memoryview) -> None:
        if rest := self._spaces.popleft()[len(data) :]:
            self._spaces.appendleft(rest)
        elif not self._decoder:
            self._decode(self._head)
            del self._head

    def value(self) -> Any:
        assert self._decoder
        return self._decoder.finish()

    def store(self, target: Path) -> None:
        store(target, self.value())

    def intact(self) -> bool:
        return True

    def discard(self) -> None:
        pass

    def _decode(self, head: bytes | memoryview) -> None:
        self._decoder = wire.Decoder(head)
        self._spaces.extend(self._decoder.buffers)


class DiskBody:
    """The contents of a file: beside `target` if that is known, else in a nameless file."""

    def __init__(self, size: int, target: Path | None) -> None:
        self._buffer = memoryview(bytearray(min(size, _DISK_BUFFER_SIZE)))
        self._target = target
        self._lifetime = _open_until_resumed(target)
        self._file = next(self._lifetime)

    def space(self) -> memoryview:
        return self._buffer

    def filled(self, data: memoryview) -> None:
        self._file.write(data)
        self._file.flush()  # else a forked child would write its copy of the buffer on exit

    def value(self) -> bytes:
        with closing(self._lifetime):
            self._file.seek(0)
            return self._file.read()

    def store(self, target: Path) -> None:
        if target == self._target:
            next(self._lifetime, None)
        else:
            self._file.seek(0)
            with _new_file(target) as file:
                shutil.copyfileobj(self._file, file)

    def intact(self) -> bool:
        return not self._file.closed

    def discard(self) -> None:
        with suppress(OSError):  # closing flushes, which fails again on a full disk
            self._lifetime.close()


Body = MemoryBody | DiskBody


def store(target: Path, contents: bytes) -> None:
    with _new_file(target) as file:
        file.write(contents)


def _open_until_resumed(target: Path | None) -> Generator[IO[bytes]]:
    """Resuming it puts the file at `target`; closing it drops the file."""
    with _new_file(target) if target else tempfile.TemporaryFile() as file:
        yield file


def _new_file(target: Path) -> AbstractContextManager[IO[bytes]]:
    target.parent.mkdir(parents=True, exist_ok=True)
    return AtomicFile(target, follow_symlinks=False)  # what a peer sends stays in the folder
