"""What `cython` bodies add to a module: the author's own lines, and the C that they call."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from opforge_gen.build.cache import key_of
from opforge_gen.diagnostics import Span

# `define` counts because a macro can name the header to include.
_HEADER = re.compile(
    rb"(?:#[ \t]*(?:include|define[ \t]+\w+)|extern[ \t]+from)[ \t]*[\"'<]+([^\"'<>\n\0]+)"
)


@dataclass(frozen=True)
class Foreign:
    """Every path is absolute, so no compiler can take one for an option."""

    span: Span  # of the first body
    lines: Mapping[int, Span]  # by their number in the module
    folders: tuple[Path, ...]  # of the definition files
    include_dirs: tuple[Path, ...]
    libraries: tuple[str, ...]
    sources: tuple[Path, ...]

    def arguments(self) -> list[str]:
        """What the compiler needs beside the module's own C."""
        return [
            *(word for folder in self.folders for word in ("-iquote", str(folder))),
            *(f"-I{folder}" for folder in (*self.include_dirs, *_numpy_headers())),
            *map(str, self.sources),
            *(f"-l{library}" for library in self.libraries),
        ]

    def key(self, code: str) -> str:
        """Covers the sources, and each header of the author's that they or `code` may include."""
        files = {path: path.read_bytes() for path in self.sources}
        pending: list[tuple[bytes, tuple[Path, ...]]] = [(code.encode(), ())]
        pending += [(text, (path.parent,)) for path, text in files.items()]
        while pending:
            for path in self._headers(*pending.pop()):
                if path not in files:
                    files[path] = path.read_bytes()
                    pending.append((files[path], (path.parent,)))
        return key_of(self.arguments(), list(map(str, files)), *files.values())

    def _headers(self, text: bytes, beside: tuple[Path, ...]) -> Iterator[Path]:
        for name in _HEADER.findall(text):
            for folder in (*beside, *self.folders, *self.include_dirs):
                if os.path.isfile(path := folder / os.fsdecode(name)):
                    yield path.parent.resolve() / path.name


def _numpy_headers() -> list[Path]:
    """For `cimport numpy`. Importing NumPy to ask would slow down a build with nothing to do."""
    spec = find_spec("numpy")
    return [Path(spec.origin).with_name("_core") / "include"] if spec and spec.origin else []
