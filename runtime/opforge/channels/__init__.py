"""Named values and files between two ends; docs/transfer.md is the manual.

`Channel` is the whole protocol, over any `Transport`. `pair`, `listen` and `connect` supply one.
"""

from .channel import Channel
from .errors import AuthenticationError, ProtocolError
from .local import pair
from .tcp import Listener, connect, listen
from .transport import Transport

__all__ = [
    "AuthenticationError",
    "Channel",
    "Listener",
    "ProtocolError",
    "Transport",
    "connect",
    "listen",
    "pair",
]
