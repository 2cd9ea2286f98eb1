"""Promotion. Dtypes go by name, so that bfloat16 needs `ml_dtypes` only once it is met."""

import importlib
from collections.abc import Collection
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

import numpy as np


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


# Python's scalars adapt to the arrays beside them, so they are named apart from any dtype.
WEAK = {bool: "Python bool", int: "Python int", float: "Python float", complex: "Python complex"}
WEAK_OF_KIND = tuple(WEAK.values())
# Each kind from its narrowest dtype to its widest, which is the default.
_BY_KIND = (
    ("bool",),
    ("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
    ("bfloat16", "float16", "float32", "float64"),
    ("complex64", "complex128"),
)
DEFAULT_OF_KIND = tuple(names[-1] for names in _BY_KIND)
BY_WIDTH = tuple(name for names in _BY_KIND for name in names)
KINDS = {name: kind for kind in Kind for name in (*_BY_KIND[kind], WEAK_OF_KIND[kind])}


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")  # teaches NumPy the name
        except ImportError as error:
            raise ImportError("bfloat16 needs the package ml_dtypes") from error
    return np.dtype(name)


@lru_cache(maxsize=128)
def name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works it out afresh each time, which takes microseconds


def promote(found: Collection[str]) -> str:
    """NumPy's promotion. It is weak only if all that were found are."""
    highest = max(KINDS[name] for name in found)
    strong = {name for name in found if name not in WEAK_OF_KIND}
    if not strong:
        return WEAK_OF_KIND[highest]
    strong = strong - {"bool"} or strong
    if len(strong) == 1 and KINDS[only := min(strong)] == highest:
        return only
    scalar = (False, 0, 0.0, 0j)[highest]
    return name_of(np.result_type(*map(_in_numpy, strong), scalar))


@cache
def choose(promoted: str, listed: tuple[str, ...]) -> str | None:
    """The listed dtype in which values of a promoted dtype are computed."""
    if promoted in listed:
        return promoted
    kind = KINDS[promoted]
    by_kind = [[name for name in names if name in listed] for names in _BY_KIND]
    if kind == Kind.BOOL:
        return "bool" if "bool" in listed else None
    if promoted in WEAK_OF_KIND:
        return next((names[-1] for names in by_kind[kind:] if names), None)
    candidates = by_kind[kind]
    if kind == Kind.INTEGER and not candidates:
        candidates = by_kind[Kind.FLOAT][::-1]
    holders = (name for name in candidates if name != "bfloat16")
    return next((name for name in holders if np.can_cast(_in_numpy(promoted), name)), None)


def adapt(guess: str, listed: tuple[str, ...]) -> str:
    """A list has no dtype of its own, so it adapts like a scalar if NumPy's guess is no use."""
    return guess if choose(guess, listed) else choose(WEAK_OF_KIND[KINDS[guess]], listed) or guess


def _in_numpy(name: str) -> str:
    return "float32" if name == "bfloat16" else name
