"""Channels within one process."""

import socket

from .arguments import CAPACITY, TIMEOUT
from .channel import Channel
from .sockets import SocketTransport


def pair(*, timeout: float = TIMEOUT, capacity: int = CAPACITY) -> tuple[Channel, Channel]:
    """The two ends of a channel. It has no address, so it needs no secret."""
    first, second = (
        Channel(SocketTransport(end, "the other end"), timeout=timeout, capacity=capacity)
        for end in socket.socketpair()
    )
    return first, second
