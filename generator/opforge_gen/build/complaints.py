"""Places what Cython, the C compiler and the linker say about a `cython` body."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from opforge_gen.build.foreign import Foreign
from opforge_gen.build.translate import MODULE_NAME
from opforge_gen.diagnostics import Diagnostic, Source, Span

_CYTHON_ERROR = re.compile(r"^(?!warning:)(.*\.p(?:yx|xd|xi)):(\d+):\d+: (.+)", re.MULTILINE)
_C_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.+)", re.MULTILINE)
_NO_LIBRARY = re.compile(r"(?:cannot find|unable to find library|not found for) -l([^\s:]+)")
_NO_HEADER = re.compile(r"(.+): No such file|'(.+)' file not found")
# Names with two underscores belong to the compiler: a sanitizer supplies its own when it runs.
_NO_SYMBOL = re.compile(r"undefined symbol: (?!__)(\w+)")


def cython_mistakes(output: str, foreign: Foreign) -> Iterator[Diagnostic]:
    for file, line, message in _CYTHON_ERROR.findall(output):
        span = foreign.lines.get(int(line)) if _is_module(file) else None
        if span:
            yield Diagnostic(span, f"Cython: {message}", "correct this line")
        else:
            advice = "check that the op's names are free in Cython and in the `preamble`"
            yield Diagnostic(foreign.span, f"Cython, outside the body: {message}", advice)


def c_mistakes(output: str, foreign: Foreign, translation: Path) -> Iterator[Diagnostic]:
    for earlier, (file, line, message) in enumerate(_C_ERROR.findall(output)):
        if earlier and "__pyx" in message.lower():  # Cython's own code, thrown off by those
            continue
        advice = "correct this line, or the declarations that it uses"
        span = _c_place(file, int(line), foreign, translation)
        if missing := _NO_HEADER.match(message):
            advice = "check its name, and add its folder to `include_dirs`"
            if _is_module(file):
                span = _mention(missing[1] or missing[2], foreign)
        yield Diagnostic(span, f"C: {message}", advice)
    for library in _NO_LIBRARY.findall(output):
        advice = "install it, or add `-L` and its folder to LDFLAGS"
        yield Diagnostic(_mention(library, foreign), f"there is no library `{library}`", advice)


def missing_symbols(extension: Path, foreign: Foreign) -> Iterator[Diagnostic]:
    """The linker cannot tell these from Python's own functions, which only a process supplies."""
    load = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    output = subprocess.run(
        [sys.executable, "-I", "-S", "-c", load, extension.absolute()],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    ).stderr
    for symbol in _NO_SYMBOL.findall(output):
        advice = "add its library to `libraries`, or its C file to `sources`"
        yield Diagnostic(_mention(symbol, foreign), f"nothing defines `{symbol}`", advice)


def _is_module(file: str) -> bool:
    return Path(file).name in (f"{MODULE_NAME}.pyx", f"{MODULE_NAME}.c")


def _c_place(file: str, line: int, foreign: Foreign, translation: Path) -> Span:
    path = Path(file)
    if path.is_file() and path.suffix != ".pyx":
        source = Source(path, path.name, path.read_text(encoding="utf-8", errors="replace"))
        text = source.line(line)
        if path.samefile(translation):  # verbatim C from the preamble
            return _mention(text.strip(), foreign)
        return Span(source, line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)
    return foreign.lines.get(line, foreign.span) if _is_module(file) else foreign.span


def _mention(words: str, foreign: Foreign) -> Span:
    """Where the definition file has `words` nearest to the body; else the body."""
    source = foreign.span.source
    found = re.finditer(rf"(?<!\w){re.escape(words)}(?!\w)", source.text) if words else ()
    return min(
        (source.span(*match.span()) for match in found),
        key=lambda span: abs(span.line - foreign.span.line),
        default=foreign.span,
    )
