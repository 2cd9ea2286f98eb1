"""An op's table, as the pieces of source that `table.py.j2` arranges. See `opforge.table`."""

import ast
from dataclasses import dataclass

from opforge_gen.emit.formula_trees import tree_of
from opforge_gen.emit.literals import literal, place, tuple_of
from opforge_gen.emit.python_modules import (
    backward_name,
    backward_parameters,
    body_name,
    differentiated,
)
from opforge_gen.plan.contract import Contract, Detail, Failure
from opforge_gen.spec.formulas import names_in
from opforge_gen.spec.model import (
    BATCH,
    ArrayType,
    AttributeType,
    Backward,
    Entry,
    Formula,
    ListType,
    Op,
    Parameter,
    PythonBody,
    RecordType,
    Type,
    TypeVariable,
    arrays_of,
)
from opforge_gen.spec.sharding import implied_batch_rule


@dataclass(frozen=True)
class Result:
    """The named tuple of an entry with several outputs."""

    name: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Field:
    """A keyword argument: a plain value, or a collection with an item on each line."""

    name: str
    value: str = ""
    items: tuple[str, ...] = ()
    brackets: str = "()"


@dataclass(frozen=True)
class Part:
    """A keyword argument that is one of the table's classes, with a field on each line."""

    name: str
    constructor: str
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class EntryTable:
    place: str
    fields: tuple[Field, ...]
    parts: tuple[Part, ...]


def results_of(op: Op) -> dict[tuple[str, ...], Result]:
    """The op's named tuples, by their fields. Overloads with the same outputs share one."""
    stem = "".join(word[:1].upper() + word[1:] for word in op.name.split("_"))
    several = dict.fromkeys(output_names(entry) for entry in op.entries if len(entry.outputs) > 1)
    return {
        fields: Result(f"{stem}Result{number if number > 1 else ''}", fields)
        for number, fields in enumerate(several, 1)
    }


def output_names(entry: Entry) -> tuple[str, ...]:
    return tuple(output.name for output in entry.outputs)


def entry_tables(op: Op, contracts: tuple[Contract | None, ...]) -> list[EntryTable]:
    tables, first, results = [], 0, results_of(op)
    for index, (entry, contract) in enumerate(zip(op.entries, contracts, strict=True)):
        if isinstance(entry.body, PythonBody):
            parts = [Part("body", "Python", _present(_python(entry.body, index)))]
        else:
            assert contract is not None
            parts = [Part("body", "Kernel", _present(_kernel(entry, contract, first)))]
            first += len(entry.variants)
        if rules := _present(_parallel(entry)):
            parts.insert(0, Part("parallel", "Parallel", rules))
        if entry.backward:
            rule = _present(_backward(entry, entry.backward, index))
            parts.append(Part("backward", "Backward", rule))
        fields = _present(_entry(entry, results.get(output_names(entry))))
        tables.append(EntryTable(place(entry.span), fields, tuple(parts)))
    return tables


def _present(fields: list[Field]) -> tuple[Field, ...]:
    return tuple(field for field in fields if field.items or field.value)


def _plain(name: str, value: object) -> Field:
    """A field that is left out when it is false or empty."""
    return Field(name, literal(value) if value else "")


def _entry(entry: Entry, result: Result | None) -> list[Field]:
    arrays = [array for each in entry.args + entry.outputs for array in arrays_of(each.type)]
    dims = [dim for array in arrays for dim in array.dims]
    computed = {dim.text: dim.tree for dim in dims if not isinstance(dim.tree, ast.Name)}
    formulas = [f"{literal(text)}: {literal(tree_of(tree))}" for text, tree in computed.items()]
    return [
        Field("types", items=tuple(map(_variable, entry.types))),
        Field("args", items=tuple(map(_parameter, entry.args))),
        Field("outputs", items=tuple(map(_parameter, entry.outputs))),
        Field("result", result.name if result else ""),
        _plain("sizes", entry.sizes),
        Field("formulas", items=tuple(formulas), brackets="{}"),
        _named_formulas("lets", entry.lets),
        Field("requires", items=tuple(map(_formula, entry.requires))),
        _named_formulas("dynamic", entry.dynamic),
        _plain("options", entry.options),
    ]


