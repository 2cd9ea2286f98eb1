"""An op's signatures, as the pieces of source that `package.pyi.j2` arranges.

The stub's own names start with an underscore, since an op may be called `int` or `tuple`.
"""

import math
from dataclasses import dataclass

from opforge_gen.emit.literals import literal
from opforge_gen.spec.model import AttributeType, Entry, ListType, Op, Parameter, RecordType, Type

_ATTRIBUTES = {
    "int": "_typing.SupportsIndex",
    "float": "_typing.SupportsFloat",
    "bool": "_builtins.bool",
    "str": "_builtins.str",
}


@dataclass(frozen=True)
class Signature:
    parameters: tuple[str, ...]
    returns: str


@dataclass(frozen=True)
class ResultStub:
    name: str
    fields: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class OpStub:
    results: tuple[ResultStub, ...]
    methods: tuple[tuple[str, tuple[Signature, ...]], ...]


def stub_of(op: Op) -> OpStub:
    results: dict[tuple[tuple[str, str], ...], ResultStub] = {}

    def returns(entry: Entry, meta: bool) -> str:
        fields = tuple((output.name, _output(output.type, meta)) for output in entry.outputs)
        if len(fields) < 2:
            return fields[0][1] if fields else "None"
        name = f"_{op.name}_result{len(results) + 1}"
        return results.setdefault(fields, ResultStub(name, fields)).name

    methods = []
    for method, meta in (("__call__", False), ("infer_meta", True)):
        signatures = (Signature(_parameters(e, meta), returns(e, meta)) for e in op.entries)
        methods.append((method, tuple(dict.fromkeys(signatures))))
    pullback = "_typing.Callable[..., _typing.Any]"
    differentiable = [entry for entry in op.entries if entry.backward]
    if differentiable:
        calls = (_parameters(entry, meta=False, writes=False) for entry in differentiable)
        methods.append(("vjp", tuple(Signature(call, pullback) for call in dict.fromkeys(calls))))
    return OpStub(tuple(results.values()), tuple(methods))


def _parameters(entry: Entry, meta: bool, writes: bool = True) -> tuple[str, ...]:
    receiver = "_self" if any(arg.name == "self" for arg in entry.args) else "self"
    array = "_Array | _opforge.Meta" if meta else "_Array"
    out = array
    if len(entry.outputs) > 1:
        out = f"_builtins.tuple[{', '.join([f'{array} | None'] * len(entry.outputs))}]"
    options = [option for option in entry.options if writes or option != "out"]
    axis = "_Axes" if "keepdims" in options else "_typing.SupportsIndex"
    spelled = {
        "axis": f"axis: {axis} = -1",
        "keepdims": "keepdims: _builtins.bool = False",
        "out": f"out: {out} | None = None",
    }
    keywords = ["*", *(spelled[option] for option in options)] if options else []
    return (receiver, *(_argument(arg, meta) for arg in entry.args), *keywords)


def _accepted(declared: Type, inout: bool, meta: bool) -> str:
    match declared:
        case AttributeType("enum", choices):
            return f"_typing.Literal[{', '.join(map(literal, choices))}]"
        case AttributeType(kind):
            return _ATTRIBUTES.get(kind, "_typing.Any")
        case RecordType(kind):
            return f"_opforge.{kind}" + f" | _opforge.{kind}Meta" * meta
        case ListType():
            items = " | ".join(_accepted(item, inout, meta) for item in declared.items)
            return f"_typing.Sequence[{items}]"
    return ("_Writable" if inout else "_ArrayLike") + " | _opforge.Meta" * meta


def _argument(arg: Parameter, meta: bool) -> str:
    annotation = _accepted(arg.type, arg.inout, meta)
    if not arg.has_default:
        return f"{arg.name}: {annotation}"
    has_literal = not isinstance(arg.default, float) or math.isfinite(arg.default)
    default = literal(arg.default) if has_literal else "..."
    return f"{arg.name}: {annotation}{' | None' * arg.optional} = {default}"


def _output(declared: Type, meta: bool) -> str:
    match declared:
        case RecordType(kind):
            return f"_opforge.{kind}{'Meta' * meta}"
        case AttributeType() | ListType() if meta:
            return "None"
        case AttributeType():
            return "_typing.Any"
        case ListType():
            return f"_builtins.list[{' | '.join(_output(item, meta) for item in declared.items)}]"
    return "_opforge.Meta" if meta else "_Array"
