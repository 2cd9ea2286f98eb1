"""Gives every variable the promotion of all that is assigned to it."""

from contextlib import suppress
from dataclasses import replace

from opforge_gen.diagnostics import Diagnostic
from opforge_gen.kernel.mistakes import MistakeError
from opforge_gen.kernel.operators import apply, convert, identity
from opforge_gen.kernel.tree import (
    Apply,
    Assign,
    Block,
    Cast,
    Element,
    Expr,
    Fail,
    Identity,
    If,
    Placeholder,
    Stmt,
    Store,
    Variable,
)
from opforge_gen.kernel.types import BOOL, promote
from opforge_gen.kernel.walk import (
    expressions,
    map_blocks,
    map_expressions,
    map_operands,
    statements,
    variables_in,
)


def infer_types(block: Block, mistakes: list[Diagnostic]) -> Block:
    assignments = [
        statement
        for statement in statements(block)
        if isinstance(statement, Assign)
        and not statement.target.declared
        and not isinstance(statement.value, Identity)
    ]
    changed = True
    while changed:  # types only climb, so this ends
        changed = False
        for assignment in assignments:
            with suppress(MistakeError):
                found = promote(assignment.target.type, _typed(assignment.value).type)
                changed |= found != assignment.target.type
                assignment.target.type = found
    failed: set[Variable] = set()

    def type_block(inner: Block) -> Block:
        typed: list[Stmt] = []
        for statement in inner:
            try:
                statement = _typed_statement(statement)
            except MistakeError as error:
                if failed.isdisjoint(variables_in(*expressions(statement))):
                    mistakes.append(error.diagnostic)
                if isinstance(statement, Assign):
                    failed.add(statement.target)
            typed.append(map_blocks(statement, type_block))
        return tuple(typed)

    return type_block(block)


def _typed(expr: Expr) -> Expr:
    match expr:
        case Apply():
            return apply(expr.op, *map(_typed, expr.args), span=expr.span)
        case Cast():
            return convert(convert(_typed(expr.value), expr.type, expr.span), expr.type.widened)
        case Element():
            element = map_operands(expr, _typed)
            return element if element.rank else convert(element, element.type.widened)
    return expr


def _typed_statement(statement: Stmt) -> Stmt:
    match statement:
        case Assign(target, Identity(op)):
            return replace(statement, value=identity(op, target.type))
        case Assign(target, value):
            return replace(statement, value=convert(_typed(value), target.type, statement.span))
        case Store(target, value):
            stored = convert(_typed(value), target.type, statement.span)
            return replace(statement, target=map_operands(target, _typed), value=stored)
        case If(condition):
            return replace(statement, condition=convert(_typed(condition), BOOL))
    typed = map_expressions(statement, _typed)
    if isinstance(typed, Fail):
        _check_formats(typed)
    return typed


def _check_formats(failure: Fail) -> None:
    places = [part for part in failure.message if isinstance(part, Placeholder)]
    for place, value in zip(places, failure.values, strict=True):
        if value.type.kind == "complex":
            cause = "a message cannot show a complex number"
            raise MistakeError(failure.span, cause, "show `.real` and `.imag`")
        try:
            format(
                "" if place.choices else 0.0 if value.type.kind == "float" else 0, place.format_spec
            )
        except ValueError:
            raise MistakeError(
                failure.span,
                f"`{place.format_spec}` is not a format for a {value.type}",
                "leave the format out",
            ) from None
