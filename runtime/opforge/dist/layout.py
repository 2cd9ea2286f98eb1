"""All that the ranks know alike about a global tensor."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from ..meta import LoDTensorMeta, Meta, SelectedRowsMeta
from ..sbp import Broadcast, Partial, Sbp, Split, stretch
from .mesh import Mesh

Kind: TypeAlias = Literal["array", "SelectedRows", "LoDTensor"]
Spread: TypeAlias = tuple[Sbp, ...]  # one for each mesh axis


@dataclass(frozen=True)
class Layout:
    mesh: Mesh
    spread: Spread
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    kind: Kind = "array"
    count: int | None = None  # of a container's rows or sequences, where all ranks have the same

    @cached_property
    def text(self) -> str:
        """It tells apart all layouts on one group."""
        kind = f"{self.kind} of {self.count} " if self.kind != "array" else ""
        return f"{kind}{self.dtype}{list(self.shape)} as {shown(self.spread)} on {self.mesh.shape}"

    @property
    def nbytes(self) -> int:
        rows = self.shape[:1]
        if self.kind == "SelectedRows" and self.count is not None:
            rows = (self.count,)
        return math.prod((*rows, *self.shape[1:])) * self.dtype.itemsize

    @property
    def meta(self) -> Meta | SelectedRowsMeta | LoDTensorMeta:
        if self.kind == "array":
            return Meta(self.shape, self.dtype)
        if self.kind == "LoDTensor":
            offsets = Meta(((self.count or 0) + 1,), np.int64)
            return LoDTensorMeta(Meta(self.shape, self.dtype), offsets)
        value = Meta((self.count, *self.shape[1:]), self.dtype)
        return SelectedRowsMeta(Meta((self.count,), np.int64), value, self.shape[0])

    def held(self, coordinates: tuple[int, ...] | None = None) -> list[range]:
        """What a rank, by default this one, holds of each axis. Mesh axes cut in turn."""
        held = list(map(range, self.shape))
        places = zip(coordinates or self.mesh.coordinates, self.mesh.shape, strict=True)
        for sbp, place in zip(self.spread, places, strict=True):
            if isinstance(sbp, Split):
                held[sbp.axis] = stretch(held[sbp.axis], *place)
        return held

    def counting(self, local: Any) -> "Layout":
        """With the `count` that this rank's piece shows."""
        if self.kind == "LoDTensor":
            return replace(self, count=len(local.offsets) - 1)
        if self.kind == "SelectedRows":
            return replace(self, count=None if any(map(varies, self.spread)) else len(local.rows))
        return self


def varies(sbp: Sbp) -> bool:
    """Whether the pieces of a `SelectedRows` may list different rows."""
    return isinstance(sbp, Partial) or sbp == Split(0)


def whole(mesh: Mesh) -> Spread:
    return (Broadcast(),) * mesh.ndim


def shown(spread: Spread) -> Sbp | Spread:
    return spread[0] if len(spread) == 1 else spread


def mixes_reductions(spread: Spread) -> bool:
    return len({sbp for sbp in spread if isinstance(sbp, Partial)}) > 1


def checked_spread(sbp: object, mesh: Mesh, ndim: int, dtype: np.dtype[Any], kind: Kind) -> Spread:
    """What a user wrote, with axes counted from the front."""
    given = tuple(sbp) if isinstance(sbp, tuple | list) else (sbp,)
    for each in given:
        if not isinstance(each, Sbp):
            raise TypeError(f"an sbp is Split(axis), Broadcast() or Partial(op), not {each!r}")
        if isinstance(each, Split) and not -ndim <= each.axis < ndim:
            raise np.exceptions.AxisError(f"{each} does not fit a tensor of {ndim} dimensions")
        is_ordered = kind != "SelectedRows" and dtype.kind != "c"
        if isinstance(each, Partial) and each.op != "sum" and not is_ordered:
            raise TypeError(f"{each} does not fit {dtype if dtype.kind == 'c' else kind}")
    if len(given) != mesh.ndim:
        raise ValueError(f"a mesh of shape {mesh.shape} takes an sbp for each axis, not {sbp}")
    spread = tuple(Split(each.axis % ndim) if isinstance(each, Split) else each for each in given)
    if mixes_reductions(spread):
        raise ValueError(f"{spread} mixes reductions, whose order would matter")
    if kind == "LoDTensor" and Split(0) in spread:
        raise ValueError("Split(0) would cut through the sequences of a LoDTensor")
    return spread
