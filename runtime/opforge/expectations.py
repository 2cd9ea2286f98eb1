"""Checks what Python code or a caller hands back against what InferMeta says of an output."""

from typing import Any

import numpy as np

from .arrangement import arrange
from .arrays import NDArray, as_array, unshared
from .containers import LoDTensor, SelectedRows
from .conversion import describe
from .dtypes import KINDS, WEAK, dtype_named, name_of
from .refusal import Refusal
from .resolution import Call
from .shapes import Shapes, same_shape
from .table import Attribute, List, Operand, Parameter, Record, operands_of

_NUMBERS = (np.ndarray, np.generic, int, float, complex)


class ExpectedArray:
    """One array of an output, in the shape that the caller sees."""

    def __init__(self, call: Call, shapes: Shapes, operand: Operand, label: str) -> None:
        self.label = f"{label}.{operand.field}" if operand.field else label
        self.dtype = dtype_named(call.dtype(operand))
        self.shape: tuple[Any, ...] = shapes.of_output(operand)
        self.arrangement = arrange(shapes, operand, self.shape)
        self.inner = self.arrangement.inner if self.arrangement else self.shape
        bounds = shapes.sizes.bounds
        self._dynamic = [
            (axis, dim, bounds[dim]) for axis, dim in enumerate(operand.type.dims) if dim in bounds
        ]

    def result(self, value: Any, sizes: dict[str, int]) -> NDArray:
        """What a body made, in the exact dtype. `sizes` collects the dynamic ones."""
        if not isinstance(value, _NUMBERS) and not hasattr(value, "__dlpack__"):
            raise Refusal(TypeError, f"{self.label} must be an array, not {describe(value)}")
        array = as_array(self.label, value)
        if array.dtype != self.dtype:
            if type(value) not in WEAK and name_of(array.dtype) != name_of(self.dtype):
                reason = f"{self.label} is {array.dtype}, but must be {self.dtype}"
                raise Refusal(TypeError, reason)
            array = self._cast(array)
        self._check_shape(array, self.inner, sizes)
        return self.arrangement.outward(array) if self.arrangement else array

    def gradient(self, value: Any, sizes: dict[str, int]) -> NDArray:
        """What a caller passed for the output's gradient, as `backward` takes it."""
        if value is None or isinstance(value, SelectedRows | LoDTensor):
            raise Refusal(TypeError, f"{self.label} must be an array, not {describe(value)}")
        array = as_array(self.label, value)
        if array.dtype != self.dtype:
            array = self._cast(array)
        self._check_shape(array, self.shape, sizes)
        return self.arrangement.inward(array) if self.arrangement else array

    def _cast(self, array: NDArray) -> NDArray:
        kind = KINDS.get(name_of(array.dtype))
        if kind is None or kind > KINDS[name_of(self.dtype)]:
            raise Refusal(TypeError, f"{self.label} is {array.dtype}, but must be {self.dtype}")
        cast = array.astype(self.dtype)
        if self.dtype.kind in "iu" and not np.array_equal(cast, array):
            raise Refusal(OverflowError, f"{self.label} is out of bounds for {self.dtype}")
        return cast

    def _check_shape(self, array: NDArray, shape: tuple[Any, ...], sizes: dict[str, int]) -> None:
        if array.shape != shape and not same_shape(array.shape, shape):
            reason = f"{self.label} has the shape {array.shape}, but must have {shape}"
            raise Refusal(ValueError, reason)
        for axis, dim, bound in self._dynamic:
            size = array.shape[axis]
            if size > bound:
                reason = f"{self.label} has {dim} = {size}, above its upper bound of {bound}"
                raise Refusal(ValueError, reason)
            if sizes.setdefault(dim, size) != size:
                reason = f"{self.label} has {dim} = {size}, but an earlier one has {sizes[dim]}"
                raise Refusal(ValueError, reason)


class Expected:
    """An output of any type."""

    def __init__(self, call: Call, shapes: Shapes, output: Parameter, label: str) -> None:
        self._label, self._type = label, output.type
        self._height = shapes.sizes[output.height] if output.height else None
        self._fields = {
            operand.field: ExpectedArray(call, shapes, operand, label)
            for operand in operands_of(output, is_output=True)
        }
        self.array = self._fields.get(None)  # if it is a plain one
        self._items = [
            Expected(call, shapes, Parameter(output.name, item), f"an item of {label}")
            for item in (output.type.items if isinstance(output.type, List) else ())
        ]

    def result(self, value: Any, sizes: dict[str, int], taken: list[NDArray]) -> Any:
        """The checked result, sharing no memory with an input or with the arrays `taken`."""
        if self.array:
            return unshared(self.array.result(value, sizes), taken)
        if isinstance(self._type, Attribute):
            return _unshared_any(value, taken)
        if isinstance(self._type, List):
            return [each.result(item, {**sizes}, taken) for each, item in self._paired(value)]
        record = self._record(value)
        if isinstance(record, SelectedRows):
            rows = self._fields["rows"].result(record.rows, sizes)
            data = self._fields["value"].result(record.value, sizes)
            record.rows, record.value = unshared(rows, taken), unshared(data, taken)
        else:
            self._fields["offsets"].result(record.offsets, sizes)
            record.values = unshared(self._fields["values"].result(record.values, sizes), taken)
            record.lod = [unshared(level, taken) for level in record.lod]
        return record

    def gradient(self, value: Any, sizes: dict[str, int]) -> Any:
        if self.array:
            return self.array.gradient(value, sizes)
        if isinstance(self._type, Attribute):
            return value
        if isinstance(self._type, List):
            return [each.gradient(item, {}) for each, item in self._paired(value)]
        record = self._record(value)
        if isinstance(record, SelectedRows):
            record.value = self._fields["value"].gradient(record.value, sizes)
        else:
            self._fields["offsets"].gradient(record.offsets, sizes)
            record.values = self._fields["values"].gradient(record.values, sizes)
        return record

    def _paired(self, value: Any) -> list[tuple["Expected", Any]]:
        assert isinstance(self._type, List)
        if not isinstance(value, list | tuple):
            raise Refusal(TypeError, f"{self._label} must be a list, not {describe(value)}")
        return [(self._items[self._type.choose(item)], item) for item in value]

    def _record(self, value: Any) -> SelectedRows | LoDTensor:
        """A new container with the same fields, which has validated them."""
        assert isinstance(self._type, Record)
        try:
            if self._type.kind == "LoDTensor" and isinstance(value, LoDTensor):
                return LoDTensor(value.values, value.lod)
            if self._type.kind == "SelectedRows" and isinstance(value, SelectedRows):
                if value.height == self._height:
                    return SelectedRows(value.rows, value.value, value.height)
                reason = f"has a height of {value.height}, but must have {self._height}"
                raise Refusal(ValueError, f"{self._label} {reason}")
        except ValueError as error:
            raise Refusal(ValueError, f"{self._label} is not a valid {error}") from None
        reason = f"{self._label} must be a {self._type.kind}, not {describe(value)}"
        raise Refusal(TypeError, reason)


def _unshared_any(value: Any, taken: list[NDArray]) -> Any:
    """Nothing is known of the value, so it is copied only if it is a view of an argument."""
    if type(value) is np.ndarray and any(np.may_share_memory(value, each) for each in taken):
        return value.copy()
    return value
