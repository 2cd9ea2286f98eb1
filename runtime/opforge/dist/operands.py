"""Checking what users pass to a collective."""

import operator
from functools import lru_cache
from typing import Any

import numpy as np

from ..arrays import NDArray, as_array, overlaps_itself
from ..dtypes import KINDS, name_of
from ..refusal import Refusal
from .agreement import Call, call_named
from .allocation import empty

Shape = tuple[int, ...]
REDUCTIONS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def operand(value: object) -> NDArray:
    try:
        array = as_array("x", value)
    except Refusal as refusal:
        raise refusal.kind(str(refusal)) from refusal.__cause__
    dtype = array.dtype
    if name_of(dtype) not in KINDS:
        raise TypeError(f"x must hold numbers or bools of at most 64 bits a part, not {dtype}")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    return operator.index(value)


def rank_in(name: str, value: object, size: int) -> int:
    rank = integer(name, value)
    if not 0 <= rank < size:
        raise ValueError(f"{name} must be a rank from 0 to {size - 1}, not {rank}")
    return rank


def axis_of(name: str, value: object, array: NDArray) -> int:
    axis = integer(name, value)
    if not -array.ndim <= axis < array.ndim:
        raise np.exceptions.AxisError(f"{name} is {axis}, but x has the shape {array.shape}")
    return axis % array.ndim


def reduction(op: object, array: NDArray) -> np.ufunc:
    if not isinstance(op, str) or op not in REDUCTIONS:
        raise ValueError(f"op must be 'sum', 'max' or 'min', not {op!r}")
    if op != "sum" and array.dtype.kind == "c":
        raise TypeError(f"{array.dtype} values have no {op}")
    return REDUCTIONS[op]


def destination(out: object, shape: Shape, dtype: np.dtype[Any]) -> NDArray:
    if out is None:
        return empty(shape, dtype)
    if not isinstance(out, np.ndarray) or (type(out) is not np.ndarray and hasattr(out, "mask")):
        raise TypeError(f"out must be a NumPy array without a mask, not {type(out).__name__}")
    if out.dtype != dtype:
        raise TypeError(f"out must have the dtype {dtype}, not {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"out must have the shape {shape}, not {out.shape}")
    flags = out.flags
    if not flags.writeable:
        raise ValueError("out is read-only")
    if not flags.forc and overlaps_itself(out):
        raise ValueError("out has elements that share memory")
    return np.asarray(out)


def apart(array: NDArray, out: NDArray | None) -> NDArray:
    return array.copy() if out is not None and np.may_share_memory(array, out) else array


def resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


@lru_cache(maxsize=1024)
def call_on(
    name: str, dtype: np.dtype[Any], shape: Shape, options: str, uneven_axis: int | None = None
) -> Call:
    sizes = ["any" if axis == uneven_axis else str(size) for axis, size in enumerate(shape)]
    shown = f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"
    return call_named(f"{name} of {name_of(dtype)} {shown} with {options}")
