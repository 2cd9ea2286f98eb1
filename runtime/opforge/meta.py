"""Arrays without their data, for `infer_meta`."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from .dtypes import dtype_named

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(frozen=True, init=False, repr=False)
class Meta:
    """A shape and a dtype. A size of None is unknown."""

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]

    def __init__(self, shape: Iterable[SupportsIndex | None], dtype: "DTypeLike") -> None:
        try:
            sizes = tuple(None if size is None else operator.index(size) for size in shape)
        except TypeError:
            raise TypeError(f"Meta: a shape is a tuple of ints and Nones, not {shape!r}") from None
        if any(size is not None and size < 0 for size in sizes):
            raise ValueError(f"Meta: the shape {sizes} has a negative size; None means unknown")
        element = dtype_named(dtype) if isinstance(dtype, str) else np.dtype(dtype)
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", element)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"Meta({self.shape}, {str(self.dtype)!r})"


@dataclass(frozen=True)
class SelectedRowsMeta:
    """Stands for a `SelectedRows`."""

    rows: Meta
    value: Meta
    height: int | None


@dataclass(frozen=True)
class LoDTensorMeta:
    """Stands for a `LoDTensor`, of which ops see the innermost offsets."""

    values: Meta
    offsets: Meta


def as_meta(value: Any) -> Any:
    """Puts Metas for an argument, or for the items of one, whose data is not at hand."""
    if isinstance(value, list | tuple) and any(hasattr(item, "__opforge_meta__") for item in value):
        return [getattr(item, "__opforge_meta__", item) for item in value]
    return getattr(value, "__opforge_meta__", value)
