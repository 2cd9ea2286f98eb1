"""The keys that a body is compiled against: `types`, `args`, `output` and `infer_meta`."""

import ast
import graphlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from opforge_gen.spec.dtypes import read_types
from opforge_gen.spec.formulas import check_condition, check_size, names_in, summed_in
from opforge_gen.spec.mistakes import Mistake, listed, quoted
from opforge_gen.spec.model import (
    AttributeType,
    Formula,
    ListType,
    Parameter,
    RecordType,
    Type,
    TypeVariable,
    arrays_of,
)
from opforge_gen.spec.nodes import Node
from opforge_gen.spec.python_syntax import parse_formula
from opforge_gen.spec.scope import Role, Scope
from opforge_gen.spec.type_syntax import parse_parameter
from opforge_gen.spec.values import as_fields, as_items, as_scalar

_CALL_KEYWORDS = ("out", "axis", "keepdims")


@dataclass(frozen=True)
class Signature:
    types: tuple[TypeVariable, ...]
    args: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    sizes: tuple[str, ...]
    lets: tuple[tuple[str, Formula], ...]
    requires: tuple[Formula, ...]
    dynamic: tuple[tuple[str, Formula], ...]


def read_signature(fields: dict[str, Node], scope: Scope) -> Signature:
    """The parts that are valid. `scope.mistakes` gains a fault if a body cannot do without one."""
    mistakes = scope.mistakes
    faults = mistakes.faults
    types = read_types(fields.get("types"), scope)
    args = _parameters(fields.get("args"), "an argument", scope)
    outputs = _parameters(fields.get("output"), "an output", scope)
    scope.arguments = {arg.name: arg for arg in args}
    complete = mistakes.faults == faults

    meta_keys = ("let", "require", "dynamic")
    meta = mistakes.attempt(
        as_fields, fields.get("infer_meta"), meta_keys, "`require: [n > 0]`", mistakes
    )
    if meta is None:
        scope.doubt(fields["infer_meta"])
        meta = {}
    lets = _named_formulas(meta.get("let"), "a derived size", scope)
    dynamic = _named_formulas(meta.get("dynamic"), "a dynamic size", scope)
    _bind_sizes(args, scope)

    for formula in [*lets.values(), *dynamic.values(), *_shape_formulas(args, outputs, scope)]:
        mistakes.attempt(check_size, formula, scope)
    requires = [
        mistakes.harmless().attempt(_condition, item, scope)
        for item in as_items(meta.get("require"))
    ]
    _check_call(args, outputs, scope)
    if complete:
        _check_batch(args, outputs, scope)
        _check_dynamic(args, outputs, scope)
        _check_resolved(types, args, outputs, scope)
    formulas = [*lets.values(), *dynamic.values(), *filter(None, requires)]
    return Signature(
        types,
        tuple(_with_varying(arg, args + outputs, formulas) for arg in args),
        outputs,
        tuple(scope.named("a size")),
        mistakes.attempt(_in_dependency_order, lets) or (),
        tuple(filter(None, requires)),
        tuple(dynamic.items()),
    )


def _extents_of(held: Type) -> list[Formula]:
    items = held.items if isinstance(held, ListType) else (held,)
    return [item.extent for item in items if isinstance(item, RecordType)]


def _dims_of(held: Type) -> list[Formula]:
    return [dim for array in arrays_of(held) for dim in array.dims]


def _with_varying(
    arg: Parameter, parameters: tuple[Parameter, ...], formulas: list[Formula]
) -> Parameter:
    """A list's items may differ in a container's row count, and in a size that is summed, unless
    something else needs the size to have one value."""
    if not isinstance(arg.type, ListType):
        return arg
    others = [each.type for each in parameters if each is not arg]
    formulas = formulas + [dim for held in others for dim in _dims_of(held) + _extents_of(held)]
    totals = [name for formula in formulas for name in summed_in(formula)]
    counts = [
        name
        for item in arg.type.items
        if isinstance(item, RecordType)
        for _, array in item.fields
        for name in names_in(array.dims[0])
    ]
    own = dict.fromkeys(name for dim in _dims_of(arg.type) for name in names_in(dim))
    shared = Counter(name for formula in formulas for name in names_in(formula)) - Counter(totals)
    varying = [name for name in own if name in counts + totals and name not in shared]
    return replace(arg, type=replace(arg.type, varying=tuple(varying)))


def _parameters(node: Node | None, role: Role, scope: Scope) -> tuple[Parameter, ...]:
    parameters = []
    for key, value in scope.pairs(node, "`x: T[..., n]`"):
        scope.declare(key.text, role, key.span)
        if parameter := scope.mistakes.attempt(parse_parameter, key, value, scope):
            parameters.append(parameter)
        else:
            scope.doubt(key)
            scope.doubt(value)
    return tuple(parameters)


def _formula(node: Node) -> Formula:
    return parse_formula(as_scalar(node, "a formula such as `n - 1` or `n > 0`").whole)


def _condition(node: Node, scope: Scope) -> Formula:
    formula = _formula(node)
    check_condition(formula, scope)
    return formula


