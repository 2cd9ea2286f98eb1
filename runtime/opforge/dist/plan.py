"""How a rank carries out all the calls that have the same layouts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..dtypes import dtype_named
from ..op import Op
from ..pieces import Share, local_op, place_of
from ..refusal import Refusal
from ..resolution import Call
from ..sbp import Split
from ..shapes import Shapes
from ..signatures import expand, tensors_of
from ..table import Array, Attribute, Kernel, Operand, Parameter, Record
from .choice import Choice, choose
from .contents import checksum_of, layout_of
from .layout import Layout, shown
from .ledger import token_of
from .moves import move
from .tensor import GlobalTensor


class Plan:
    """`call` has Metas for the global tensors, and `plain` names its other arrays."""

    def __init__(
        self, op: Op, call: Call, shapes: Shapes, inputs: dict[str, Layout], plain: list[str]
    ) -> None:
        entry, mesh = call.entry, next(iter(inputs.values())).mesh
        updated = [arg.name for arg, _ in call.arguments() if arg.inout]
        _check_row_order(call, inputs)
        choice = choose(expand(call, shapes), inputs, updated)
        places = zip(choice.signatures, mesh.coordinates, mesh.shape, strict=True)
        self.function = local_op(op, call, shapes, [Share(*place) for place in places])
        self._name, self._ledger, self._keywords = op.__name__, mesh._ledger, call.keywords
        self._plain = [(name, *place_of(call, name)) for name in plain]
        self._inputs = [
            (name, *place_of(call, name), layout, choice.steps[name])
            for name, layout in inputs.items()
        ]
        self._moves = any(step.traffic for steps in choice.steps.values() for step in steps)
        self._outputs = [_Output(call, shapes, each, choice, inputs) for each in entry.outputs]
        self._tuple = entry.result
        self._is_dynamic = any(output.layout is None for output in self._outputs)
        is_shared = mesh.group.size > 1 and any(s.rule != "broadcast" for s in choice.signatures)
        self.may_differ = is_shared and _may_fail(call, inputs)
        is_direct = not (self._plain or any(choice.steps.values()))
        has_lists = any(index is not None for _, _, index, _, _ in self._inputs)
        takes_any = Attribute("Any") in entry.attributes.values()
        # The result's layout, if a call is nothing more than `function` on the pieces.
        self.direct: Layout | None = None
        if is_direct and len(self._outputs) == 1 and not (has_lists or takes_any):
            self.direct = self._outputs[0].layout

    def __call__(self, given: tuple[Any, ...]) -> Any:
        if self._plain or self._moves:
            self._compare(given)
        values = list(given)
        for name, position, index, layout, steps in self._inputs:
            value = given[position] if index is None else given[position][index]
            local = value._local if type(value) is GlobalTensor else value
            if steps:
                local = move(local, layout, steps, self._name, name)
            if index is None:
                values[position] = local
            else:
                values[position] = items = list(values[position])
                items[index] = local

        def work() -> list[Any]:
            made = call_with(self.function, values, self._keywords)
            each = made if self._tuple else [made][: len(self._outputs)]
            return [output.wrap(local) for output, local in zip(self._outputs, each, strict=True)]

        if self.may_differ:
            results = self._ledger.together(
                self._name, work, self._mark if self._is_dynamic else None
            )
        else:
            results = work()
        return self._tuple(*results) if self._tuple else next(iter(results), None)

    def _compare(self, given: tuple[Any, ...]) -> None:
        statement = self._name
        for name, position, index in self._plain:
            value = given[position] if index is None else given[position][index]
            statement += f", with the checksum {checksum_of(value):08x} for the plain array {name}"
        self._ledger.agree(statement)

    def _mark(self, results: list[Any]) -> int:
        """Of the sizes that only running the op shows."""
        pairs = zip(self._outputs, results, strict=True)
        found = [result for output, result in pairs if output.layout is None]
        tensors = [item for each in found for item in (each if isinstance(each, list) else [each])]
        return token_of(" ".join(each._layout.text for each in tensors))


class _Output:
    def __init__(
        self,
        call: Call,
        shapes: Shapes,
        output: Parameter,
        choice: Choice,
        inputs: dict[str, Layout],
    ) -> None:
        self._mesh = next(iter(inputs.values())).mesh
        self._spread = choice.spread_of(output.name)
        self._is_opaque = isinstance(output.type, Attribute)
        self._extents = {
            sbp.axis: inputs[name].shape[cut.axis]
            for sbp, signature in zip(self._spread, choice.signatures, strict=True)
            for name, cut in signature.inputs.items()
            if isinstance(sbp, Split) and isinstance(cut, Split)
        }
        self.layout = None  # if it is known beforehand
        if isinstance(output.type, Array):
            operand = Operand(output.name, output.type, output, None, is_output=True)
            shape: tuple[Any, ...] = shapes.of_output(operand)
            if None not in shape:
                dtype = dtype_named(call.dtype(operand))
                self.layout = Layout(self._mesh, self._spread, shape, dtype)

    def wrap(self, local: Any) -> Any:
        if self.layout or self._is_opaque:
            return GlobalTensor(local, self.layout) if self.layout else local
        if isinstance(local, list):
            return list(map(self.wrap, local))
        return GlobalTensor(local, layout_of(local, self._mesh, self._spread, self._extents))


def call_with(function: Callable[..., Any], values: Any, keywords: tuple[str, ...]) -> Any:
    """The last of the values are those of the keywords."""
    if not keywords:
        return function(*values)
    count = len(values) - len(keywords)
    return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))


def _check_row_order(call: Call, inputs: dict[str, Layout]) -> None:
    """Rows that the ranks list separately have no order for another array to follow."""
    for arg, _ in tensors_of(call):
        layout = inputs[arg.name]
        if isinstance(arg.type, Record) and layout.count is None:
            [count] = arg.type.fields["rows"].dims
            for other in call.entry.operands:
                is_listing = other.is_output and other.field is not None
                if other.parameter != arg and not is_listing and count in other.type.dims:
                    reason = f"{other.name} follows the rows of {arg.name}, which are spread as"
                    advice = "convert it first with .to(), which lists them rank by rank"
                    raise Refusal(ValueError, f"{reason} {shown(layout.spread)}; {advice}")


def _may_fail(call: Call, inputs: dict[str, Layout]) -> bool:
    """Whether an error or a result's size can depend on what is in a rank's pieces."""
    entry = call.entry
    if not isinstance(entry.body, Kernel) or entry.body.failures or entry.dynamic:
        return True
    declared = [each.type for each in entry.outputs]
    if any(each.kind != "array" for each in inputs.values()) or not all(
        isinstance(each, Array) for each in declared
    ):
        return True
    return any(
        "int" in call.dtype(operand) and not np.can_cast(value.dtype, call.dtype(operand))
        for operand, value in call.inputs()
        if hasattr(value, "dtype")
    )
