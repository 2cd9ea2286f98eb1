"""Expands an op's `parallel` rules into SBP signatures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from .refusal import refusing_as
from .resolution import Call, resolve
from .sbp import Broadcast, Partial, Sbp, Split
from .shapes import Shapes
from .table import BATCH, Array, Attribute, Entry, List, Operand, Parameter, Record, Table

if TYPE_CHECKING:
    from .op import Op

_WHOLE, _SUMMED = Broadcast(), Partial("sum")


@dataclass(frozen=True)
class Signature:
    """If the inputs are spread like this along a mesh axis, so are the outputs of a local call.

    `inputs` has the arrays and containers that were passed, a list's items as `xs[0]` and so on.
    A `SelectedRows` counts as the matrix that it stands for, and a `LoDTensor` as its values.
    """

    rule: Literal["split", "reduce", "linear", "broadcast"]
    subject: tuple[str, ...]  # the dimension that is cut, `...` for the batch; or the partial sums
    inputs: Mapping[str, Sbp]
    outputs: Mapping[str, Sbp]

    def __str__(self) -> str:
        return _arrow(self.inputs, self.outputs)


def signatures_for(op: "Op", /, *args: Any, **kwargs: Any) -> list[Signature]:
    """The signatures of one call, in the order that breaks ties. An array may be a `Meta`."""
    with refusing_as(op.__name__):
        call = resolve(op.table, (*args, *kwargs.values()), tuple(kwargs))
        return expand(call, Shapes(call))


def expand(call: Call, shapes: Shapes) -> list[Signature]:
    rules, inputs = call.entry.parallel, tensors_of(call)
    found = []
    for dim in (*rules.split, *rules.reduce):
        rest = Partial(rules.reduce[dim]) if dim in rules.reduce else _WHOLE
        for cut in _batch_cuts(call, shapes) if dim == BATCH else _core_cuts(call, shapes, dim):
            found.append(
                Signature(
                    "reduce" if dim in rules.reduce else "split",
                    (dim,),
                    {arg.name: cut.get(arg.name, _WHOLE) for arg, _ in inputs},
                    {output.name: cut.get(output.name, rest) for output in call.entry.outputs},
                )
            )
    for group in rules.linear:
        members = [arg for arg, _ in inputs if arg.name.partition("[")[0] in group]
        if members and all(_keeps_sums(call, arg) for arg in members):
            spread = {arg.name: _SUMMED if arg in members else _WHOLE for arg, _ in inputs}
            found.append(Signature("linear", group, spread, _all(call.entry.outputs, _SUMMED)))
    whole = {arg.name: _WHOLE for arg, _ in inputs}
    return [*found, Signature("broadcast", (), whole, _all(call.entry.outputs, _WHOLE))]


def tensors_of(call: Call) -> list[tuple[Parameter, Any]]:
    """The arguments that can be sharded, with a list's items on their own."""
    return [pair for pair in call.arguments() if not isinstance(pair[0].type, Attribute)]


def matrix_dims(declared: Array | Record | List | Attribute) -> tuple[str, ...]:
    """The core dimensions that a `Split` counts."""
    if isinstance(declared, List):
        return matrix_dims(declared.items[0])
    if isinstance(declared, Record):
        first, *rest = declared.fields[declared.data_field].dims
        return (declared.extent if declared.kind == "SelectedRows" else first, *rest)
    return declared.dims if isinstance(declared, Array) else ()


def core_axes(shapes: Shapes, parameter: Parameter, ndim: int) -> dict[str, list[int]]:
    """The axes of each core dimension: several where `axis=` merges them."""
    dims = matrix_dims(parameter.type)
    if _is_batched(parameter.type) and len(dims) == 1:
        return {dims[0]: shapes.axes(parameter.name, ndim)}
    return {dim: [axis] for axis, dim in enumerate(dims, ndim - len(dims))}


def shape_of(value: Any) -> tuple[Any, ...]:
    """The shape that a `Split` counts the axes of."""
    if hasattr(value, "height"):
        return (value.height, *value.value.shape[1:])
    return tuple(getattr(getattr(value, "values", value), "shape", ()))


def _all(parameters: tuple[Parameter, ...], sbp: Sbp) -> dict[str, Sbp]:
    return {parameter.name: sbp for parameter in parameters}


def _is_batched(declared: Array | Record | List | Attribute) -> bool:
    item = declared.items[0] if isinstance(declared, List) else declared
    return isinstance(item, Array) and item.batched


