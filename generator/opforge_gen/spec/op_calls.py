"""Checks the calls that a `python` body or a `backward` expression makes of the package's ops."""

import ast
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from opforge_gen.diagnostics import Source, Span
from opforge_gen.spec.mistakes import Mistakes, quoted
from opforge_gen.spec.model import Entry

# The entries of each op that users may call; none for an op whose definition has a mistake.
Ops: TypeAlias = Mapping[str, Sequence[Entry]]


def check_op_calls(nodes: Iterable[ast.AST], source: Source, ops: Ops, mistakes: Mistakes) -> None:
    for node in nodes:
        match node:
            case ast.Call(ast.Name(name), arguments, keywords) if ops.get(name):
                named = [keyword.arg for keyword in keywords if keyword.arg]
                if len(named) < len(keywords) or any(isinstance(a, ast.Starred) for a in arguments):
                    continue
                signatures = [_signature(entry) for entry in ops[name]]
                problems = [_problem(each, len(arguments), named) for each in signatures]
                if all(problems):
                    mistakes.add(
                        Span.of(source, node),
                        f"this call does not fit the op {quoted(name)}: {problems[0]}",
                        f"call it as `{name}{signatures[0]}`",
                    )


def _signature(entry: Entry) -> inspect.Signature:
    slot = inspect.Parameter
    defaults = {"axis": -1, "keepdims": False, "out": None}
    arguments = [
        slot(
            arg.name,
            slot.POSITIONAL_OR_KEYWORD,
            default=arg.default if arg.has_default else slot.empty,
        )
        for arg in entry.args
    ]
    options = [slot(name, slot.KEYWORD_ONLY, default=defaults[name]) for name in entry.options]
    return inspect.Signature(arguments + options)


def _problem(signature: inspect.Signature, positional: int, keywords: list[str]) -> str | None:
    try:
        signature.bind(*range(positional), **dict.fromkeys(keywords))
    except TypeError as error:
        return str(error)
    return None
