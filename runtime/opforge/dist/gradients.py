"""`vjp` on global tensors: the `backward` expressions run on them, op by op."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrangement import arrange
from ..arrays import NDArray, unshared
from ..containers import SelectedRows
from ..cotangents import Cotangent
from ..dtypes import KINDS, dtype_named, name_of
from ..expectations import ExpectedArray
from ..op import Op
from ..pieces import replaced
from ..refusal import Refusal, refusing_as
from ..resolution import Call
from ..sbp import Broadcast, Partial, Sbp, Split
from ..shapes import Shapes
from ..signatures import tensors_of
from ..summing import sum_to
from ..table import Array, Attribute, List, Parameter, operands_of
from ..vjp import Vjp
from .calls import input_of, resolved
from .contents import layout_of, with_data
from .creation import lent
from .layout import whole
from .mesh import Mesh
from .plan import call_with
from .tensor import GlobalTensor, converted


def vjp(
    first: GlobalTensor, op: Op, given: tuple[Any, ...], keywords: tuple[str, ...]
) -> Callable[..., Any]:
    mesh = first.placement
    call, shapes, values = resolved(mesh, op, given, keywords)
    with refusing_as(op.__name__):
        rule = Vjp(op, call)
    inputs = {arg.name: input_of(call, values, arg.name) for arg, _ in tensors_of(call)}
    declared = [arg.type for arg, _ in tensors_of(call)] + [out.type for out in call.entry.outputs]
    if all(isinstance(each, Array) for each in declared):
        return _Pullback(mesh, op, call, shapes, rule, inputs)
    # The expressions of such ops reach into their containers and lists, so they need them whole.
    gathered = {name: _gathered(value, mesh, op, name) for name, value in inputs.items()}
    arguments = replaced(call, gathered)
    pullback = call_with(op.vjp, arguments, keywords)

    def whole_pullback(*grads: Any) -> Any:
        with refusing_as(op.__name__):
            each = [
                _gathered(grad, mesh, op, "a gradient") for grad in rule.for_every_output(grads)
            ]
        if any(isinstance(grad, SelectedRows) for grad in each):
            made = call_with(op, copy.deepcopy(arguments), keywords)
            each = list(map(_in_order_of, made if call.entry.result else [made], each))
        return _wrapped(pullback(*each), mesh)

    return whole_pullback


def _gathered(value: Any, mesh: Mesh, op: Op, name: str) -> Any:
    if value is None or type(value) in (int, float):
        return value
    if isinstance(value, list) and any(isinstance(item, GlobalTensor) for item in value):
        return [_gathered(item, mesh, op, name) for item in value]
    tensor = lent(value, mesh, f"{op.__name__}: {name}")
    return converted(tensor, whole(mesh), op.__name__, name).local


def _in_order_of(output: Any, grad: Any) -> Any:
    """Cutting the height sorts rows by rank, but keeps the order among the repeats of one row."""
    if not (isinstance(output, SelectedRows) and isinstance(grad, SelectedRows)):
        return grad
    wanted, found = (np.argsort(each.rows, kind="stable") for each in (output, grad))
    if not np.array_equal(output.rows[wanted], grad.rows[found]):
        return grad
    return SelectedRows(output.rows, grad.value[found[np.argsort(wanted)]], grad.height)


def _wrapped(value: Any, mesh: Mesh) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_wrapped(item, mesh) for item in value)
    return None if value is None else GlobalTensor(value, layout_of(value, mesh, whole(mesh), {}))


class _Pullback:
    """The gradients of the inputs, from those of the outputs."""

    def __init__(
        self, mesh: Mesh, op: Op, call: Call, shapes: Shapes, rule: Vjp, inputs: dict[str, Any]
    ) -> None:
        self._mesh, self._op, self._call, self._shapes, self._rule = mesh, op, call, shapes, rule
        entry = call.entry
        assert entry.backward is not None
        self._backward = entry.backward
        self._known = {arg.name: self._argument(arg, inputs) for arg in entry.args}
        self._arguments = list(self._known.values())
        self._outputs = {
            f"grad_{each.name}": ExpectedArray(call, shapes, each, f"grad_{each.name}")
            for each in entry.operands
            if each.is_output
        }
        outputs = [output.name for output in entry.outputs]
        if any(name in self._backward.uses for name in outputs):
            made = zip(outputs, self._forward(), strict=True)
            self._known |= {name: lent(value, mesh, name) for name, value in made}
        for name in self._backward.uses:
            if name in call.dtypes:
                self._known[name] = dtype_named(call.dtypes[name])
            elif name not in self._known and name not in self._outputs:
                self._known[name] = shapes.sizes[name]

    def _argument(self, arg: Parameter, inputs: dict[str, Any]) -> Any:
        """In the dtype that the op computes in, with its core dimensions last."""
        if isinstance(arg.type, Attribute) or self._call.value(arg.name) is None:
            return self._call.value(arg.name)
        items = []
        for item, _ in self._call.items(arg):
            [operand] = operands_of(item, is_output=False)
            dtype, value = dtype_named(self._call.dtype(operand)), inputs[item.name]
            value = value if hasattr(value, "dtype") else np.array(value).astype(dtype)
            tensor = lent(value, self._mesh, f"{self._op.__name__}: {item.name}")
            items.append(_inward(tensor, dtype, arrange(self._shapes, operand, tensor.shape)))
        return items if isinstance(arg.type, List) else items[0]

    def _forward(self) -> tuple[Any, ...]:
        pairs = zip(self._call.entry.args, self._arguments, strict=True)
        made = self._op(*(copy.deepcopy(value) if arg.inout else value for arg, value in pairs))
        return made if isinstance(made, tuple) else (made,)

    def __call__(self, *grads: Any) -> Any:
        with refusing_as(self._op.__name__):
            values = self._known.copy()
            for index, grad in enumerate(self._rule.for_every_output(grads)):
                name = list(self._outputs)[index]
                if grad is not None or name in self._backward.uses:
                    values[name] = self._gradient(index, self._outputs[name], grad)
            args = [arg for arg in self._call.entry.args if arg.name in self._backward.inputs]
            made: Any = [None] * len(args)
            if not self._rule.is_constant:
                made = self._backward.function(*(values[name] for name in self._backward.uses))
            taken: list[NDArray] = []
            results = [self._finish(*pair, taken) for pair in zip(args, made, strict=True)]
        return results[0] if len(results) == 1 else tuple(results)

    def _gradient(self, index: int, expected: ExpectedArray, grad: Any) -> GlobalTensor:
        label = f"{self._op.__name__}: {expected.label}"
        shape = self._forward()[index].shape if None in expected.shape else expected.shape
        zeros = np.broadcast_to(np.zeros((), expected.dtype), shape)
        tensor = lent(zeros if grad is None else grad, self._mesh, label)
        is_wider = KINDS[name_of(tensor.dtype)] > KINDS[name_of(expected.dtype)]
        if tensor._layout.kind != "array" or is_wider:
            raise TypeError(f"{label} is {tensor._layout.text}, but must be {expected.dtype}")
        if tensor.shape != shape:
            raise ValueError(f"{label} has the shape {tensor.shape}, but must have {shape}")
        return _inward(tensor, expected.dtype, expected.arrangement)

    def _finish(self, arg: Parameter, gradient: Any, taken: list[NDArray]) -> Any:
        items = [_Cotangent(self._call, self._shapes, *item) for item in self._call.items(arg)]
        if not any(item.exists for item in items):
            return None
        is_list = isinstance(arg.type, List)
        each = (
            gradient if is_list and isinstance(gradient, list | tuple) else [gradient] * len(items)
        )
        results = [
            item.finish(lent(one, self._mesh, arg.name), None, taken) if item.exists else None
            for item, one in zip(items, each, strict=True)
        ]
        return results if is_list else results[0]


def _inward(tensor: GlobalTensor, dtype: np.dtype[Any], arrangement: Any) -> GlobalTensor:
    tensor = tensor if tensor.dtype == dtype else tensor.astype(dtype)
    moved: GlobalTensor = arrangement.inward(tensor) if arrangement else tensor
    return moved


class _Cotangent(Cotangent):
    def finish(self, gradient: Any, value: Any, taken: list[NDArray]) -> GlobalTensor:
        mesh = gradient.placement
        if isinstance(gradient.local, SelectedRows) and self._arrangement:
            dense = converted(gradient, whole(mesh), "vjp", self._label).local.to_dense()
            gradient = _wrapped(dense, mesh)
        if isinstance(gradient.local, SelectedRows):
            if gradient.shape != self._shape:
                reason = f"is a matrix of shape {gradient.shape}, but must be of {self._shape}"
                raise Refusal(ValueError, f"{self._label} {reason}")
        else:
            if gradient.shape not in (self._final, self._full):
                zeros = np.broadcast_to(np.zeros((), gradient.dtype), gradient.shape)
                gradient = gradient + _wrapped(self._broadcast(zeros), mesh)
            gradient = _summed(gradient, self._shape)
            if self._arrangement:
                gradient = self._arrangement.outward(gradient)
        local = with_data(gradient.local, lambda data: unshared(self._cast(data), taken))
        return GlobalTensor(local, replace(gradient._layout, dtype=self._dtype))


def _summed(gradient: GlobalTensor, shape: tuple[int, ...]) -> GlobalTensor:
    """Sums over the dimensions that were broadcast. Where those are split, the sum is partial."""
    if gradient.shape == shape:
        return gradient
    spread = gradient._layout.spread
    additive = tuple(
        Broadcast() if sbp in (Partial("max"), Partial("min")) else sbp for sbp in spread
    )
    gradient = converted(gradient, additive, "vjp", "a gradient")
    lead = gradient.ndim - len(shape)

    def after(sbp: Sbp) -> Sbp:
        if not isinstance(sbp, Split):
            return sbp
        is_kept = sbp.axis >= lead and shape[sbp.axis - lead] == gradient.shape[sbp.axis]
        return Split(sbp.axis - lead) if is_kept else Partial()

    layout = replace(gradient._layout, spread=tuple(map(after, additive)), shape=shape)
    local = sum_to(gradient.local, tuple(map(len, layout.held())))
    return GlobalTensor(local, replace(layout, dtype=local.dtype))
