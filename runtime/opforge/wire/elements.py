"""The dtypes that can travel, and what their elements may hold."""

import re
import sys
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import NDArray
from ..dtypes import name_of

# A dtype's code is its position. Saved files depend on it: append, but never reorder.
NUMBERS = (
    "bool",
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
    *("complex64", "complex128"),
)
_COUNT = "[1-9][0-9]{0,7}"
_SPELLING = re.compile(rf"(\|S|<U){_COUNT}|<[Mm]8(\[({_COUNT})?([YMWDhm]|[munpfa]?s)\])?")


def code_or_spelling(dtype: np.dtype[Any]) -> int | str:
    """How a little-endian dtype is written: numbers by a code, text and times spelled out."""
    if name_of(dtype) in NUMBERS:
        return NUMBERS.index(name_of(dtype))
    if _SPELLING.fullmatch(dtype.str):
        return dtype.str
    raise TypeError(
        f"cannot serialise the dtype {dtype}: arrays may hold {', '.join(NUMBERS)}, "
        "fixed-width strings, datetime64 or timedelta64"
    )


@lru_cache(maxsize=128)
def dtype_spelled(spelling: str) -> np.dtype[Any]:
    if not _SPELLING.fullmatch(spelling):
        raise ValueError(f"damaged data: the dtype {spelling[:40]!r} is not allowed")
    return np.dtype(spelling)


def check_elements(array: NDArray) -> None:
    """Refuses the bit patterns that NumPy would misread."""
    if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        raise ValueError("damaged data: a bool is neither 0 nor 1")
    if array.dtype.kind == "U" and array.ravel("K").view("<u4").max(initial=0) > sys.maxunicode:
        raise ValueError("damaged data: a string array holds a character outside Unicode")


def packed(array: NDArray) -> NDArray:
    """The array as contiguous, little-endian, valid elements; a copy only if it must be."""
    if array.dtype.kind == "b" and array.view(np.uint8).max(initial=0) > 1:
        array = array.view(np.uint8).astype(bool)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if not array.flags.forc:
        array = array.copy()
    if array.dtype.kind == "U":
        check_elements(array)
    return array
