"""Finding definition files and reading their text."""

import os
from collections.abc import Iterator
from pathlib import Path

from opforge_gen.diagnostics import Source
from opforge_gen.spec.limits import MAX_FILE_BYTES
from opforge_gen.spec.mistakes import Mistake, Mistakes

# Hidden files, and what editors and archivers leave behind.
_IGNORED_PREFIXES = (".", "#", "~", "__MACOSX")


def definition_files(folder: Path, mistakes: Mistakes) -> list[Path]:
    def unreadable(error: OSError) -> None:
        mistakes.add(
            Source(Path(error.filename), "", "").span(0, 0),
            f"cannot read this folder: {error.strerror}",
            "check its permissions",
        )

    def walk() -> Iterator[Path]:
        seen = set()
        for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith(_IGNORED_PREFIXES))
            for name in names:
                if name.lower().endswith((".yaml", ".yml")) and not name.startswith(
                    _IGNORED_PREFIXES
                ):
                    yield Path(parent, name)

    return sorted(walk())


def read_source(path: Path, root: Path) -> Source:
    name = Path(os.path.relpath(path, root)).as_posix()
    top = Source(path, name, "").span(0, 0)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Mistake(top, f"the file is over {MAX_FILE_BYTES >> 20} MiB", "split it")
        if not path.is_file():
            raise Mistake(top, "this is not an ordinary file", "check the path")
        return Source(path, name, path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Mistake(top, f"cannot read this file: {error.strerror}", "check the path") from None
    except UnicodeDecodeError as error:
        at = len(error.object[: error.start].decode())
        source = Source(path, name, error.object.decode(errors="replace"))
        raise Mistake(
            source.span(at, at + 1), "the file is not UTF-8 text", "save it as UTF-8"
        ) from None
