"""Gives Python code a call's arguments: in their resolved dtypes, core last, and read-only.

Like all that an op remembers, what is made here holds on to none of a call's arrays.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from .arrangement import arrange
from .arrays import NDArray, copy_as
from .containers import LoDTensor, SelectedRows
from .cuts import CutSize
from .dtypes import WEAK, dtype_named
from .resolution import Call
from .shapes import Shapes
from .table import Attribute, List, Operand, Parameter, Record, operands_of
from .validation import check_range

Given: TypeAlias = tuple[Any, ...]
# The position of an argument and what to do to it; or no position, and a constant.
Source: TypeAlias = tuple[int | None, Any]

_NUMBERS: dict[str, Callable[[Any], Any]] = {"int": int, "float": float, "bool": bool}


def sources_of(call: Call, shapes: Shapes, names: Iterable[str]) -> list[Source]:
    """Where arguments, sizes and type variables come from in each call like this one."""
    args = {arg.name: arg for arg in call.entry.args}

    def source(name: str) -> Source:
        if name in call.dtypes:
            return None, dtype_named(call.dtypes[name])
        if name in call.cuts.dims:
            size = CutSize(shapes.sizes[name] or 0)
            size.offset, size.extent = call.cuts.dims[name]
            return None, size
        if name not in args:
            return None, shapes.sizes[name]
        if name not in call.positions or (call.value(name) is None and args[name].default is None):
            return None, call.value(name)
        return call.positions[name], _preparation(call, shapes, args[name], call.value(name))

    return list(map(source, names))


def gather(sources: list[Source], given: Given) -> list[Any]:
    return [how if position is None else how(given[position]) for position, how in sources]


def read_only(array: NDArray) -> NDArray:
    view = array.view()
    view.setflags(False)  # type: ignore[call-arg]  # the keyword would double the cost
    return view


def frozen(value: Any) -> Any:
    """An array, a container or a list of them, that cannot be written through."""
    if isinstance(value, np.ndarray):
        return read_only(value)
    if isinstance(value, SelectedRows | LoDTensor):
        return _with_data(value, read_only)
    return list(map(frozen, value)) if isinstance(value, list) else value


def _preparation(call: Call, shapes: Shapes, arg: Parameter, value: Any) -> Callable[[Any], Any]:
    if isinstance(arg.type, Attribute):
        return _NUMBERS.get(arg.type.kind, lambda value: value)
    if isinstance(arg.type, List):
        steps = [_preparation(call, shapes, *item) for item in call.items(arg)]
        return lambda items: [step(item) for step, item in zip(steps, items, strict=True)]
    operands = {operand.field: operand for operand in operands_of(arg, is_output=False)}
    if isinstance(arg.type, Record):
        field = arg.type.data_field
        step = _array_preparation(call, shapes, operands[field], getattr(value, field))
        return lambda record: _with_data(record, step)
    return _array_preparation(call, shapes, operands[None], value)


def _array_preparation(
    call: Call, shapes: Shapes, operand: Operand, value: Any
) -> Callable[[Any], NDArray]:
    arrangement = arrange(shapes, operand, np.shape(value))
    if operand.written:
        return arrangement.inward if arrangement else np.ndarray.view
    name, dtype = operand.name, dtype_named(call.dtype(operand))
    is_exact = isinstance(value, np.ndarray) and value.dtype == dtype
    if is_exact and not arrangement:
        return read_only

    def prepare(value: Any) -> NDArray:
        array = value if is_exact else _converted(name, value, dtype)
        return read_only(arrangement.inward(array) if arrangement else array)

    return prepare


def _converted(name: str, value: Any, dtype: np.dtype[Any]) -> NDArray:
    if type(value) is not float:
        check_range(name, value, dtype)
    if type(value) in WEAK:
        return np.array(float(value) if dtype.kind == "V" else value, dtype)
    return copy_as(np.asarray(value), dtype)


def _with_data(record: SelectedRows | LoDTensor, step: Callable[[Any], NDArray]) -> Any:
    record = copy.copy(record)
    if isinstance(record, SelectedRows):
        record.rows, record.value = read_only(record.rows), step(record.value)
    else:
        record.lod = [read_only(np.asarray(level)) for level in record.lod]
        record.values = step(record.values)
    return record
