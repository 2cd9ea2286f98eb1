"""Where a global tensor lives."""

import math
from collections.abc import Iterable

import numpy as np

from .group import Group
from .ledger import Ledger, ledger_of
from .operands import integer


class Mesh:
    """A group's ranks in a grid, in row-major order. Making one is a collective call."""

    __slots__ = ("_coordinates", "_ledger", "_shape")

    def __init__(self, group: Group, shape: Iterable[int]) -> None:
        ledger = ledger_of(group)
        try:
            sizes = _checked(shape, group.size)
        except Exception as error:
            ledger.refuse("Mesh", error)
        ledger.agree(f"Mesh of shape {sizes}")
        self._place(ledger, sizes)

    def _place(self, ledger: Ledger, shape: tuple[int, ...]) -> None:
        self._ledger, self._shape = ledger, shape
        self._coordinates = self.coordinates_of(ledger.group.rank)
        if shape not in ledger.axis_groups:
            ledger.axis_groups[shape] = tuple(map(self._line, range(len(shape))))

    def _line(self, axis: int) -> Group:
        if self.ndim == 1:
            return self.group
        first = self.group.rank - self._coordinates[axis] * math.prod(self._shape[axis + 1 :])
        line = self.group.split(first)
        assert line is not None
        return line

    @property
    def group(self) -> Group:
        return self._ledger.group

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def coordinates(self) -> tuple[int, ...]:
        """Where this rank is."""
        return self._coordinates

    def coordinates_of(self, rank: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(rank, self._shape)))

    def along(self, axis: int) -> Group:
        """The ranks that differ from this one on one axis only."""
        return self._ledger.axis_groups[self._shape][axis]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mesh):
            return NotImplemented
        return self._ledger is other._ledger and self._shape == other._shape

    def __hash__(self) -> int:
        return hash((self.group.members, self._shape))

    def __repr__(self) -> str:
        return f"Mesh(ranks={self.group.members}, shape={self._shape})"


def mesh_of(placement: Group | Mesh) -> Mesh:
    """A group is a mesh with one axis."""
    if isinstance(placement, Mesh):
        return placement
    mesh = Mesh.__new__(Mesh)
    mesh._place(ledger_of(placement), (placement.size,))
    return mesh


def _checked(shape: Iterable[int], ranks: int) -> tuple[int, ...]:
    if not isinstance(shape, Iterable):
        raise TypeError(f"Mesh: the shape must be a tuple of ints, not {shape!r}")
    sizes = tuple(integer("Mesh: each size", size) for size in shape)
    if not sizes or min(sizes) < 1 or math.prod(sizes) != ranks:
        raise ValueError(f"Mesh: the shape {sizes} does not fit a group of {ranks} ranks")
    return sizes
