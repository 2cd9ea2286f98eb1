"""What a channel needs of whatever carries its bytes."""

from collections.abc import Sequence
from typing import Protocol

Bytes = bytes | memoryview  # a memoryview here is flat, with items of one byte


class Transport(Protocol):
    """A reliable, ordered stream of bytes in each direction, with bounded buffering.

    Only `wait` blocks. Any number of threads may be in it at once, also during and after
    `close`. The other methods are called from any thread, but one call at a time.
    """

    peer: str  # names the other end in errors

    def write(self, buffers: Sequence[Bytes], /) -> int:
        """Take some bytes from the front of `buffers`, and return how many: 0 if none fit now.

        The caller may change what was taken, and offers the rest again. No buffer is empty.
        Raises OSError if the peer is gone.
        """

    def read_into(self, buffer: memoryview, /) -> int:
        """Fill the front of `buffer`, which is not empty. Return the count: 0 if none is there.

        Raises OSError if the peer is gone and all that it wrote has been read.
        """

    def wait(self, read: bool, write: bool, seconds: float, /) -> None:
        """Sleep until `read_into` or `write`, as asked, can progress or raise, or for `seconds`.

        It may return early, and never raises OSError.
        """

    def close(self) -> None:
        """Release everything. What `write` took is still delivered. Called once."""
