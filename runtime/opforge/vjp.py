"""Makes the pullbacks of all the calls that have one fingerprint."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import NDArray
from .containers import LoDTensor, SelectedRows
from .cotangents import cotangent_of
from .dtypes import KINDS, Kind
from .expectations import Expected
from .handover import Given, frozen, gather, sources_of
from .refusal import Refusal
from .resolution import Call
from .table import Parameter, arrays_of
from .validation import validate


class Vjp:
    def __init__(self, op: Callable[..., Any], call: Call) -> None:
        entry, backward = call.entry, call.entry.backward
        if backward is None:
            where = " for these arguments" * any(each.backward for each in call.table.entries)
            raise Refusal(
                TypeError, f"there is no gradient{where}: the definition has no `backward`"
            )
        if call.option("out", None) is not None:
            raise Refusal(TypeError, "vjp takes no `out`")
        if backward.auto and any(KINDS[dtype] == Kind.COMPLEX for dtype in call.dtypes.values()):
            raise Refusal(TypeError, "`backward: auto` does not differentiate complex numbers")
        shapes = validate(call)
        self._op, self._name, self._function = op, call.table.name, backward.function
        self._arguments = sources_of(call, shapes, [arg.name for arg in entry.args])
        self._inouts = [index for index, arg in enumerate(entry.args) if arg.inout]

        outputs = [output.name for output in entry.outputs]
        self._grad_names = [f"grad_{name}" for name in outputs]
        self._expected = [
            Expected(call, shapes, output, name)
            for output, name in zip(entry.outputs, self._grad_names, strict=True)
        ]
        self._inexact = [i for i, output in enumerate(entry.outputs) if _is_inexact(call, output)]
        # The function's arguments are picked from: what the call gives, the outputs, the gradients.
        known = [name for name in backward.uses if name not in outputs + self._grad_names]
        self._known = sources_of(call, shapes, known)
        self._picks = list(map((known + outputs + self._grad_names).index, backward.uses))
        self._needs_outputs = any(name in outputs for name in backward.uses)
        self._needs_grad = [name in backward.uses for name in self._grad_names]
        self._inputs = [
            (call.positions.get(arg.name, 0), cotangent_of(call, shapes, arg))
            for arg in entry.args
            if arg.name in backward.inputs
        ]
        self.is_constant = not any(cotangent for _, cotangent in self._inputs)

    def __call__(self, given: Given) -> Callable[..., Any]:
        try:
            known = gather(self._known, given)
            known += self._forward(given) if self._needs_outputs else [None] * len(self._expected)
        except Refusal as refusal:
            raise refusal.for_op(self._name) from refusal.__cause__

        def pullback(*grads: Any) -> Any:
            """The gradients of the inputs, from those of the outputs."""
            try:
                gradients = self._pull(given, known, grads)
            except Refusal as refusal:
                raise refusal.for_op(self._name) from refusal.__cause__
            return gradients[0] if len(gradients) == 1 else tuple(gradients)

        return pullback

    def _forward(self, given: Given) -> list[Any]:
        values = gather(self._arguments, given)
        for index in self._inouts:
            values[index] = copy.deepcopy(values[index])
        made = self._op(*values)
        return [frozen(made)] if len(self._expected) == 1 else list(map(frozen, made))

    def _pull(self, given: Given, known: list[Any], grads: tuple[Any, ...]) -> list[Any]:
        grads = self.for_every_output(grads)
        values = known.copy()
        sizes: dict[str, int] = {}
        for index, grad in enumerate(grads):
            if grad is not None:
                grad = frozen(self._expected[index].gradient(grad, sizes))
            elif self._needs_grad[index]:
                grad = frozen(self._zeros(index, given))
            values.append(grad)
        if self.is_constant:
            return [None] * len(self._inputs)
        gradients = self._function(*[values[pick] for pick in self._picks])
        taken: list[NDArray] = []
        return [
            cotangent and cotangent.finish(gradient, given[position], taken)
            for (position, cotangent), gradient in zip(self._inputs, gradients, strict=True)
        ]

    def for_every_output(self, grads: tuple[Any, ...]) -> tuple[Any, ...]:
        """A caller may leave out the gradients of integer and bool outputs."""
        if len(grads) == len(self._expected):
            return grads
        if len(grads) != len(self._inexact):
            names = ", ".join(self._grad_names)
            reason = f"the pullback takes ({names}), but was given {len(grads)} gradients"
            raise Refusal(TypeError, reason)
        by_output = dict(zip(self._inexact, grads, strict=True))
        return tuple(map(by_output.get, range(len(self._expected))))

    def _zeros(self, index: int, given: Given) -> Any:
        array = self._expected[index].array
        if array and None not in array.inner:
            return np.zeros(array.inner, array.dtype)
        return _zeros_like(self._forward(given)[index])  # only running it shows the shape


def _is_inexact(call: Call, output: Parameter) -> bool:
    elements = [array.element for array in arrays_of(output.type)]
    kinds = [KINDS[call.dtypes.get(element, element)] for element in elements]
    return max(kinds, default=Kind.FLOAT) >= Kind.FLOAT


def _zeros_like(value: Any) -> Any:
    if isinstance(value, SelectedRows):
        return SelectedRows(value.rows, np.zeros_like(value.value), value.height)
    if isinstance(value, LoDTensor):
        return LoDTensor(np.zeros_like(value.values), value.lod)
    return list(map(_zeros_like, value)) if isinstance(value, list) else np.zeros_like(value)
