"""Checks `parallel` against an entry's shapes, and completes it."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace

from opforge_gen.diagnostics import Span
from opforge_gen.spec.formulas import names_in
from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted
from opforge_gen.spec.model import (
    BATCH,
    ArrayType,
    AttributeType,
    Code,
    DerivedBody,
    Entry,
    Formula,
    Function,
    KernelBody,
    ListType,
    Parameter,
    PythonBody,
    RecordType,
    arrays_of,
)


def check_parallel(entry: Entry, mistakes: Mistakes) -> None:
    rules = entry.parallel
    for dim, span in rules.split:
        with mistakes.caught():
            _check_cut(entry, dim, span)
            for output in entry.outputs:
                if not _has(output, dim):
                    cause = f"{quoted(dim)} cannot be split: the output `{output.name}` lacks it"
                    raise Mistake(span, cause, f"if that is a sum, write `reduce: {{{dim}: sum}}`")
    for dim, reduction, span in rules.reduce:
        with mistakes.caught():
            _check_cut(entry, dim, span)
            for output in entry.outputs:
                if not _has(output, dim):
                    _check_partial(entry, output, reduction, span)
    for group, span in rules.linear:
        with mistakes.caught():
            for output in entry.outputs:
                _check_partial(entry, output, "sum", span)
            for arg in entry.args:
                if arg.inout and arg.name not in group:
                    cause = f"{quoted(arg.name)} is updated in place, so it would be a partial sum"
                    raise Mistake(span, cause, f"list it too: `[{', '.join((*group, arg.name))}]`")


def _items(parameter: Parameter) -> list[ArrayType | RecordType]:
    held = parameter.type
    if isinstance(held, AttributeType):
        return []
    return list(held.items) if isinstance(held, ListType) else [held]


def _dims(item: ArrayType | RecordType) -> tuple[list[Formula], list[Formula]]:
    """The dimensions that can be cut, and those that count a container's rows or sequences."""
    if isinstance(item, ArrayType):
        return list(item.dims), []
    if item.kind == "SelectedRows":
        count, *rest = dict(item.fields)["value"].dims
        return [item.extent, *rest], [count]
    count, *rest = dict(item.fields)["values"].dims
    return rest, [count, item.extent]


def _has(parameter: Parameter, dim: str) -> bool:
    items = _items(parameter)
    if dim == BATCH:
        return bool(items) and all(isinstance(item, ArrayType) and item.batched for item in items)
    return bool(items) and all(dim in [each.text for each in _dims(item)[0]] for item in items)


def _check_cut(entry: Entry, dim: str, span: Span) -> None:
    def refuse(reason: str, place: Span) -> Mistake:
        cause = f"{quoted(dim)} cannot be cut: {reason}"
        return Mistake(span, cause, "remove it from the rule", (place, "declared here"))

    for parameter in entry.args + entry.outputs:
        name = quoted(parameter.name)
        if parameter.inout and not _has(parameter, dim):
            raise refuse(f"{name} is updated in place, and lacks it", parameter.span)
        if isinstance(parameter.type, ListType) and dim in parameter.type.varying:
            raise refuse(f"it differs among the items of {name}", parameter.span)
        for item in _items(parameter):
            dims, counts = _dims(item)
            if any(dim in names_in(count) for count in counts):
                raise refuse(f"it counts the rows or sequences of {name}", parameter.span)
            for each in dims:
                if each.text != dim and dim in names_in(each):
                    raise refuse(f"it is inside the formula {quoted(each.text)}", each.span)
            if [each.text for each in dims].count(dim) > 1:
                raise refuse(f"{name} has it twice", parameter.span)
            is_height = isinstance(item, RecordType) and dims and dims[0].text == dim
            if is_height and (other := _tied_to_rows(entry, parameter, counts[0])):
                raise refuse(f"{quoted(other.name)} follows the rows of {name}", other.span)


def _tied_to_rows(entry: Entry, owner: Parameter, count: Formula) -> Parameter | None:
    """A plain array that is as long as the rows of a `SelectedRows`, of which a rank keeps some."""
    for parameter in entry.args + entry.outputs:
        dense = [item for item in _items(parameter) if isinstance(item, ArrayType)]
        names = {name for item in dense for dim in item.dims for name in names_in(dim)}
        if parameter is not owner and names & {*names_in(count)}:
            return parameter
    return None


def _check_partial(entry: Entry, output: Parameter, reduction: str, span: Span) -> None:
    items, dynamic = _items(output), dict(entry.dynamic)
    sparse = [item for item in items if isinstance(item, RecordType) and item.kind != "LoDTensor"]
    if not items:
        reason = "it is not an array"
    elif sparse and reduction != "sum":
        reason = "the rows of a `SelectedRows` add up"
    elif not sparse and any(d.text in dynamic for a in arrays_of(output.type) for d in a.dims):
        reason = "it has a dynamic size, on which the ranks might differ"
    else:
        return
    cause = f"the output {quoted(output.name)} cannot be a partial {reduction}: {reason}"
    raise Mistake(span, cause, "remove the rule", (output.span, "declared here"))


def implied_batch_rule(entry: Entry) -> str | None:
    """`split` or `reduce`, for the batch of a kernel that declares nothing about it."""
    declared = [rule[0] for rule in (*entry.parallel.split, *entry.parallel.reduce)]
    if not isinstance(entry.body, KernelBody | DerivedBody) or BATCH in declared:
        return None
    if not entry.batched or any(arg.inout and not _has(arg, BATCH) for arg in entry.args):
        return None
    accumulated = [output for output in entry.outputs if not _has(output, BATCH)]
    if not all(isinstance(output.type, ArrayType) for output in accumulated):
        return None
    return "reduce" if accumulated else "split"


def link_parallel(entry: Entry, functions: Mapping[str, Function]) -> Entry:
    """Notes whether the body, or a helper that it calls, asks where its pieces lie."""
    if not entry.cut_dims or not isinstance(entry.body, KernelBody | PythonBody):
        return entry
    called: set[str] = set()
    pending = [entry.body.code]
    while pending:
        found = set(_names(pending.pop())) - called
        called |= found
        pending += [functions[name].body for name in found & functions.keys()]
    return replace(entry, parallel=replace(entry.parallel, uses_offset="offset" in called))


def _names(code: Code) -> Iterator[str]:
    nodes = (node for statement in code.statements for node in ast.walk(statement))
    return (node.id for node in nodes if isinstance(node, ast.Name))
