"""A private, size-bounded store of build results, addressed by what they were made from."""

import hashlib
import os
import re
import stat
import zlib
from contextlib import suppress
from pathlib import Path

from opforge_gen.build import BuildError

MAX_BYTES = 256 << 20
_KEY = re.compile(r"[0-9a-f]{64}")


def key_of(*ingredients: object) -> str:
    """The key for strings, bytes and numbers, and for tuples and lists of them."""
    key = hashlib.sha256()
    for ingredient in ingredients:
        data = ingredient if isinstance(ingredient, bytes) else ascii(ingredient).encode()
        key.update(b"%d:%b" % (len(data), data))
    return key.hexdigest()


class Cache:
    """Any entry may be missing: a cache that cannot be written only makes builds slower.

    Entries carry a checksum, so one that is half written reads as missing and nothing is locked.
    """

    def __init__(self, root: Path, max_bytes: int = MAX_BYTES) -> None:
        self.folder = root / f"entries-{os.getuid()}"
        self._max_bytes = max_bytes
        self._grown = False
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError:
            return
        found = self.folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or not _is_private(found):
            raise BuildError(
                f"other users could change the build cache {self.folder}: "
                "remove it, or set OPFORGE_CACHE_DIR to another folder"
            )

    @classmethod
    def default(cls) -> "Cache":
        if chosen := os.environ.get("OPFORGE_CACHE_DIR"):
            return cls(Path(os.path.expanduser(chosen)))
        caches = os.environ.get("XDG_CACHE_HOME", "")
        return cls(Path(caches if os.path.isabs(caches) else Path.home() / ".cache", "opforge"))

    def get(self, key: str) -> bytes | None:
        with suppress(OSError, zlib.error), (self.folder / key).open("rb") as entry:
            if _is_private(os.fstat(entry.fileno())):
                data = zlib.decompress(entry.read())
                os.utime(entry.fileno())
                return data
        return None

    def put(self, key: str, data: bytes) -> None:
        path = self.folder / key
        self._grown = True
        with suppress(OSError):
            path.unlink(missing_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as entry:
                entry.write(zlib.compress(data, level=0))

    def trim(self) -> None:
        """Drop the least recently used entries that do not fit."""
        if not self._grown:
            return
        with suppress(OSError), os.scandir(self.folder) as listing:
            entries = [entry for entry in listing if _KEY.fullmatch(entry.name)]
            room = self._max_bytes
            for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns):
                room -= entry.stat().st_size
                if room < 0:
                    os.unlink(entry)


def _is_private(found: os.stat_result) -> bool:
    return found.st_uid == os.geteuid() and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
