"""Types that are not in the format, but travel as one that is with no loss of data."""

from collections import OrderedDict, defaultdict
from typing import Any

import numpy as np

from ..arrays import as_array
from ..containers import LoDTensor, SelectedRows
from ..refusal import refusing_as

_CONVERSIONS: dict[type, Any] = {
    OrderedDict: dict,
    defaultdict: dict,
    bytearray: bytes,
    np.bytes_: lambda value: bytes(memoryview(value)),
    np.str_: lambda value: "".join(value),  # str() would drop trailing NULs
    np.memmap: np.asarray,
}
_BASES = (np.ndarray, SelectedRows, LoDTensor, dict, list, tuple, str, bytes, int, float, complex)


def stand_in(value: object) -> object:
    kind = type(value)
    if kind in _CONVERSIONS:
        return _CONVERSIONS[kind](value)
    if isinstance(value, tuple) and hasattr(kind, "_fields") and not getattr(value, "__dict__", 0):
        return tuple(value)
    for base in _BASES:
        if isinstance(value, base):
            raise TypeError(
                f"cannot serialise a {kind.__name__}: whatever it adds to {base.__name__} "
                f"would be lost; convert it to a plain {base.__name__} first"
            )
    if hasattr(kind, "__dlpack__"):
        with refusing_as("cannot serialise"):
            return as_array(f"the {kind.__name__}", value)
    raise TypeError(
        f"cannot serialise a value of type {kind.__name__}: use arrays, NumPy scalars, "
        "SelectedRows, LoDTensor, bytes, str, numbers, None, and lists, tuples and dicts of these"
    )
