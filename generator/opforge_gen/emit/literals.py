"""Values as Python source. Users' text reaches the bindings through here alone."""

import math

from opforge_gen.diagnostics import Span


def literal(value: object) -> str:
    match value:
        case str():
            return f'"{escaped(value)}"'
        case float() if not math.isfinite(value):
            return f'float("{value}")'
        case tuple():
            return tuple_of([literal(item) for item in value])
        case dict():
            return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    return repr(value)


def tuple_of(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"


def docstring(text: str) -> str:
    lines = "\n".join(map(escaped, text.split("\n")))
    return f'"""{lines}"""'


def place(span: Span) -> str:
    return f"{escaped(span.source.name)}:{span.line}"


def escaped(text: str) -> str:
    """One line that is safe in a comment or between double quotes."""
    return "".join('\\"' if char == '"' else repr(char)[1:-1] for char in text)
