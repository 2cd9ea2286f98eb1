"""Reads one entry of a definition file: an op or a function."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from opforge_gen.diagnostics import Span
from opforge_gen.spec.bodies import Bodies
from opforge_gen.spec.checking import read_reference, read_samples, read_tolerance
from opforge_gen.spec.cython_bodies import C_KEYS, read_cython
from opforge_gen.spec.limits import MAX_OPERANDS, MAX_SLOTS
from opforge_gen.spec.mistakes import Mistake, Mistakes, closest, quoted
from opforge_gen.spec.model import (
    AttributeType,
    CythonBody,
    Entry,
    Function,
    KernelBody,
    ListType,
    Parallel,
    Parameter,
    PythonBody,
)
from opforge_gen.spec.nodes import Mapping, Node, Scalar
from opforge_gen.spec.rules import read_backward, read_parallel
from opforge_gen.spec.scope import Scope
from opforge_gen.spec.sharding import check_parallel
from opforge_gen.spec.signature import Signature, read_signature
from opforge_gen.spec.values import as_fields, as_items, as_name, as_scalar, is_empty

_BODY_KEYS = ("kernel", "cython", "python")
_OP_KEYS = (
    *("op", "doc", "overload", "types", "args", "output", "infer_meta", "parallel"),
    *_BODY_KEYS,
    *C_KEYS,
    *("backward", "reference", "samples", "tolerance"),
)
_FUNCTION_KEYS = ("function", "doc", "args", "body")

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Declaration:
    """An entry's claim to a name, which stands even if the rest of it is wrong."""

    name: str
    span: Span
    is_op: bool
    overload: str | None
    definition: Entry | Function | None


def read_entry(node: Node, bodies: Bodies, mistakes: Mistakes) -> Declaration:
    how = "start it with `- op: name` or `- function: name`"
    if not isinstance(node, Mapping):
        raise Mistake(node.span, "this entry is not a mapping of keys to values", how)
    keys = [key.text for key, _ in node.pairs]
    is_op = "op" in keys or closest("function", keys) is None
    fields = as_fields(node, _OP_KEYS if is_op else _FUNCTION_KEYS, "`op: name`", mistakes)
    name_key, what = ("op", "an op") if is_op else ("function", "a function")
    if name_key not in fields:
        raise Mistake(node.span, "this entry has no name", how)
    name = as_scalar(fields[name_key], f"the name of {what}")
    mistakes.attempt(as_name, name, what)
    scope = Scope(mistakes.harmless())
    if not is_op:
        function = mistakes.attempt(_function, name, fields, bodies, scope)
        return Declaration(name.text, name.span, is_op, None, function)
    label = mistakes.attempt(_label, fields["overload"], mistakes) if "overload" in fields else None
    return Declaration(name.text, name.span, is_op, label, _op(name, label, fields, bodies, scope))


def _label(node: Node, mistakes: Mistakes) -> str:
    label = as_scalar(node, "a label such as `sparse`")
    mistakes.attempt(as_name, label, "an overload")
    return label.text


def _function(
    name: Scalar, fields: dict[str, Node], bodies: Bodies, scope: Scope
) -> Function | None:
    for item in as_items(fields.get("args")):
        with scope.mistakes.caught():
            argument = as_scalar(item, "a list of names without types, such as `[x, y]`")
            scope.declare(argument.text, "an argument", argument.span)
    if "body" not in fields:
        raise Mistake(name.span, f"the function {quoted(name.text)} has no body", "add `body: |`")
    body = bodies.read(fields["body"], "body", scope.roles)
    if scope.mistakes.faults:
        return None
    return Function(name.text, tuple(scope.roles), body, name.span)


