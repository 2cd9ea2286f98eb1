"""The keys that say how to test an op: `reference`, `samples` and `tolerance`."""

import ast
import builtins
import dataclasses
import math

from opforge_gen.diagnostics import Span
from opforge_gen.spec.bodies import inline_code
from opforge_gen.spec.mistakes import Mistake, quoted
from opforge_gen.spec.model import Code, RecordType, Tolerance
from opforge_gen.spec.nodes import Node
from opforge_gen.spec.scope import Scope
from opforge_gen.spec.values import as_fields, as_pairs, as_scalar

_BUILTINS = frozenset(dir(builtins))


def read_reference(node: Node, scope: Scope) -> Code:
    return _value_code(node, "reference", ("np", "scipy"), scope)


def read_samples(node: Node, scope: Scope) -> tuple[tuple[str, Code], ...]:
    known = scope.named("an argument")
    for name, argument in scope.arguments.items():
        if isinstance(argument.type, RecordType):
            known += [f"{name}.{field}" for field, _ in argument.type.fields]
    samples = []
    for key, value in as_pairs(node, "`ids: rng.integers(0, v, shape)`"):
        with scope.mistakes.caught():
            if key.text not in known and key.text.partition(".")[0] not in scope.doubtful:
                raise scope.unknown(key.text, key.span, "an argument or a field of one", known)
            provided = ("np", "scipy", "rng", "shape")
            samples.append((key.text, _value_code(value, key.text, provided, scope)))
    return tuple(samples)


def read_tolerance(node: Node, scope: Scope) -> Tolerance:
    fields = as_fields(node, ("rtol", "atol"), "`rtol: 1e-5`", scope.mistakes)
    bounds = {key: scope.mistakes.attempt(_bound, value) for key, value in fields.items()}
    return Tolerance(bounds.get("rtol"), bounds.get("atol"))


def _bound(node: Node) -> float:
    example = "a finite number that is not negative, such as `1e-5`"
    text = as_scalar(node, example).text
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise Mistake(node.span, f"{quoted(text)} is not a tolerance", f"write {example}")


def _value_code(node: Node, key: str, provided: tuple[str, ...], scope: Scope) -> Code:
    """A function body, from either that or an expression."""
    code = inline_code(node, key)
    *steps, last = code.statements
    if not steps and isinstance(last, ast.Expr):
        last = ast.copy_location(ast.Return(last.value), last)
        code = dataclasses.replace(code, text=ast.unparse(last), statements=(last,))
    nodes = [node for statement in code.statements for node in ast.walk(statement)]
    if not any(isinstance(node, ast.Return) for node in nodes):
        raise Mistake(
            Span.of(code.source, last), f"{quoted(key)} gives no value", "end it with `return`"
        )
    _check_names(code, nodes, provided, scope)
    return code


def _check_names(code: Code, nodes: list[ast.AST], provided: tuple[str, ...], scope: Scope) -> None:
    """Catches what would otherwise make every test case raise, and so be skipped."""
    declared = scope.named("an argument", "a size", "a derived size", "a type variable")
    known = {*declared, *provided, *filter(None, map(_bound_name, nodes))}
    for node in nodes:
        match node:
            case ast.Name(name) if name not in known and name not in _BUILTINS:
                with scope.mistakes.caught():
                    advice = f"use `{provided[0]}`, the arguments and the sizes, or import it"
                    span = Span.of(code.source, node)
                    raise scope.unknown(name, span, "defined here", sorted(known), advice)
            case ast.Attribute(ast.Name("np" | "scipy" | "rng" as name)) | ast.Name(
                "shape" as name
            ) if name in provided and name in declared:
                raise Mistake(
                    Span.of(code.source, node),
                    f"`{name}` is ambiguous here: opforge provides one, and it is also "
                    f"{scope.roles[name]}",
                    f"rename yours, for example to `{name}_`",
                    (scope.spans[name], "declared here"),
                )


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name
        case ast.alias(module, alias):
            return alias or module.partition(".")[0]
        case ast.MatchMapping(rest=rest):
            return rest
    return getattr(node, "name", None)  # of a function, a class, an exception or a pattern
