"""Lowers calls: built-in functions, casts, generators, and helpers, which are inlined."""

import ast
from dataclasses import replace
from typing import TYPE_CHECKING

from opforge_gen.kernel import names, scratch
from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.kernel.mistakes import FollowOnError, did_you_mean
from opforge_gen.kernel.scope import Scope
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Assign,
    Cast,
    Element,
    Expr,
    Fail,
    For,
    Identity,
    If,
    Local,
    Region,
    Variable,
    constant,
)
from opforge_gen.kernel.types import FLOAT64, INT, Scalar
from opforge_gen.kernel.values import Row, Value, describe
from opforge_gen.spec.model import Function

if TYPE_CHECKING:
    from opforge_gen.kernel.expressions import Expressions


def lower_call(lower: "Expressions", node: ast.Call) -> Value:
    scope, span = lower.scope, lower.scope.locate(node)
    name = node.func.id if isinstance(node.func, ast.Name) else ""
    match node:
        case ast.Call(ast.Attribute(number, "conjugate" | "conj"), [], []):
            return Apply("conjugate", (lower.number(number),), span=span)
    # A size named `max` or a local named `sum` cannot be called, so it hides no function.
    if not name or isinstance(scope.bindings.get(name), Scalar):
        return _cast(lower, node, lower.value(node.func))
    if name in scope.unit.library.functions:
        return _inline(lower, node, scope.unit.library.functions[name])
    if name in scope.unit.library.broken:
        raise FollowOnError
    if name in names.CASTS:
        return _cast(lower, node, names.CASTS[name])
    if name in FUNCTIONS:
        return Apply(
            name, lower.numbers(_positional(scope, node, FUNCTIONS[name].arity)), span=span
        )
    match name:
        case "sum" | "min" | "max":
            return _reduce(lower, node, name)
        case "conj":
            return Apply("conjugate", lower.numbers(_positional(scope, node, 1)), span=span)
        case "complex":
            if len(node.args) == 1:
                return Apply("add", (*lower.numbers(node.args), constant(0j)), span=span)
            return Apply(name, lower.numbers(_positional(scope, node, 2)), span=span)
        case "zeros":
            return _zeros(lower, node)
        case "sort":
            return Row(scratch.sorted_copy(scope, vector_to_sort(lower, node)))
        case "argsort":
            return Row(scratch.argsort(scope, vector_to_sort(lower, node)))
        case "len":
            row = _row(lower, *_positional(scope, node, 1))
            return row.shape[len(row.indices)]
        case "offset" | "extent":
            return _piece(lower, node, name)
        case "range" | "prange":
            raise scope.mistake(node, f"`{name}` is not a value", f"write `for i in {name}(...)`")
    if scope.is_bound(name):
        return _cast(lower, node, lower.value(node.func))
    raise scope.mistake(node.func, f"`{name}` is not defined", scope.suggest(name))


def _positional(scope: Scope, node: ast.Call, count: int) -> list[ast.expr]:
    if node.keywords or len(node.args) != count:
        name = ast.unparse(node.func)
        raise scope.mistake(
            node,
            f"`{name}` takes {count} positional argument{'s' * (count != 1)}",
            f"write `{name}({', '.join('xyz'[:count])})`",
        )
    return node.args


def _match_arguments(
    scope: Scope, node: ast.Call, parameters: tuple[str, ...], required: int
) -> dict[str, ast.expr]:
    """The argument for each parameter, in the order that the call evaluates them."""
    given = dict(zip(parameters, node.args, strict=False))
    usage = f"call it as `{ast.unparse(node.func)}({', '.join(parameters)})`"
    for keyword in node.keywords:
        if keyword.arg not in parameters or keyword.arg in given:
            fix = did_you_mean(keyword.arg or "", set(parameters) - set(given), usage)
            raise scope.mistake(keyword.value, f"`{keyword.arg}` is unknown or given twice", fix)
        given[keyword.arg] = keyword.value
    if len(node.args) > len(parameters) or not set(parameters[:required]) <= set(given):
        count = len(node.args) + len(node.keywords)
        raise scope.mistake(node, f"expected {len(parameters)} arguments, not {count}", usage)
    return given


def _cast(lower: "Expressions", node: ast.Call, callee: Value) -> Expr:
    if not isinstance(callee, Scalar):
        raise lower.scope.mistake(
            node.func, f"this is {describe(callee)}, and cannot be called", "index with `[...]`"
        )
    (argument,) = _positional(lower.scope, node, 1)
    return Cast(lower.number(argument), callee, lower.scope.locate(node))


def _row(lower: "Expressions", node: ast.expr) -> Element:
    value = lower.value(node)
    if not isinstance(value, Row):
        raise lower.scope.mistake(node, f"this is {describe(value)}", "pass an array")
    return value.element


def dtype_of(lower: "Expressions", node: ast.expr) -> Scalar:
    value = lower.value(node)
    if not isinstance(value, Scalar):
        raise lower.scope.mistake(
            node, f"this is {describe(value)}, not a dtype", "write `float64`, `T` or `x.dtype`"
        )
    return value


def _piece(lower: "Expressions", node: ast.Call, name: str) -> Expr:
    (argument,) = _positional(lower.scope, node, 1)
    size = lower.number(argument)
    if size not in lower.scope.unit.pieces:
        raise lower.scope.mistake(
            argument, f"`{name}` takes the name of a dimension", f"write `{name}(n)`"
        )
    offset, extent = lower.scope.unit.pieces[size]
    return offset if name == "offset" else extent


