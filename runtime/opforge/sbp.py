"""How a value is spread over the ranks along one axis of a mesh."""

import operator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

Reduction: TypeAlias = Literal["sum", "max", "min"]


@dataclass(frozen=True, repr=False)
class Split:
    """Each rank holds a stretch of one axis, cut as `numpy.array_split` cuts."""

    axis: int

    def __post_init__(self) -> None:
        if isinstance(self.axis, bool) or not hasattr(self.axis, "__index__"):
            raise TypeError(f"Split: the axis must be an int, not {self.axis!r}")
        object.__setattr__(self, "axis", operator.index(self.axis))

    def __repr__(self) -> str:
        return f"Split({self.axis})"


@dataclass(frozen=True)
class Broadcast:
    """Each rank holds the whole value."""


@dataclass(frozen=True, repr=False)
class Partial:
    """Each rank holds an array of the whole shape. The value is their sum, max or min."""

    op: Reduction = "sum"

    def __post_init__(self) -> None:
        if self.op not in ("sum", "max", "min"):
            raise ValueError(f"Partial: the op must be 'sum', 'max' or 'min', not {self.op!r}")

    def __repr__(self) -> str:
        return f"Partial({self.op!r})"

    def identity(self, dtype: np.dtype[Any]) -> Any:
        """The number that leaves a result as it is."""
        if self.op == "sum":
            return 0
        if dtype.kind in "iu":
            return np.iinfo(dtype).min if self.op == "max" else np.iinfo(dtype).max
        if dtype.kind == "b":
            return self.op == "min"
        bound = -np.inf if self.op == "max" else np.inf
        return complex(bound, bound) if dtype.kind == "c" else bound


Sbp: TypeAlias = Split | Broadcast | Partial


def stretch(whole: range, index: int, count: int) -> range:
    """The part of `whole` that falls to one of `count` ranks."""
    size, longer = divmod(len(whole), count)
    start = index * size + min(index, longer)
    return whole[start : start + size + (index < longer)]
