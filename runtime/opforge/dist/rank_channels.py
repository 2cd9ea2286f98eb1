"""The channels that one rank has opened to others."""

import threading
from collections.abc import Callable
from contextlib import suppress

from ..channels.arguments import CAPACITY, TIMEOUT, checked_capacity, checked_timeout
from ..channels.channel import Channel
from ..channels.transport import Transport


class _RankChannel(Channel):
    closed_here = False

    def close(self, timeout: float | None = None) -> None:
        self.closed_here = True
        super().close(timeout)


class RankChannels:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[tuple[tuple[int, ...], int], tuple[_RankChannel, tuple[float, int]]] = {}

    def to(
        self,
        members: tuple[int, ...],
        peer: int,
        connect: Callable[[int], Transport],
        timeout: float | None,
        capacity: int | None,
    ) -> Channel:
        with self._lock:
            channel, settings = self._open.get((members, peer), (None, (0, 0)))
            if channel is None or channel.closed_here:
                channel, settings = None, (TIMEOUT, CAPACITY)
            wanted = (
                settings[0] if timeout is None else checked_timeout(timeout),
                settings[1] if capacity is None else checked_capacity(capacity),
            )
            if channel is None:
                channel = _RankChannel(connect(peer), timeout=wanted[0], capacity=wanted[1])
                self._open[members, peer] = (channel, wanted)
            elif wanted != settings:
                raise ValueError(
                    f"the channel to rank {peer} is already open, with timeout={settings[0]:g} "
                    f"and capacity={settings[1]}"
                )
            return channel

    def close(self) -> None:
        """Returns once the peers have all that was sent."""
        for channel, _ in self._open.values():
            if not channel.closed_here:
                channel.close()

    def drop(self) -> None:
        for channel, _ in self._open.values():
            with suppress(OSError, ValueError):
                channel.close(0)
