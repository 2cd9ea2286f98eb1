"""Parses the Python inside a scalar, and moves the tree's positions into the file."""

import ast
import re
import warnings

from opforge_gen.spec.limits import MAX_PYTHON_DEPTH
from opforge_gen.spec.mistakes import Mistake
from opforge_gen.spec.model import Formula
from opforge_gen.spec.nodes import Excerpt, Scalar

# Past any float, and short of the integers that Python refuses to print.
_MAX_LITERAL_BITS = 2048


def parse_statements(scalar: Scalar) -> list[ast.stmt]:
    # Folding can also leave valid Python, with code swallowed by a comment.
    if scalar.style == ">" and any(
        _is_folded(Excerpt(scalar, *comment.span())) for comment in re.finditer("#.*", scalar.text)
    ):
        raise _folded(scalar)
    tree = _parse(scalar.whole, "exec")
    assert isinstance(tree, ast.Module)
    return tree.body


def check_unfolded(scalar: Scalar) -> None:
    if _is_folded(scalar.whole):
        raise _folded(scalar)


def parse_formula(excerpt: Excerpt) -> Formula:
    excerpt = excerpt.part()
    tree = _parse(excerpt, "eval")
    assert isinstance(tree, ast.Expression)
    return Formula(ast.unparse(tree.body), tree.body, excerpt.span)


def _parse(excerpt: Excerpt, mode: str) -> ast.AST:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree: ast.AST = ast.parse(excerpt.text, mode=mode)
    except SyntaxError as error:
        if mode == "exec" and _is_folded(excerpt):
            raise _folded(excerpt.scalar) from None
        raise _invalid(excerpt, error) from None
    except ValueError as error:
        raise Mistake(excerpt.span, f"invalid Python: {error}", "remove them") from None
    except (RecursionError, MemoryError):  # how the parser says that its stack is full
        raise _too_deep(excerpt) from None
    _move(tree, excerpt)
    return tree


def _is_folded(excerpt: Excerpt) -> bool:
    """Whether YAML has joined lines of the file into one."""
    stripped = excerpt.part()
    return stripped.span.end_line - stripped.span.line > stripped.text.count("\n")


def _folded(scalar: Scalar) -> Mistake:
    return Mistake(
        scalar.span,
        "YAML has folded the lines of this code into one",
        "put `|` after the key, as in `kernel: |`, and the code unquoted on the lines below",
    )


def _too_deep(excerpt: Excerpt) -> Mistake:
    return Mistake(
        excerpt.part().span,
        f"this code is nested more than {MAX_PYTHON_DEPTH} levels deep",
        "break long expressions and `elif` chains into steps",
    )


def _invalid(excerpt: Excerpt, error: SyntaxError) -> Mistake:
    text = excerpt.text
    starts = [0, *(newline.end() for newline in re.finditer(r"\r\n?|\n", text)), len(text)]

    def line_start(number: int) -> int:
        return starts[min(max(number, 1), len(starts)) - 1]

    def file_line(mention: re.Match[str]) -> str:
        return f"line {excerpt.part(line_start(int(mention[1]))).span.line}"

    number = error.lineno or 1
    line = excerpt.part(line_start(number), line_start(number + 1))
    if not line.text:
        line = excerpt.part()
    at = excerpt.start + line_start(number) + (error.offset or len(text)) - 1
    if error.msg.startswith("f-string"):  # Python 3.11 counts from the brace
        place = line
    else:
        at = max(min(at, line.end - 1), line.start)
        place = Excerpt(excerpt.scalar, at, min(at + 1, line.end)).part()
    return Mistake(
        place.span,
        "invalid Python: " + re.sub(r"line (\d+)", file_line, error.msg),
        "indent each block evenly, with spaces"
        if isinstance(error, IndentationError)
        else "correct the syntax",
    )


def _move(tree: ast.AST, excerpt: Excerpt) -> None:
    text, scalar = excerpt.text, excerpt.scalar
    # `ast` counts columns in bytes.
    encoded = text.encode()
    starts = [0, *(newline.end() for newline in re.finditer(rb"\r\n?|\n", encoded))]
    characters = (
        range(len(text) + 1)
        if text.isascii()
        else [*(index for index, each in enumerate(text) for _ in each.encode()), len(text)]
    )

    def offset(line: int, column: int) -> int:
        byte = starts[min(line, len(starts)) - 1] + max(column, 0)
        return excerpt.start + characters[min(byte, len(encoded))]

    pending = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_PYTHON_DEPTH:
            raise _too_deep(excerpt)
        pending += [(child, depth + 1) for child in ast.iter_child_nodes(node)]
        fields = vars(node)
        value = fields.get("value")
        if isinstance(value, int) and value.bit_length() > _MAX_LITERAL_BITS:
            raise Mistake(excerpt.part().span, "a number here is too long", "use a smaller one")
        if "col_offset" in fields:
            start = offset(fields["lineno"], fields["col_offset"])
            end = offset(fields["end_lineno"], fields["end_col_offset"])
            span = scalar.source.span(*scalar.locate(start, end))
            fields.update(
                lineno=span.line,
                col_offset=span.column - 1,
                end_lineno=span.end_line,
                end_col_offset=span.end_column - 1,
            )