def _output_ndim(shapes: Shapes, output: Parameter) -> int:
    item = output.type.items[0] if isinstance(output.type, List) else output.type
    if not isinstance(item, Array):
        return len(matrix_dims(item))
    return len(shapes.of_output(Operand(output.name, item, output, None, is_output=True)))


def _batch_cuts(call: Call, shapes: Shapes) -> Iterator[dict[str, Sbp]]:
    """An input that is broadcast along an axis of the batch stays whole."""
    cuts: list[dict[str, Sbp]] = [{} for _ in shapes.batch]
    for arg, value in tensors_of(call):
        if _is_batched(arg.type):
            shape = shape_of(value)
            core = [axis for axes in core_axes(shapes, arg, len(shape)).values() for axis in axes]
            batch = [axis for axis in range(len(shape)) if axis not in core]
            for position, axis in enumerate(batch, len(cuts) - len(batch)):
                if shape[axis] == shapes.batch[position]:
                    cuts[position][arg.name] = Split(axis)
    for output in call.entry.outputs:
        if _is_batched(output.type):
            ndim = _output_ndim(shapes, output)
            core = list(range(len(cuts), ndim))
            if core and "axis" in call.entry.options:
                core = shapes.axes(output.name, ndim)
            batch = [axis for axis in range(ndim) if axis not in core]
            for cut, axis in zip(cuts, batch, strict=True):
                cut[output.name] = Split(axis)
    return iter(cuts)


def _core_cuts(call: Call, shapes: Shapes, dim: str) -> Iterator[dict[str, Sbp]]:
    ranks = [(arg, len(shape_of(value))) for arg, value in tensors_of(call)]
    if not any(dim in matrix_dims(arg.type) for arg, _ in ranks):
        return  # only absent arguments have it
    ranks += [(output, _output_ndim(shapes, output)) for output in call.entry.outputs]
    places = {
        each.name: core_axes(shapes, each, ndim)[dim]
        for each, ndim in ranks
        if dim in matrix_dims(each.type)
    }
    counts = {len(axes) for axes in places.values()}
    if len(counts) == 1:
        # Only along the first of several merged axes is a piece one stretch, with an offset.
        for position in range(counts.pop())[: 1 if call.entry.parallel.uses_offset else None]:
            yield {name: Split(axes[position]) for name, axes in places.items()}


def _keeps_sums(call: Call, arg: Parameter) -> bool:
    """Partial sums wrap and round in their own dtype, so they cannot pass through a cast."""
    operand, data = [pair for pair in call.inputs() if pair[0].parameter == arg][
        isinstance(arg.type, Record) and arg.type.kind == "SelectedRows"
    ]
    dtype = call.dtype(operand)
    results = [
        call.dtype(each)
        for each in call.entry.operands
        if each.is_output and each.field not in ("rows", "offsets")
    ]
    if dtype == "bool" or ("int" in dtype and any(result != dtype for result in results)):
        return False
    return not hasattr(data, "dtype") or data.dtype.name == dtype


class Listing(tuple[str, ...]):
    """Lines that print as lines."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "\n".join(self)


def listing(table: Table) -> Listing:
    """Every signature of an op, with dimensions by their names."""
    return Listing(dict.fromkeys(line for entry in table.entries for line in _lines(entry)))


def _lines(entry: Entry) -> Iterator[str]:
    rules = entry.parallel
    inputs = tuple(arg for arg in entry.args if not isinstance(arg.type, Attribute))

    def cut(parameters: tuple[Parameter, ...], dim: str, rest: Sbp) -> dict[str, object]:
        return {
            each.name: f"Split({dim})"
            if (_is_batched(each.type) if dim == BATCH else dim in matrix_dims(each.type))
            else rest
            for each in parameters
        }

    for dim in (*rules.split, *rules.reduce):
        rest = Partial(rules.reduce[dim]) if dim in rules.reduce else _WHOLE
        yield _arrow(cut(inputs, dim, _WHOLE), cut(entry.outputs, dim, rest))
    for group in rules.linear:
        spread = {arg.name: _SUMMED if arg.name in group else _WHOLE for arg in inputs}
        yield _arrow(spread, _all(entry.outputs, _SUMMED))
    yield _arrow(_all(inputs, _WHOLE), _all(entry.outputs, _WHOLE))


def _arrow(inputs: Mapping[str, object], outputs: Mapping[str, object]) -> str:
    sides = [
        ", ".join(f"{name}: {sbp}" for name, sbp in side.items()) for side in (inputs, outputs)
    ]
    return f"{sides[0]} -> {sides[1] or 'None'}"
