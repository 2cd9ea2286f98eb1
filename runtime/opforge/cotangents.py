"""Turns what a `backward` expression gives for an input into the gradient that the caller gets."""

from typing import Any

import numpy as np

from .arrangement import arrange
from .arrays import NDArray, as_array, unshared
from .containers import LoDTensor, SelectedRows
from .conversion import describe, dtype_of
from .dtypes import KINDS, WEAK, Kind, dtype_named
from .refusal import Refusal
from .resolution import Call
from .shapes import Shapes
from .summing import sum_to
from .table import List, Parameter, Record, operands_of


class Cotangent:
    """Of an array or a container."""

    def __init__(self, call: Call, shapes: Shapes, arg: Parameter, value: Any) -> None:
        field = arg.type.data_field if isinstance(arg.type, Record) else None
        [operand] = [each for each in operands_of(arg, is_output=False) if each.field == field]
        data = getattr(value, field) if field else value
        self._label = f"the gradient of {arg.name}"
        self.exists = KINDS[dtype_of(data)] >= Kind.FLOAT
        self._dtype = dtype_named(call.dtype(operand) if type(data) in WEAK else dtype_of(data))
        self._is_real = KINDS[dtype_of(data)] == Kind.FLOAT
        if self._is_real and self._dtype.kind == "c":
            self._dtype = np.finfo(self._dtype).dtype
        self._arrangement = arrange(shapes, operand, np.shape(data))
        self._shape = self._arrangement.inner if self._arrangement else np.shape(data)
        core = self._shape[len(self._shape) - len(operand.type.dims) :]
        self._full: tuple[Any, ...] = (*shapes.batch, *core)
        # The gradient of an output that is summed over the batch has none, so an expression may
        # lack batch dimensions that it still has to be counted along.
        outputs = [each for each in call.entry.operands if each.is_output]
        self._may_lack_batch = not all(each.type.batched for each in outputs)
        is_summed = not (operand.type.batched and self._may_lack_batch)
        self._final = self._shape if is_summed else self._full

    def finish(self, gradient: Any, value: Any, taken: list[NDArray]) -> Any:
        """`value` is the input. The result shares no memory with the arrays `taken`."""
        if not self.exists:
            return None
        if isinstance(value, LoDTensor):
            data = gradient.values if isinstance(gradient, LoDTensor) else gradient
            return LoDTensor(self._dense(data, taken), list(map(np.array, value.lod)))
        if isinstance(value, SelectedRows):
            return self._of_rows(gradient, value, taken)
        if isinstance(gradient, SelectedRows):
            if self._arrangement:
                return self._dense(gradient.to_dense(), taken)
            self._check_matrix(gradient, self._shape)
            data = unshared(self._cast(gradient.value), taken)
            return SelectedRows(unshared(gradient.rows, taken), data, gradient.height)
        return self._dense(gradient, taken)

    def _of_rows(self, gradient: Any, value: SelectedRows, taken: list[NDArray]) -> SelectedRows:
        """Each listed row gets the gradient of the matrix's row that it adds to."""
        self._check_matrix(gradient, (value.height, *self._shape[1:]))
        if not isinstance(gradient, SelectedRows):
            data = gradient[value.rows]
        elif np.array_equal(gradient.rows, value.rows):
            data = gradient.value
        else:
            merged = gradient.merged()
            listed = np.isin(value.rows, merged.rows)
            data = np.zeros(self._shape, merged.value.dtype)
            data[listed] = merged.value[np.searchsorted(merged.rows, value.rows[listed])]
        return SelectedRows(value.rows.copy(), unshared(self._cast(data), taken), value.height)

    def _check_matrix(self, gradient: Any, shape: tuple[int, ...]) -> None:
        is_sparse = isinstance(gradient, SelectedRows)
        found = (gradient.height, *gradient.value.shape[1:]) if is_sparse else np.shape(gradient)
        if found != shape:
            reason = f"{self._label} is a matrix of shape {found}, but must be of {shape}"
            raise Refusal(ValueError, reason)

    def _dense(self, gradient: Any, taken: list[NDArray]) -> NDArray:
        if not isinstance(gradient, np.ndarray | np.generic | int | float | complex):
            raise Refusal(TypeError, f"{self._label} must be an array, not {describe(gradient)}")
        array = as_array(self._label, gradient)
        if array.shape != self._final and array.shape != self._full:
            array = self._broadcast(array)
        if array.shape != self._shape:
            array = sum_to(array, self._shape)
        if array.dtype != self._dtype:
            array = self._cast(array)
        return unshared(self._arrangement.outward(array) if self._arrangement else array, taken)

    def _broadcast(self, array: NDArray) -> NDArray:
        aligned = zip(array.shape[::-1], self._full[::-1], strict=False)
        fits = array.ndim <= len(self._full) and all(size in (1, full) for size, full in aligned)
        if not fits or not (self._may_lack_batch or array.ndim in (0, len(self._full))):
            reason = f"{self._label} has the shape {array.shape}, but must have {self._full}"
            raise Refusal(ValueError, reason)
        return np.broadcast_to(array, self._full)

    def _cast(self, array: NDArray) -> NDArray:
        return (array.real if self._is_real else array).astype(self._dtype, copy=False)


class ListCotangent:
    def __init__(self, call: Call, shapes: Shapes, arg: Parameter) -> None:
        self._name = arg.name
        self._items = [Cotangent(call, shapes, *item) for item in call.items(arg)]
        self.exists = any(item.exists for item in self._items)

    def finish(self, gradient: Any, value: Any, taken: list[NDArray]) -> list[Any]:
        """A gradient that is not a list is that of every item."""
        each = gradient if isinstance(gradient, list | tuple) else [gradient] * len(value)
        if len(each) != len(value):
            reason = f"the gradient of {self._name} has {len(each)} items, not {len(value)}"
            raise Refusal(ValueError, reason)
        triples = zip(self._items, each, value, strict=True)
        return [cotangent.finish(one, item, taken) for cotangent, one, item in triples]


def cotangent_of(call: Call, shapes: Shapes, arg: Parameter) -> Cotangent | ListCotangent | None:
    """None for an input that is absent, or of integers or bools."""
    value = call.value(arg.name)
    if value is None:
        return None
    is_list = isinstance(arg.type, List)
    found = ListCotangent(call, shapes, arg) if is_list else Cotangent(call, shapes, arg, value)
    return found if found.exists else None
