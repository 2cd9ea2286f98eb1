"""Checks of helpers that need no caller, so that they also cover helpers that nothing calls."""

import ast
from collections.abc import Iterator

from opforge_gen.diagnostics import Diagnostic, Span
from opforge_gen.kernel import names
from opforge_gen.spec.model import Function, Library


def check_functions(library: Library) -> Iterator[Diagnostic]:
    calls = {name: list(_calls(function, library)) for name, function in library.functions.items()}
    for function in library.functions.values():
        yield from _undefined_names(function, library)
    finished: set[str] = set()
    for start in calls:
        path = {start: iter(calls[start])}
        while path:
            caller = next(reversed(path))
            callee, span = next(path[caller], ("", None))
            if span is None:
                finished.add(path.popitem()[0])
            elif callee in path and caller not in finished:
                cycle = [*path, callee][list(path).index(callee) :]
                cause = f"a helper cannot be recursive: {' calls '.join(cycle)}"
                yield Diagnostic(span, cause, "write it as a loop")
            elif callee not in finished:
                path[callee] = iter(calls[callee])


def _nodes(function: Function) -> list[ast.AST]:
    return [node for statement in function.body.statements for node in ast.walk(statement)]


def _calls(function: Function, library: Library) -> Iterator[tuple[str, Span]]:
    for node in _nodes(function):
        match node:
            case ast.Call(ast.Name(name)) if name in library.functions:
                yield name, Span.of(function.body.source, node)


def _undefined_names(function: Function, library: Library) -> Iterator[Diagnostic]:
    found = [node for node in _nodes(function) if isinstance(node, ast.Name)]
    own = {*function.args, *(node.id for node in found if isinstance(node.ctx, ast.Store))}
    for node in found:
        name = node.id
        if not any(
            name in known for known in (own, names.BUILT_IN, library.functions, library.broken)
        ):
            fix = names.suggest_name(name, [*own, *library.functions])
            yield Diagnostic(Span.of(function.body.source, node), f"`{name}` is not defined", fix)
