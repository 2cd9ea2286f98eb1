"""Fits the text of a `cython` body into a function, line for line."""

import re
from collections.abc import Mapping

_INDENT = "    "
_TOKEN = re.compile(
    r"""
    (?P<comment>\#[^\n]*)
    | (?P<string>
        (?P<prefix>\b[a-zA-Z]{1,2})?
        (?: (?P<long>'{3}|"{3}) (?:\\.|[^\\])*? (?P=long)
          | (?P<short>['"]) (?:\\.|[^\\\n])*? (?P=short) ) )
    | (?P<exit>\breturn (?=[ \t]*(?:[#;\n]|\Z)))
    | (?P<name>(?<![\w.]) \w+) (?:\.\w+)?
    | (?P<newline>\n) (?=[^\n])
    """,
    re.VERBOSE | re.DOTALL,
)
_FORMATTED = re.compile(r"\{\{|\{[^{}]*")


def fitted(text: str, names: Mapping[str, str], on_exit: str) -> str:
    """The text indented, with `names` replaced, and with `on_exit` before each `return`.

    Cython has no types or references local to a function, and no structs of memoryviews.
    """

    def rewrite(token: re.Match[str]) -> str:
        if token["name"]:
            name = token["name"]
            return names.get(token[0], names.get(name, name) + token[0].removeprefix(name))
        if token["exit"] and on_exit:
            return f"{on_exit}; return"
        if token["newline"]:
            return f"\n{_INDENT}"
        if "f" in (token["prefix"] or "").lower():
            return _FORMATTED.sub(lambda part: _TOKEN.sub(rewrite, part[0]), token[0])
        return token[0]

    return _INDENT + _TOKEN.sub(rewrite, text.rstrip())
