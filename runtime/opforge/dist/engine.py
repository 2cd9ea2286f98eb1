"""What a group needs of whatever connects its ranks."""

from typing import Protocol, TypeAlias

from ..arrays import NDArray
from ..channels.transport import Transport
from .rank_channels import RankChannels

TAG_SIZE = 16

Members: TypeAlias = tuple[int, ...]  # ranks of the world, in the order of a group
# Flat, contiguous arrays of one dtype: the same for every rank, or one for each.
Parcels: TypeAlias = NDArray | list[NDArray]


class Engine(Protocol):
    """One rank's end of a group. A rank has one engine for each sequence of members."""

    rank: int
    members: Members
    capacity: int  # the bytes that a rank may offer in one swap
    channels: RankChannels  # shared by all engines of the rank

    def swap(self, tag: bytes, parcels: Parcels, /) -> list[NDArray] | None:
        """Wait for all ranks, and return what each sent here: None if their tags differ.

        The arrays are only to be read, last until the next swap, and are apart from `parcels`.
        """

    def subgroup(self, members: Members, /) -> "Engine":
        """All of these members call it at once, and nobody else."""

    def connect(self, peer: int, /) -> Transport:
        """A new stream to a rank of the group, which meets the one that it opens in its turn."""
