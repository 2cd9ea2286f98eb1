"""Runs an op on one rank's pieces. Nothing here communicates."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .containers import LoDTensor, SelectedRows
from .dtypes import dtype_named
from .refusal import refusing_as
from .resolution import Call, resolve
from .sbp import Partial, Split, stretch
from .shapes import Shapes
from .signatures import Signature, core_axes, shape_of, tensors_of
from .table import BATCH, Array, Operand

if TYPE_CHECKING:
    from .op import Op


class Share(NamedTuple):
    """A rank's part in a signature along one mesh axis."""

    signature: Signature
    position: int  # of the rank
    ranks: int
    held: range | None = None  # of the axis that is cut; None for that of `numpy.array_split`


def take_piece(value: Any, axis: int, held: range) -> Any:
    """A view of a stretch of one axis. The rows of a `SelectedRows` count from its start."""
    if isinstance(value, LoDTensor):
        return LoDTensor(take_piece(value.values, axis, held), value.lod)
    if not isinstance(value, SelectedRows):
        return value[(slice(None),) * axis + (slice(held.start, held.start + len(held)),)]
    if axis:
        return SelectedRows(value.rows, take_piece(value.value, axis, held), value.height)
    mine = (held.start <= value.rows) & (value.rows < held.start + len(held))
    return SelectedRows(value.rows[mine] - held.start, value.value[mine], len(held))


def run_piece(op: "Op", share: Share, /, *args: Any, **kwargs: Any) -> Any:
    """What one rank computes, given the whole arguments of a call and one of its signatures.

    `Split` inputs are cut here, as views. For a `Partial` input, pass the rank's own summand.

        for signature in signatures_for(op, weight, ids):
            first = run_piece(op, Share(signature, 0, 2, range(0, 5)), weight, ids)
    """
    given = (*args, *kwargs.values())
    with refusing_as(op.__name__):
        call = resolve(op.table, given, tuple(kwargs))
        shapes = Shapes(call)

    def piece(name: str, value: Any) -> Any:
        sbp = share.signature.inputs[name]
        if not isinstance(sbp, Split):
            return value
        return take_piece(value, sbp.axis, _held(name, shape_of(value), [share])[sbp.axis])

    values = replaced(call, {arg.name: piece(arg.name, value) for arg, value in tensors_of(call)})
    local = local_op(op, call, shapes, [share])
    return local(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))


def place_of(call: Call, name: str) -> tuple[int, int | None]:
    """An input's position among the arguments, and in its list if it is an item."""
    argument, _, index = name.partition("[")
    return call.positions[argument], int(index[:-1]) if index else None


def replaced(call: Call, inputs: dict[str, Any]) -> list[Any]:
    """The values of a call, with others for some inputs."""
    values = list(call.values)
    for name, value in inputs.items():
        position, index = place_of(call, name)
        if index is None:
            values[position] = value
        else:
            values[position] = [*values[position][:index], value, *values[position][index + 1 :]]
    return values


def local_op(op: "Op", call: Call, shapes: Shapes, shares: Sequence[Share]) -> Callable[..., Any]:
    """The op for one rank's pieces of a whole call, with a share for each mesh axis."""
    cuts, is_idle = {}, False
    for share in shares:
        if share.signature.rule in ("split", "reduce"):
            (dim,) = share.signature.subject
            arg, shape, axis = next(
                (arg, shape_of(value), sbp.axis)
                for arg, value in tensors_of(call)
                if isinstance(sbp := share.signature.inputs[arg.name], Split)
            )
            held = _held(arg.name, shape, shares)
            is_idle |= share.signature.rule == "reduce" and share.position > 0 and not held[axis]
            if dim != BATCH:
                first, *rest = core_axes(shapes, arg, len(shape))[dim]
                step = math.prod(shape[each] for each in rest)
                cuts[dim] = held[first].start * step, shape[first] * step
    outputs = [operand for operand in call.entry.operands if operand.is_output]
    is_dense = all(isinstance(output.type, Array) for output in call.entry.outputs)
    if is_idle and is_dense and all(None not in shapes.of_output(each) for each in outputs):
        return _identities(call, shapes, outputs, shares)
    is_wanted = any(0 not in shapes.of_output(operand) for operand in outputs)
    return op.on_piece(cuts, runs_if_empty=is_wanted) if cuts else op


def _held(name: str, shape: tuple[Any, ...], shares: Sequence[Share]) -> list[range]:
    held = [range(size or 0) for size in shape]
    for share in shares:
        sbp = {**share.signature.inputs, **share.signature.outputs}[name]
        if isinstance(sbp, Split):
            even = stretch(held[sbp.axis], share.position, share.ranks)
            held[sbp.axis] = even if share.held is None else share.held
    return held


def _identities(
    call: Call, shapes: Shapes, outputs: list[Operand], shares: Sequence[Share]
) -> Callable[..., Any]:
    """Stands in for the op where a piece of a reduced dimension is empty."""
    fills = []
    for output in outputs:
        dtype = dtype_named(call.dtype(output))
        spread = [share.signature.outputs[output.name] for share in shares]
        fill = next((sbp.identity(dtype) for sbp in spread if isinstance(sbp, Partial)), 0)
        shape = tuple(map(len, _held(output.name, shapes.of_output(output), shares)))
        fills.append((shape, fill, dtype))
    result = call.entry.result

    def identities(*_: Any, **__: Any) -> Any:
        arrays = [np.full(*each) for each in fills]
        return result(*arrays) if result else next(iter(arrays), None)

    return identities
