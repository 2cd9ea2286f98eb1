"""Cython to C, in this process."""

import gc
import io
import re
from collections.abc import Iterator
from contextlib import redirect_stderr
from pathlib import Path

from opforge_gen.build import BuildError
from opforge_gen.build.cache import key_of

MODULE_NAME = "kernels"
_CIMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(?P<package>[\w.]+)[ \t]+)?cimport\b(?P<names>[ \t]*\([^)]*|.*)",
    re.MULTILINE,
)
_FILE_TABLE_ENTRY = re.compile(rb'^ *".*%b\.pyx",$' % MODULE_NAME.encode(), re.MULTILINE)


class Declarations:
    """The runtime's .pxd files. Cython's own dependency scanner is too slow to import."""

    def __init__(self, runtime: Path) -> None:
        self._texts: dict[Path, str] = {}
        self._keys: dict[str, str] = {}
        self._cimports: dict[str, set[str]] = {}
        for path in runtime.rglob("*.pxd"):
            relative = path.relative_to(runtime.parent)
            *package, stem = relative.with_suffix("").parts
            name = ".".join(package if stem == "__init__" else [*package, stem])
            text = self._texts[relative] = path.read_text(encoding="utf-8")
            self._keys[name] = key_of(text)
            self._cimports[name] = set(_cimported(text, package))

    def used_by(self, code: str) -> list[tuple[str, str]]:
        """The name and content key of each file that `code` cimports, directly or not."""
        used: set[str] = set()
        pending = set(_cimported(code, []))
        while pending := (pending & self._keys.keys()) - used:
            used |= pending
            pending = {name for user in pending for name in self._cimports[user]}
        return [(name, self._keys[name]) for name in sorted(used)]

    def export(self, folder: Path) -> None:
        """Copy the files as they were read, so that a later edit cannot get under their keys."""
        for relative, text in self._texts.items():
            path = folder / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_name("__init__.py").touch()
            path.write_text(text, encoding="utf-8")


def _cimported(code: str, package: list[str]) -> Iterator[str]:
    """Every dotted name in a `cimport` that could be a module."""
    for match in _CIMPORT.finditer(code):
        origin = match["package"] or ""
        dots = len(origin) - len(origin.lstrip("."))
        base = package[: len(package) - dots + 1] if dots else []
        for name in re.findall(r"[\w.]+", match["names"]):
            parts = [*base, *filter(None, f"{origin}.{name}".split("."))]
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def with_traceback_name(translation: bytes, name: str) -> bytes:
    """Tracebacks would otherwise name a scratch file that no longer exists."""
    return _FILE_TABLE_ENTRY.sub(f'  "{name}",'.encode(), translation, count=1)


def expect_ascii_names() -> None:
    """Halve Cython's start-up, at the price that this process can never scan a Unicode name.

    The scanner's tables otherwise get an entry for each letter of every script.
    """
    from Cython.Compiler import Lexicon

    Lexicon.unicode_start_ch_range = "azAZ"
    Lexicon.unicode_continuation_ch_range = "09"
    Lexicon.unicode_start_ch_any = Lexicon.unicode_continuation_ch_any = "_"


def translate(source: str, include: Path, folder: Path, shared: str | None = None) -> Path:
    """Write `source` and its C translation into `folder`, and return the path of the C.

    `shared` names the module with Cython's memoryview code, for a source with `cython` bodies.
    """
    pyx = folder / f"{MODULE_NAME}.pyx"
    pyx.write_text(source, encoding="utf-8")
    collecting = gc.isenabled()
    gc.disable()  # Cython builds large trees and frees almost nothing
    try:
        from Cython.Compiler import Main, Options

        options = Options.CompilationOptions(
            include_path=[str(include)],
            language_level=3,
            compiler_directives={"emit_code_comments": False},
            shared_utility_qualified_name=shared,
            emit_linenums=shared is not None,
        )
        with redirect_stderr(io.StringIO()) as messages:
            result = Main.compile_single(str(pyx), options, MODULE_NAME)
    finally:
        if collecting:
            gc.enable()
    if result.num_errors:
        raise BuildError(f"Cython refused the generated code\n{messages.getvalue().strip()}")
    return pyx.with_suffix(".c")
