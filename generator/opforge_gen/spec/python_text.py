"""Changes to users' Python that leave the rest of its text as it was written."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all below it, but for what is inside a function."""
    yield node
    if not isinstance(node, _FUNCTIONS):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def indented(text: str) -> str:
    return _shifted(text, _parsed(text), lambda line: f"    {line}" if line.strip() else line)


def dedented(block: str) -> str:
    """An indented block of statements, moved to the left margin."""
    text = f"if True:\n{block}"
    margin = block[: len(block) - len(block.lstrip(" \t"))]
    shifted = _shifted(text, _parsed(text), lambda line: line.removeprefix(margin))
    return shifted.partition("\n")[2]


def returning(text: str, results: str) -> str:
    """A function's body that gives `results` wherever it would end without a value."""
    tree = _parsed(text)
    lines = [line.encode() for line in _LINE.findall(text)]  # `ast` counts columns in bytes
    for node in reversed(list(own_nodes(tree))):
        if isinstance(node, ast.Return) and node.value is None:
            line, end = lines[node.lineno - 1], node.col_offset + len("return")
            lines[node.lineno - 1] = line[:end] + f" {results}".encode() + line[end:]
    text = b"".join(lines).decode().rstrip()
    ends = isinstance(tree.body[-1], ast.Return | ast.Raise)
    return text if ends else f"{text}\nreturn {results}"


def returning_expression(text: str) -> str:
    """A function's body, from the text of one expression and any comments."""
    lines = _LINE.findall(text)
    first = _parsed(text).body[0].lineno - 1
    return "".join([*lines[:first], "return ", *lines[first:]])


def _parsed(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _shifted(text: str, tree: ast.AST, shift: Callable[[str], str]) -> str:
    in_strings = {
        number
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }
    lines = enumerate(_LINE.findall(text), 1)
    return "".join(line if number in in_strings else shift(line) for number, line in lines)
