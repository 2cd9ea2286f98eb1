"""Remembers what was derived from each op, so that a build plans only the ops that changed."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from opforge_gen.build.cache import Cache, key_of
from opforge_gen.diagnostics import Source
from opforge_gen.spec.model import Library, Op

Result = TypeVar("Result")


class OpMemo(Generic[Result]):
    """`derive` may depend on its op, the library but for its other ops, and the code in `folders`.

    A definition file counts by its name alone, so an edit leaves its other ops remembered.
    """

    def __init__(
        self,
        derive: Callable[[Op, Library], Result],
        library: Library,
        cache: Cache,
        folders: Iterable[Path],
    ) -> None:
        self._derive = derive
        self._library = library
        self._cache = cache
        self._sources: dict[str, Source] = {}
        code = [
            path.read_bytes()
            for folder in folders
            for path in sorted(folder.rglob("*"))
            if path.suffix in (".py", ".j2")
        ]
        self._shared = key_of(sys.version, code, self._dumps(replace(library, ops=())))

    def __call__(self, op: Op) -> Result:
        key = key_of(self._shared, self._dumps(op))
        if stored := self._cache.get(key):
            result: Result = _Unpickler(stored, self._sources).load()
        else:
            result = self._derive(op, self._library)
            self._cache.put(key, self._dumps(result))
        return result

    def _dumps(self, value: object) -> bytes:
        buffer = io.BytesIO()
        _Pickler(buffer, self._sources).dump(value)
        return buffer.getvalue()


class _Pickler(pickle.Pickler):
    def __init__(self, buffer: io.BytesIO, sources: dict[str, Source]) -> None:
        super().__init__(buffer)
        self._sources = sources

    def persistent_id(self, value: object) -> str | None:
        if not isinstance(value, Source):
            return None
        self._sources[value.name] = value
        return value.name


class _Unpickler(pickle.Unpickler):
    def __init__(self, stored: bytes, sources: dict[str, Source]) -> None:
        super().__init__(io.BytesIO(stored))
        self._sources = sources

    def persistent_load(self, name: str) -> Source:
        return self._sources[name]
