"""Says why YAML could not parse something, in terms of what the author meant."""

import re

from opforge_gen.diagnostics import Source
from opforge_gen.spec.mistakes import Mistake

_CODE_KEYS = ("kernel", "body", "reference", "cython", "python")


def explain(source: Source, at: int, problem: str, key: str | None, in_flow: bool) -> Mistake:
    """`key` is the entry's key whose value was being read."""
    at = min(at, len(source.text.rstrip()))
    span = source.span(at, at + 1)
    line = source.line(span.line)
    character = source.text[at : at + 1]
    if character == "\t" or re.match(r" *\t", line):
        return Mistake(span, "YAML does not allow a tab here", "use spaces instead")
    if re.match(r" *[^\S \t]", line):
        return Mistake(
            span, "this line is indented with a non-breaking space", "use ordinary spaces instead"
        )
    if in_flow and character == "[" and re.match(r"[\w)]", source.text[at - 1]):
        return Mistake(
            span,
            "inside `{...}` or `[...]`, YAML takes this `[` as the start of a list",
            'put the value in quotes, as in `{x: "T[n, m]"}`, or give each item its own line',
        )
    if in_flow:
        suggestion = "close the `{` or `[` before this, and quote any value that holds a bracket"
    elif key in _CODE_KEYS:
        suggestion = f"write code under `{key}: |`, with no line indented less than the first"
    elif character == ":":
        suggestion = "quote text that holds `: `; if this is a key, line it up with the others"
    else:
        suggestion = "check the indentation, the space after each `:`, and that quotes are closed"
    return Mistake(span, f"invalid YAML: {problem}", suggestion)
