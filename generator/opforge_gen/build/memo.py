"""Remembers what was derived from definitions, so that a build plans only what changed."""

import io
import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from opforge_gen.build.cache import Cache, key_of
from opforge_gen.diagnostics import Source
from opforge_gen.spec.model import Library, Op

Result = TypeVar("Result")


class Memo:
    """Results may depend on the code in `folders`.

    A definition file counts by its name alone, so an edit leaves its other ops remembered.
    """

    def __init__(self, library: Library, cache: Cache, folders: Iterable[Path]) -> None:
        self._cache = cache
        self._sources: dict[str, Source] = {}
        self._without_ops = replace(library, ops=())
        code = [
            path.read_bytes()
            for folder in folders
            for path in sorted(folder.rglob("*"))
            if path.suffix in (".py", ".j2")
        ]
        self._shared = key_of(sys.version, *code, self._dumps(self._without_ops))
        self._keys = {op.name: key_of(self._shared, self._dumps(op)) for op in library.ops}

    def of_op(self, derive: Callable[[Op, Library], Result], op: Op) -> Result:
        """`derive` is shown no other op, since no other is in the key."""
        key = key_of(self._keys[op.name], derive.__qualname__)
        return self._recall(key, lambda: derive(op, self._without_ops))

    def of_library(self, label: str, derive: Callable[[], Result]) -> Result:
        """`label` holds whatever else the result depends on."""
        return self._recall(key_of(self._shared, list(self._keys.values()), label), derive)

    def _recall(self, key: str, derive: Callable[[], Result]) -> Result:
        if stored := self._cache.get(key):
            result: Result = _Unpickler(stored, self._sources).load()
        else:
            result = derive()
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
