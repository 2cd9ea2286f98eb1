"""Says why YAML could not parse something, in terms of what the author meant."""

import re

from opforge_gen.diagnostics import Source, Span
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
    if "nesting depth" in problem:
        return Mistake(span, "the YAML is nested too deeply", "check the brackets")
    if character == ":" and key not in _CODE_KEYS:
        # Without its space, the key above was read as text that runs on into this line.
        above = source.line(span.line - 1) if span.line > 1 else ""
        if unspaced := re.match(r"[ -]*\w+:[^ ]", above):
            column = unspaced.end()
            colon = Span(source, span.line - 1, column - 1, span.line - 1, column + 1)
            return Mistake(colon, "a key's `:` needs an ordinary space after it", "put one here")
    if space := re.search(r"(?:^ *-?|:)([^\S \t])", line):
        cause = f"YAML does not count the character U+{ord(space[1]):04X} on this line as a space"
        return Mistake(span, cause, "use ordinary spaces instead")
    if line.startswith("```"):
        return Mistake(span, "a Markdown fence is not YAML", "remove this line")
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