def _named_formulas(node: Node | None, role: Role, scope: Scope) -> dict[str, Formula]:
    formulas = {}
    for key, value in scope.pairs(node, "`m: n - 1`"):
        scope.declare(key.text, role, key.span)
        with scope.mistakes.caught():
            formulas[key.text] = _formula(value)
    return formulas


def _bind_sizes(args: tuple[Parameter, ...], scope: Scope) -> None:
    for arg in args:
        for dim in _dims_of(arg.type) + _extents_of(arg.type):
            match dim.tree:
                case ast.Name(name) | ast.BinOp(
                    ast.Name(name), ast.Add() | ast.Sub(), ast.Constant(int())
                ):
                    if name not in scope.roles:
                        scope.declare(name, "a size", dim.span)


def _shape_formulas(
    args: tuple[Parameter, ...], outputs: tuple[Parameter, ...], scope: Scope
) -> Iterator[Formula]:
    """Every dimension and extent but the dynamic dimensions of outputs."""
    dynamic = scope.named("a dynamic size")
    for arg in args:
        yield from _dims_of(arg.type) + _extents_of(arg.type)
    for output in outputs:
        yield from (dim for dim in _dims_of(output.type) if dim.text not in dynamic)
        yield from _extents_of(output.type)


def _in_dependency_order(lets: dict[str, Formula]) -> tuple[tuple[str, Formula], ...]:
    uses = {name: [used for used in names_in(lets[name]) if used in lets] for name in lets}
    try:
        return tuple((name, lets[name]) for name in graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        first, *others = circle = error.args[1][:-1]
        raise Mistake(
            lets[first].span,
            f"derived sizes depend on each other in a circle: {listed(circle)}",
            "derive one of them from the sizes of arguments",
            *((lets[name].span, f"{quoted(name)} is derived here") for name in others),
        ) from None


def _check_call(args: tuple[Parameter, ...], outputs: tuple[Parameter, ...], scope: Scope) -> None:
    harmless = scope.mistakes.harmless()
    defaulted = None
    for arg in args:
        if arg.name in _CALL_KEYWORDS:
            harmless.add(
                arg.span,
                f"`{arg.name}` cannot name an argument: it is a keyword of every call",
                f"rename it, or remove it and let callers pass `{arg.name}=`",
            )
        if arg.has_default:
            defaulted = arg
        elif defaulted:
            harmless.add(
                arg.span,
                f"{quoted(arg.name)} has no default, but follows an argument that has one",
                "move it up, or give it a default",
                (defaulted.span, "this one has a default"),
            )
    for output in outputs:
        if isinstance(output.type, AttributeType) and output.type.kind != "Any":
            cause, suggestion = "must be an array", "for one number, write `float64[]` or `int64[]`"
        elif output.inout:
            cause, suggestion = "cannot be `inout`", "move it to `args`"
        elif output.has_default:
            cause, suggestion = "cannot have a default", "remove the default"
        else:
            continue
        scope.mistakes.add(output.span, f"the output {quoted(output.name)} {cause}", suggestion)


def is_batched(parameter: Parameter) -> bool:
    return any(array.batched for array in arrays_of(parameter.type))


def _check_batch(args: tuple[Parameter, ...], outputs: tuple[Parameter, ...], scope: Scope) -> None:
    if any(map(is_batched, args)):
        return
    for output in filter(is_batched, outputs):
        scope.mistakes.add(
            output.span,
            f"the output {quoted(output.name)} has a batch, `...`, but no argument has one",
            "start an argument's dimensions with `...`, or remove it here",
        )


def _check_dynamic(
    args: tuple[Parameter, ...], outputs: tuple[Parameter, ...], scope: Scope
) -> None:
    batched = next(filter(is_batched, args), None)
    used = {
        name
        for parameter in args + outputs
        for dim in _dims_of(parameter.type)
        for name in names_in(dim)
    }
    for name in scope.named("a dynamic size"):
        if batched:
            scope.mistakes.add(
                scope.spans[name],
                f"an op with a batch cannot have the dynamic size {quoted(name)}",
                "remove `...`, or pad the output to its upper bound and return a count too",
                (batched.span, "this argument has a batch"),
            )
        elif name not in used:
            scope.mistakes.add(
                scope.spans[name],
                f"the dynamic size {quoted(name)} is not a dimension of any output",
                "use it in an output's shape, or remove it",
            )


def _check_resolved(
    types: tuple[TypeVariable, ...],
    args: tuple[Parameter, ...],
    outputs: tuple[Parameter, ...],
    scope: Scope,
) -> None:
    """A call must decide each variable, or at least each that decides an output's dtype."""

    def elements(parameters: tuple[Parameter, ...]) -> set[str]:
        return {array.element for parameter in parameters for array in arrays_of(parameter.type)}

    required = elements(tuple(arg for arg in args if not arg.optional))
    needed = elements(outputs) | required
    for variable in reversed(types):
        if variable.of is not None:
            if variable.name in needed and len(variable.dtypes) > 1:
                needed.add(variable.of)
        elif len(variable.dtypes) == 1 or variable.name in required:
            continue
        elif variable.name in needed or variable.name not in elements(args):
            scope.mistakes.add(
                variable.span,
                f"no required argument decides the type variable {quoted(variable.name)}",
                "use it in an argument, give it one dtype, derive it with `of`, or remove it",
            )
