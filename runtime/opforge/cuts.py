"""Where the pieces that an op is run on lie in the whole."""

from collections.abc import Mapping
from typing import NamedTuple


class Cuts(NamedTuple):
    dims: Mapping[str, tuple[int, int]] = {}  # the offset and the extent of each that is cut
    runs_if_empty: bool = False  # the whole outputs are not empty, though these pieces may be


UNCUT = Cuts()


class CutSize(int):
    """The size of a piece, as a `python` body receives it."""

    offset: int
    extent: int


def offset(size: int) -> int:
    """Where this rank's piece of a dimension starts."""
    return size.offset if isinstance(size, CutSize) else 0


def extent(size: int) -> int:
    """The whole size of a dimension."""
    return size.extent if isinstance(size, CutSize) else size
