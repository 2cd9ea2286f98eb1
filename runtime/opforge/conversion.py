"""Checks the kind of each argument, and gives it the form that the fast path reads.

A value that already has that form is returned as it is, which is how callers tell.
"""

import copy
import operator
from typing import Any

import numpy as np

from .arrays import NDArray, as_array
from .containers import LoDTensor, SelectedRows, checked_height
from .dtypes import KINDS, WEAK, WEAK_OF_KIND, Kind, choose, dtype_named, name_of
from .meta import LoDTensorMeta, Meta, SelectedRowsMeta
from .refusal import Refusal
from .table import Array, Attribute, Entry, Parameter, Record

_RECORDS = {
    "SelectedRows": (SelectedRows, SelectedRowsMeta),
    "LoDTensor": (LoDTensor, LoDTensorMeta),
}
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
    if parameter.inout:
        return _destination(name, value)
    if not declared.dims and (type(value) in WEAK or _is_numpy_number(value)):
        return value
    return _source(entry, name, declared, value)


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
    if declared.kind == "enum":
        if not isinstance(value, str):
            choices = ", ".join(map(repr, declared.choices))
            raise Refusal(TypeError, f"{name} must be one of {choices}, not {_describe(value)}")
        return value if type(value) is str else str.__str__(value)
    wanted, kinds = _ATTRIBUTE_KINDS[declared.kind]
    number = value
    if type(value) not in WEAK and not _is_numpy_number(value):
        if isinstance(value, int | float):
            number = int(value) if isinstance(value, int) else float(value)
        elif getattr(value, "shape", None) == () and not isinstance(value, Meta):
            number = as_array(name, value)
        else:
            raise Refusal(TypeError, f"{name} must be {wanted}, not {_describe(value)}")
    if KINDS.get(dtype_of(number)) not in kinds:
        raise Refusal(TypeError, f"{name} must be {wanted}, not {_describe(value)}")
    return number


def _record(entry: Entry, name: str, declared: Record, value: Any) -> Any:
    if not isinstance(value, _RECORDS[declared.kind]):
        raise Refusal(TypeError, f"{name} must be a {declared.kind}, not {_describe(value)}")
    if isinstance(value, LoDTensor) and len(value.lod) == 0:
        raise Refusal(ValueError, f"{name}.lod needs at least one level of offsets")
    if isinstance(value, SelectedRowsMeta) and value.height is not None:
        checked_height(f"{name}.height", value.height)
    if isinstance(value, SelectedRowsMeta | LoDTensorMeta):
        return value
    fields: dict[str, Any] = {}
    for field, array in declared.fields.items():
        label, given = f"{name}.{field}", getattr(value, field)
        fields[field] = _source(entry, label, array, given)
    if isinstance(value, SelectedRows):
        fields["height"] = checked_height(f"{name}.height", value.height)
    if all(getattr(value, field) is converted for field, converted in fields.items()):
        return value
    record = copy.copy(value)
    for field, converted in fields.items():
        setattr(record, field, converted)
    return record


def _source(entry: Entry, name: str, declared: Array, value: Any) -> NDArray | Meta:
    if isinstance(value, Meta):
        return value
    if isinstance(value, _NOT_ARRAYS):
        raise Refusal(TypeError, f"{name} must be an array, not {_describe(value)}")
    array = as_array(name, value)
    if array.dtype == object and not isinstance(value, np.ndarray | list | tuple):
        raise Refusal(TypeError, f"{name} must be an array, not {_describe(value)}")
    if isinstance(value, list | tuple) or type(value) in WEAK:
        return _adapted(name, value, array, entry.dtypes(declared.element))
    return array


def _adapted(name: str, value: Any, array: NDArray, listed: tuple[str, ...]) -> NDArray:
    """A list has no dtype of its own, so it adapts like a scalar if NumPy's guess is no use."""
    guess = name_of(array.dtype)
    if guess not in KINDS or choose(guess, listed):
        return array
    if array.size == 0:
        return array.astype(dtype_named(listed[-1]))
    target = choose(WEAK_OF_KIND[KINDS[guess]], listed)
    if target is None:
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
            TypeError, f"{name} is written to, so it must be an array, not {_describe(value)}"
        )
    return as_array(name, value)


def _describe(value: object) -> str:
    if type(value) is np.ndarray:
        return f"a {value.ndim}-d array of {value.dtype}"
    return "None" if value is None else type(value).__name__
