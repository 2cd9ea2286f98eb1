"""Checks the kind of each argument, and gives it the form that the fast path reads.

A value that already has that form is returned as it is, which is how callers tell.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import NDArray, as_array
from .containers import LoDTensor, SelectedRows, checked_height, rechecked
from .dtypes import KINDS, WEAK, Kind, adapt, choose, dtype_named, name_of
from .meta import LoDTensorMeta, Meta, SelectedRowsMeta
from .refusal import Refusal
from .table import RECORDS, Array, Attribute, Entry, List, Parameter, Record

_NOT_ARRAYS = (type(None), str, SelectedRows, SelectedRowsMeta, LoDTensor, LoDTensorMeta)
_ATTRIBUTE_KINDS = {
    "int": ("an int", (Kind.INTEGER,)),
    "float": ("a float", (Kind.INTEGER, Kind.FLOAT)),
    "bool": ("a bool", (Kind.BOOL,)),
}


def dtype_of(value: Any) -> str:
    """The name of a converted array's or scalar's dtype."""
    return WEAK.get(type(value)) or name_of(value.dtype)


def convert_argument(entry: Entry, parameter: Parameter, value: Any) -> Any:
    name, declared = parameter.name, parameter.type
    if value is None and parameter.default is None:
        return None
    if isinstance(declared, Attribute):
        return _attribute(name, declared, value)
    if isinstance(declared, Record):
        return _record(entry, name, declared, value)
    if isinstance(declared, List):
        return _list(entry, parameter, value)
    if parameter.inout:
        return _destination(name, value)
    if not declared.dims and (type(value) in WEAK or _is_numpy_number(value)):
        return value
    return _source(entry, name, declared, value)


def items_of(parameter: Parameter, items: Sequence[Any]) -> list[tuple[Parameter, Any]]:
    """Each item of a list, with a parameter of its own."""
    name, declared = parameter.name, parameter.type
    assert isinstance(declared, List)
    return [
        (Parameter(f"{name}[{index}]", declared.type_of(index, item), parameter.inout), item)
        for index, item in enumerate(items)
    ]


def _list(entry: Entry, parameter: Parameter, value: Any) -> Any:
    if not isinstance(value, list | tuple):
        raise Refusal(TypeError, f"{parameter.name} must be a list, not {describe(value)}")
    if not value:
        raise Refusal(ValueError, f"{parameter.name} is empty, but needs at least one item")
    items = [convert_argument(entry, *item) for item in items_of(parameter, value)]
    unchanged = type(value) in (list, tuple) and all(map(operator.is_, value, items))
    return value if unchanged else items


def convert_option(entry: Entry, name: str, value: Any) -> Any:
    if name == "keepdims":
        return _attribute(name, Attribute("bool"), value)
    if value is None:
        return None
    if name == "axis":
        if isinstance(value, list | tuple):
            return _tuple(value, [int(_attribute("each axis", Attribute("int"), v)) for v in value])
        return _attribute(name, Attribute("int"), value)
    count = len(entry.outputs)
    if count == 1 and not isinstance(value, tuple):
        return _destination(name, value)
    if not isinstance(value, tuple) or len(value) != count:
        names = ", ".join(output.name for output in entry.outputs)
        raise Refusal(TypeError, f"out must be a tuple with an array or None for each of {names}")
    arrays = [v if v is None else _destination(f"out[{i}]", v) for i, v in enumerate(value)]
    return _tuple(value, arrays)


def _tuple(given: Any, items: list[Any]) -> Any:
    unchanged = type(given) is tuple and all(map(operator.is_, given, items))
    return given if unchanged else tuple(items)


def _is_numpy_number(value: object) -> bool:
    return isinstance(value, np.generic) and not isinstance(value, str | bytes)


def _attribute(name: str, declared: Attribute, value: Any) -> Any:
    if declared.kind == "Any":
        return value
    if declared.kind in ("Group", "Channel"):
        # Their classes say so themselves, which spares a call importing them.
        if getattr(type(value), "__opforge_kind__", None) != declared.kind:
            raise Refusal(TypeError, f"{name} must be a {declared.kind}, not {describe(value)}")
        return value
    if declared.kind in ("enum", "str"):
        if not isinstance(value, str):
            choices = ", ".join(map(repr, declared.choices))
            wanted = f"one of {choices}" if choices else "a str"
            raise Refusal(TypeError, f"{name} must be {wanted}, not {describe(value)}")
        return value if type(value) is str else str.__str__(value)
    wanted, kinds = _ATTRIBUTE_KINDS[declared.kind]
    number = value
    if type(value) not in WEAK and not _is_numpy_number(value):
        if isinstance(value, int | float):
            number = int(value) if isinstance(value, int) else float(value)
        elif getattr(value, "shape", None) == () and not isinstance(value, Meta):
            number = as_array(name, value)
        else:
            raise Refusal(TypeError, f"{name} must be {wanted}, not {describe(value)}")
    if KINDS.get(dtype_of(number)) not in kinds:
        raise Refusal(TypeError, f"{name} must be {wanted}, not {describe(value)}")
    return number


def _record(entry: Entry, name: str, declared: Record, value: Any) -> Any:
    if not isinstance(value, RECORDS[declared.kind]):
        raise Refusal(TypeError, f"{name} must be a {declared.kind}, not {describe(value)}")
    if isinstance(value, SelectedRowsMeta) and value.height is not None:
        checked_height(f"{name}.height", value.height)
    if isinstance(value, SelectedRowsMeta | LoDTensorMeta):
        return value
    field = declared.data_field
    data = _source(entry, f"{name}.{field}", declared.fields[field], getattr(value, field))
    if isinstance(data, Meta):
        raise Refusal(TypeError, f"{name}.{field} is a Meta; use a {declared.kind}Meta")
    return rechecked(name, value, data)


def _source(entry: Entry, name: str, declared: Array, value: Any) -> NDArray | Meta:
    if isinstance(value, Meta):
        return value
    if isinstance(value, _NOT_ARRAYS):
        raise Refusal(TypeError, f"{name} must be an array, not {describe(value)}")
    array = as_array(name, value)
    if array.dtype == object and not isinstance(value, np.ndarray | list | tuple):
        raise Refusal(TypeError, f"{name} must be an array, not {describe(value)}")
    if isinstance(value, list | tuple) or type(value) in WEAK:
        return _adapted(name, value, array, entry.dtypes(declared.element))
    return array


def _adapted(name: str, value: Any, array: NDArray, listed: tuple[str, ...]) -> NDArray:
    guess = name_of(array.dtype)
    if guess not in KINDS or choose(guess, listed):
        return array
    if array.size == 0:
        return array.astype(dtype_named(listed[-1]))
    target = adapt(guess, listed)
    if target == guess:
        return array
    try:
        return np.asarray(array.tolist(), dtype_named(target))
    except OverflowError as error:
        raise Refusal(OverflowError, f"{name}: {error}") from None


def _destination(name: str, value: Any) -> NDArray | Meta:
    if isinstance(value, Meta):
        return value
    if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
        raise Refusal(
            TypeError, f"{name} is written to, so it must be an array, not {describe(value)}"
        )
    return as_array(name, value)


def describe(value: object) -> str:
    if type(value) is np.ndarray:
        return f"a {value.ndim}-d array of {value.dtype}"
    return "None" if value is None else type(value).__name__