def _op(
    name: Scalar, label: str | None, fields: dict[str, Node], bodies: Bodies, scope: Scope
) -> Entry | None:
    signature = read_signature(fields, scope)
    body = scope.mistakes.attempt(_body, name, fields, signature, bodies, scope)
    # The body can be checked whatever is wrong with the other keys.
    lenient = dataclasses.replace(scope, mistakes=scope.mistakes.harmless())

    def optional(key: str, read: Callable[[Node, Scope], _Value]) -> _Value | None:
        if key not in fields or is_empty(fields[key]):
            return None
        return lenient.mistakes.attempt(read, fields[key], lenient)

    doc = optional("doc", _doc)
    parallel = optional("parallel", read_parallel)
    reference = optional("reference", read_reference)
    samples = optional("samples", read_samples)
    tolerance = optional("tolerance", read_tolerance)
    backward = optional("backward", read_backward)
    if body is None or scope.mistakes.faults:
        return None
    entry = Entry(
        name=name.text,
        overload=label,
        doc=doc or "",
        span=name.span,
        **vars(signature),
        body=body,
        parallel=parallel or Parallel(),
        reference=reference,
        samples=samples or (),
        tolerance=tolerance,
        backward=backward,
    )
    check_parallel(entry, lenient.mistakes)
    _check_limits(entry, scope.mistakes)
    return None if scope.mistakes.faults else entry


def _doc(node: Node, _: Scope) -> str:
    if not isinstance(node, Scalar):
        raise Mistake(
            node.span,
            "YAML has read this doc as a mapping or a list",
            "put it in quotes, or write it on the lines below `doc: |`",
        )
    return node.text.strip()


def _body(
    name: Scalar, fields: dict[str, Node], signature: Signature, bodies: Bodies, scope: Scope
) -> KernelBody | PythonBody | CythonBody:
    keys = [key for key in fields if key in _BODY_KEYS]
    if not keys:
        raise Mistake(name.span, f"the op {quoted(name.text)} has no body", "add `kernel: |`")
    key, *others = keys
    if others:
        raise Mistake(
            fields[others[0]].span,
            f"an op has one body, and this has both `{key}` and `{others[0]}`",
            "keep one of them",
            (fields[key].span, "the first body"),
        )
    beside = {option: fields[option] for option in C_KEYS if option in fields}
    if key != "cython":
        for option, node in beside.items():
            cause = f"`{option}` belongs to a `cython` body, and this op has a `{key}` body"
            scope.mistakes.harmless().add(node.span, cause, "remove it")
    names = {*scope.roles, *scope.doubtful}
    if key == "python":
        return bodies.read_python(fields[key], names)
    for parameter in signature.args + signature.outputs:
        scope.mistakes.attempt(_check_compilable, parameter, key)
    if key == "cython":
        return read_cython(fields[key], beside, scope.mistakes)
    return KernelBody(bodies.read(fields[key], key, names))


def _check_compilable(parameter: Parameter, key: str) -> None:
    match parameter.type:
        case ListType():
            kind, suggestion = "list", "declare each array on its own"
        case AttributeType("str"):
            kind, suggestion = "str", "list the choices, as in `enum(sum, mean)`"
        case AttributeType("Group" | "Channel" | "Any" as other):
            kind, suggestion = other, "use an array, `int`, `float`, `bool` or `enum(...)`"
        case _:
            return
    cause = f"{quoted(parameter.name)} has the type `{kind}`, which a `{key}` body cannot take"
    raise Mistake(parameter.span, cause, f"{suggestion}, or write a `python` body")


def _check_limits(entry: Entry, mistakes: Mistakes) -> None:
    if len(entry.operands) > MAX_OPERANDS:
        mistakes.add(
            entry.operands[MAX_OPERANDS].parameter.span,
            f"an op can have at most {MAX_OPERANDS} arrays, and this has {len(entry.operands)}",
            "stack arrays of one shape, or split the op",
        )
    if len(entry.slots) > MAX_SLOTS:
        mistakes.add(
            entry.span,
            f"an op can have at most {MAX_SLOTS} sizes and attributes, "
            f"and this has {len(entry.slots)}",
            "pass related numbers as one array, or split the op",
        )
