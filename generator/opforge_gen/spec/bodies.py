"""The code of kernels and functions: written in place, or taken from a Python file."""

import ast
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from opforge_gen.diagnostics import Source, Span
from opforge_gen.spec.files import read_source
from opforge_gen.spec.mistakes import AlreadyReported, Mistake, Mistakes, quoted, suggest
from opforge_gen.spec.model import Code, PythonBody
from opforge_gen.spec.nodes import Mapping, Node, Scalar
from opforge_gen.spec.python_syntax import parse_statements
from opforge_gen.spec.python_text import dedented
from opforge_gen.spec.values import as_fields, as_scalar

_Module = tuple[Source, dict[str, ast.FunctionDef]]


def code_scalar(node: Node, key: str) -> Scalar:
    if not isinstance(node, Scalar):
        raise Mistake(
            node.span,
            "YAML has read this code as a mapping or a list",
            f"write `{key}: |`, and the code on the lines below",
        )
    return node


def inline_code(node: Node, key: str) -> Code:
    node = code_scalar(node, key)
    statements = parse_statements(node)
    if not statements:
        raise Mistake(
            node.span, f"{quoted(key)} has no code", f"write it, indented, under `{key}: |`"
        )
    return Code(node.text, tuple(statements), node.source, node.whole.part().span)


class Bodies:
    """Reads bodies, and parses each Python file only once."""

    def __init__(self, root: Path, mistakes: Mistakes) -> None:
        self._root = root
        self._mistakes = mistakes
        self._modules: dict[Path, _Module | None] = {}

    def read(self, node: Node, key: str, names: Collection[str]) -> Code:
        """`names` are those that a function in a Python file may list as its parameters."""
        keys = ("file", "function")
        if not (isinstance(node, Mapping) and any(name.text in keys for name, _ in node.pairs)):
            return inline_code(node, key)
        example = "`{file: kernels.py, function: name}`"
        fields = as_fields(node, keys, example, self._mistakes)
        for required in keys:
            if required not in fields:
                raise Mistake(node.span, f"`{required}` is missing", f"write {example}")
        file = as_scalar(fields["file"], "the path of a Python file")
        name = as_scalar(fields["function"], "the name of a function")
        source, functions = self._module(file)
        if name.text not in functions:
            raise Mistake(
                name.span,
                f"{quoted(file.text)} has no top-level function {quoted(name.text)}",
                suggest(name.text, functions, "define it there with `def`"),
            )
        return _function_body(source, functions[name.text], names)

    def read_python(self, node: Node, names: Collection[str]) -> PythonBody:
        code = self.read(node, "python", names)
        if code.source is node.source:
            return PythonBody(code)
        return PythonBody(replace(code, text=_as_written(code)), code.source.text)

    def _module(self, file: Scalar) -> _Module:
        path = file.source.path.parent / file.text
        if path not in self._modules:
            if not os.path.isfile(path):
                raise Mistake(
                    file.span,
                    f"there is no file {quoted(file.text)}",
                    "give its path from the folder of this definition file",
                )
            self._modules[path] = self._mistakes.attempt(self._parse, path)
        if (module := self._modules[path]) is None:
            raise AlreadyReported
        return module

    def _parse(self, path: Path) -> _Module:
        source = read_source(path, self._root)
        statements = parse_statements(Scalar(source, 0, len(source.text), source.text, "|"))
        return source, {each.name: each for each in statements if isinstance(each, ast.FunctionDef)}


def _as_written(code: Code) -> str:
    """The text of a function's body in a Python file."""
    decorators = getattr(code.statements[0], "decorator_list", [])
    first = min([code.span.line, *(decorator.lineno for decorator in decorators)])
    if code.source.line(code.span.line)[: code.span.column - 1].strip():
        return code.text  # it shares its line with the `def` or the docstring
    return dedented("\n".join(map(code.source.line, range(first, code.span.end_line + 1))))


def _function_body(source: Source, function: ast.FunctionDef, names: Collection[str]) -> Code:
    for parameter in ast.walk(function.args):
        if isinstance(parameter, ast.arg) and parameter.arg not in names:
            line, column = parameter.lineno, parameter.col_offset + 1
            raise Mistake(
                Span(source, line, column, line, column + len(parameter.arg)),
                f"the definition declares nothing named {quoted(parameter.arg)}",
                suggest(parameter.arg, names),
            )
    has_docstring = ast.get_docstring(function) is not None
    statements = function.body[has_docstring:]
    if not statements:
        raise Mistake(
            Span.of(source, function), f"{quoted(function.name)} has no code", "write its body"
        )
    first, last = Span.of(source, statements[0]), Span.of(source, statements[-1])
    span = Span(source, first.line, first.column, last.end_line, last.end_column)
    return Code(ast.unparse(ast.Module(statements, [])), tuple(statements), source, span)
