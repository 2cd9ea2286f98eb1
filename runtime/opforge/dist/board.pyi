from collections.abc import Callable
from typing import final

from _typeshed import WriteableBuffer

from ..arrays import NDArray
from .engine import Parcels

def board_size(ranks: int, capacity: int) -> int: ...

@final
class Board:
    def __new__(
        cls, memory: WriteableBuffer, rank: int, ranks: int, capacity: int, spin: float
    ) -> Board: ...
    def swap(
        self, tag: bytes, parcels: Parcels, idle: Callable[[], None]
    ) -> list[NDArray] | None: ...