def _parallel(entry: Entry) -> list[Field]:
    rules, implied = entry.parallel, implied_batch_rule(entry)
    split = [BATCH] * (implied == "split") + [dim for dim, _ in rules.split]
    reduce = [(BATCH, "sum")] * (implied == "reduce") + [rule[:2] for rule in rules.reduce]
    return [
        _plain("split", tuple(split)),
        _plain("reduce", dict(reduce)),
        _plain("linear", tuple(group for group, _ in rules.linear)),
        _plain("uses_offset", rules.uses_offset),
    ]


def _kernel(entry: Entry, contract: Contract, first: int) -> list[Field]:
    return [
        Field("first", literal(first)),
        Field("slots", literal(entry.slots)),
        _plain("elementwise", contract.elementwise),
        _plain("in_place", contract.in_place),
        _plain("splits_loops", contract.splits_loops),
        _plain("bounded", contract.bounded),
        _plain("zeroed", tuple(sorted(contract.zeroed))),
        _plain("any_stride", tuple(sorted(contract.any_stride))),
        Field("failures", items=tuple(map(_failure, contract.failures))),
    ]


def _python(body: PythonBody, index: int) -> list[Field]:
    function = Field("function", body_name(index))
    return [function, _plain("uses", body.uses), _plain("zeroed", body.zeroed)]


def _backward(entry: Entry, backward: Backward, index: int) -> list[Field]:
    return [
        Field("function", backward_name(index)),
        _plain("inputs", differentiated(entry, backward)),
        _plain("uses", backward_parameters(entry, backward)),
        _plain("auto", backward.auto),
    ]


def _construct(name: str, *arguments: object, **options: object) -> str:
    """A call of one of the table's classes, without the options that are false or empty."""
    given = [f"{key}={literal(value)}" for key, value in options.items() if value]
    return f"table.{name}({', '.join([*map(literal, arguments), *given])})"


def _variable(variable: TypeVariable) -> str:
    follows = dict(variable.follows)
    return _construct(
        "TypeVariable", variable.name, variable.dtypes, of=variable.of, follows=follows
    )


def _parameter(parameter: Parameter) -> str:
    inout = ", inout=True" if parameter.inout else ""
    default = f", default={literal(parameter.default)}" if parameter.has_default else ""
    return f"table.Parameter({literal(parameter.name)}, {_type(parameter.type)}{inout}{default})"


def _type(declared: Type) -> str:
    match declared:
        case ArrayType(element, batched, dims):
            return _construct("Array", element, tuple(dim.text for dim in dims), batched=batched)
        case RecordType(kind, fields, extent):
            arrays = ", ".join(f"{literal(name)}: {_type(array)}" for name, array in fields)
            return f"table.Record({literal(kind)}, {{{arrays}}}, {literal(extent.text)})"
        case AttributeType(kind, choices):
            return _construct("Attribute", kind, choices=choices)
        case ListType(varying=sizes):
            every = [dim for array in arrays_of(declared) for dim in array.dims]
            varying = dict.fromkeys(dim.text for dim in every if {*names_in(dim)} & {*sizes})
            items = tuple_of(list(map(_type, declared.items)))
            return f"table.List({items}{f', {literal(tuple(varying))}' if varying else ''})"


def _formula(formula: Formula) -> str:
    return _construct("Formula", formula.text, tree_of(formula.tree))


def _named_formulas(field: str, formulas: tuple[tuple[str, Formula], ...]) -> Field:
    items = tuple(f"{literal(name)}: {_formula(formula)}" for name, formula in formulas)
    return Field(field, items=items, brackets="{}")


def _failure(failure: Failure) -> str:
    parts = [literal(part) if isinstance(part, str) else _detail(part) for part in failure.message]
    return f"table.Failure({literal(failure.exception)}, {tuple_of(parts)})"


def _detail(detail: Detail) -> str:
    return _construct(
        "Detail", detail.index, detail.kind, format_spec=detail.format_spec, choices=detail.choices
    )
