"""What a sender knows of its messages, and of the room that the peer has for them."""

import itertools
from dataclasses import dataclass

from .frames import BOOKKEEPING, WINDOW, WORD, Kind, decoded_error


@dataclass(slots=True)
class Outgoing:
    name: str
    number: int
    granted: bool = False
    stored: bool = False
    error: Exception | None = None


class Outbox:
    def __init__(self, peer: str) -> None:
        self.late_refusal: Exception | None = None  # of a message whose `send` had returned
        self._peer = peer
        self._credit = WINDOW
        self.numbers = itertools.count(1)
        self._active: dict[int, Outgoing] = {}  # failed ones stay, since an answer may follow

    def spend(self, size: int) -> bool:
        """Whether a message of this size may go without asking. If so, it must."""
        if size + BOOKKEEPING > self._credit:
            return False
        self._credit -= size + BOOKKEEPING
        return True

    def add(self, name: str) -> Outgoing:
        message = Outgoing(name, next(self.numbers))
        self._active[message.number] = message
        return message

    def remove(self, message: Outgoing) -> None:
        del self._active[message.number]

    def on_frame(self, kind: int, number: int, name: bytes, data: memoryview) -> None:
        message = self._active.get(number)
        if kind == Kind.REFUSE:
            error = decoded_error(
                f"{self._peer} could not receive {name.decode(errors='replace')!r}", data
            )
            if message:
                message.error = error
            else:
                self.late_refusal = self.late_refusal or error
        elif message is None:
            raise ValueError(f"an answer to the unknown message {number}")
        elif kind == Kind.GO:
            self._credit += WORD.unpack(data)[0]
            message.granted = True
        else:
            message.stored = True