def _zeros(lower: "Expressions", node: ast.Call) -> Row:
    scope = lower.scope
    given = _match_arguments(scope, node, ("shape", "dtype"), required=1)
    sizes = lower.value(given["shape"])
    dtype = dtype_of(lower, given["dtype"]) if "dtype" in given else FLOAT64
    span = scope.locate(given["shape"])
    shape: list[Expr] = [
        Apply("index", (scope.scalar(size, span),), span=span)
        for size in (sizes if isinstance(sizes, tuple) and sizes else (sizes,))
    ]
    return Row(scratch.zeros(scope, shape, dtype))


def vector_to_sort(lower: "Expressions", node: ast.Call) -> Element:
    (argument,) = _positional(lower.scope, node, 1)
    vector = _row(lower, argument)
    if vector.rank != 1 or vector.type.kind == "complex":
        cause = f"this is {describe(Row(vector))} of {vector.type}"
        raise lower.scope.mistake(argument, cause, "only a vector of real numbers can be sorted")
    return vector


def lower_range(lower: "Expressions", node: ast.expr, counter: Variable) -> For:
    """A loop over `node`, with no body yet."""
    scope = lower.scope
    match node:
        case ast.Call(ast.Name("range" | "prange" as name), [_, *rest] as args, []) if (
            len(rest) < 3
        ):
            bounds = [
                Apply("index", (bound,), span=scope.locate(place))
                for place, bound in zip(args, lower.numbers(args), strict=True)
            ]
        case _:
            raise scope.mistake(
                node,
                "a kernel loops only over `range` or `prange`, with one to three arguments",
                "write `for i in range(n)` and index the array",
            )
    start, stop, step = (ZERO, *bounds, ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    if len(bounds) == 3:
        refusal = Fail("ValueError", (f"the step of {name}() is zero",), span=scope.span)
        scope.emit(If(Apply("==", (step, ZERO)), (refusal,)))
    return For(counter, start, stop, step, (), parallel=name == "prange", span=scope.span)


def _reduce(lower: "Expressions", node: ast.Call, name: str) -> Expr:
    scope, span = lower.scope, lower.scope.locate(node)
    if name != "sum" and len(node.args) > 1 and not node.keywords:
        result, *rest = lower.numbers(node.args)
        for operand in rest:
            result = Apply(name, (result, operand), span=span)
        return result
    if len(node.args) != 1 or node.keywords or not isinstance(node.args[0], ast.GeneratorExp):
        raise scope.mistake(
            node,
            f"`{name}` takes a generator" + " or several numbers" * (name != "sum"),
            f"write `{name}(x[i] for i in range(n))`",
        )
    generator = node.args[0]
    op = "add" if name == "sum" else name
    total = Local({"sum": "total", "min": "least", "max": "greatest"}[name])
    seen = Local("seen")
    counts = name != "sum" and (len(generator.generators) > 1 or bool(generator.generators[0].ifs))
    nothing = (Fail("ValueError", (f"{name}() of an empty sequence",), span=scope.span),)

    def lower_clauses(clauses: list[ast.AST]) -> None:
        if not clauses:
            term = lower.number(generator.elt)
            scope.emit(Assign(total, Apply(op, (scope.use(total), term), span=span)))
            if counts:
                scope.emit(Assign(seen, Apply("add", (scope.use(seen), ONE))))
            return
        clause = clauses[0]
        if isinstance(clause, ast.expr):
            condition = lower.condition(clause)
            with scope.collecting() as body:
                lower_clauses(clauses[1:])
            scope.emit(If(condition, tuple(body)))
            return
        assert isinstance(clause, ast.comprehension)
        target = counter_name(scope, clause.target)
        loop = lower_range(lower, clause.iter, Variable(target, INT, declared=True))
        if name != "sum" and not counts:
            length = Apply("range_length", (loop.start, loop.stop, loop.step))
            scope.emit(If(Apply("<=", (length, ZERO)), nothing))
        with scope.collecting() as body, scope.hiding(target, loop.counter):
            lower_clauses(clauses[1:])
        scope.emit(replace(loop, body=tuple(body)))

    scope.emit(Assign(total, ZERO if name == "sum" else Identity(op)))
    if counts:
        scope.emit(Assign(seen, ZERO))
    lower_clauses([part for loop in generator.generators for part in (loop, *loop.ifs)])
    if counts:
        scope.emit(If(Apply("==", (scope.use(seen), ZERO)), nothing))
    return scope.use(total)


def counter_name(scope: Scope, target: ast.expr) -> str:
    if not isinstance(target, ast.Name):
        raise scope.mistake(target, "a loop over a range has one name", "write `for i in ...`")
    return target.id


def _inline(lower: "Expressions", node: ast.Call, function: Function) -> Value:
    caller = lower.scope
    if function.name in caller.callers:
        raise FollowOnError  # `check_functions` reports recursion
    given = _match_arguments(caller, node, function.args, required=len(function.args))
    values = lower.values(list(given.values()))
    scope = Scope(caller.unit, function.body, (*caller.callers, function.name))
    scope.span = caller.span
    for parameter, value in zip(given, values, strict=True):
        scope.parameter(parameter, value)
    scope.declare_doubtful()
    statements = function.body.statements
    returns = [part for top in statements for part in ast.walk(top) if isinstance(part, ast.Return)]
    if len(returns) == 1 and returns[0] is statements[-1] and returns[0].value is not None:
        caller.unit.lower_body(scope, statements[:-1])
        scope.span = scope.locate(returns[0])
        return type(lower)(scope).value(returns[0].value)
    mistakes = len(caller.unit.mistakes)
    with scope.collecting() as body:
        caller.unit.lower_body(scope, statements)
    caller.emit(Region(scope.end, tuple(body)))
    if len(caller.unit.mistakes) > mistakes:
        raise FollowOnError
    if scope.results is None:
        return None
    results = tuple(caller.use(result, caller.locate(node)) for result in scope.results)
    return results if len(results) > 1 else results[0]
