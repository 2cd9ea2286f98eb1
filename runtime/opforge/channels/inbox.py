"""Matches messages with the calls that ask for them, and holds the rest up to a capacity."""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .frames import BOOKKEEPING, WINDOW, WORD, Kind, Sink, decoded_error, encoded_error
from .messages import DISCARD, Claim, FailedMessage, Message, SlicedMessage, WholeMessage

Item = TypeVar("Item")

_MOST_OFFERS = 1 << 16  # each is a thread of the peer, waiting
_FILE_PATIENCE = 0.25  # how long a file waits for its own call, while another call waits too
_IDLE_FILE_PATIENCE = 2.0  # and while none does
# While a file is held, this many more do not wait. Each keeps a descriptor open.
_PROMPT_FILES = 128


class Inbox:
    """Every method needs the link's lock. Those named `on_` raise ValueError for nonsense."""

    def __init__(self, peer: str, capacity: int, post: Callable[[Kind, int, bytes, bytes], None]):
        self.offers: dict[int, SlicedMessage] = {}  # whose senders wait for a go-ahead
        self.unconfirmed: set[Message] = set()  # unclaimed files, whose senders wait too
        self._peer, self._capacity, self._post = peer, capacity, post
        self._unclaimed: dict[bytes, deque[Message]] = {}
        self._claims: dict[bytes, deque[Claim]] = {}  # that have no message yet
        self._unfinished: dict[int, SlicedMessage] = {}
        self._held = 0  # the cost of the unclaimed messages
        self._credit = WINDOW  # what the peer may still send unasked
        self._discarding = False
        self._held_files: set[Message] = set()

    def claim(self, claim: Claim, first: bool = False) -> None:
        """Gives `claim` the next message of its name, now or when that arrives."""
        if claim.name not in self._unclaimed:
            _enqueue(self._claims, claim.name, claim, first)
            return
        message = _dequeue(self._unclaimed, claim.name)
        self._held -= message.cost
        self._held_files.discard(message)
        message.claim, claim.message = claim, message
        if message.awaits_confirmation:
            self._confirm_in_time(message)
        if self.offers:
            self._grant_offers()

    def release(self, claim: Claim) -> None:
        """As if `claim` had never been made."""
        if message := claim.message:
            message.claim = claim.message = None
            self._file(message, first=True)
        elif claim in self._claims.get(claim.name, ()):
            _remove(self._claims, claim.name, claim)

    def confirm(self, message: Message) -> None:
        if message.awaits_confirmation:
            message.awaits_confirmation = False
            self._post(Kind.STORED, message.number, b"", b"")

    def refuse(self, message: Message, error: BaseException) -> None:
        """Gives up on a message, and tells its sender why."""
        self._fail(message, error)
        self._post(Kind.REFUSE, message.number, message.name, encoded_error(error))

    def hold_files_in_the_way(self) -> None:
        """A caller is waiting, perhaps for something that the sender of a file will send next."""
        self._grant_offers(files_offered_by=time.monotonic() - _FILE_PATIENCE)
        while self.unconfirmed:
            self.confirm(self.unconfirmed.pop())

    def hold_overdue_files(self) -> None:
        """No caller is waiting, and none may come until the sender of a file has returned."""
        overdue = time.monotonic() - _IDLE_FILE_PATIENCE
        self._grant_offers(files_offered_by=overdue)
        for message in [each for each in self.unconfirmed if each.offered_at <= overdue]:
            self.unconfirmed.remove(message)
            self.confirm(message)

    def obstacle(self) -> str:
        """A clause for the error of a call that timed out."""
        for offer in self.offers.values():
            if not self._has_room(offer):
                return (
                    f"; the peer is waiting to send {offer.label!r}, whose {offer.size:,} bytes "
                    f"exceed what is left of the capacity for unclaimed messages "
                    f"({self._capacity:,}): receive earlier messages first, or raise `capacity`"
                )
        names = [name.decode(errors="replace") for name in list(self._unclaimed)[:8]]
        return f"; unclaimed messages are named {', '.join(map(repr, names))}" if names else ""

    def drop_unfinished(self) -> None:
        self.offers.clear()
        for message in list(self._unfinished.values()):
            self._withdraw(message)

    def discard(self) -> None:
        """Drops what is held, and whatever is still to come."""
        self._discarding = True
        self.drop_unfinished()
        for messages in self._unclaimed.values():
            for message in messages:
                message.discard()
        self._unclaimed.clear()

    def on_whole(self, name: bytes, data: bytes) -> None:
        message = WholeMessage(name, data)
        self._charge(message)
        self._file(message)

    def on_slice(self, number: int, size: int) -> Sink:
        message = self._unfinished.get(number)
        if message is None:  # refused, but the sender has not heard yet
            return DISCARD
        if number in self.offers or size > message.size - message.received:
            raise ValueError(f"a slice that is no part of {message.label!r}")
        message.steps += 1
        return message

    def on_frame(self, kind: int, number: int, name: bytes, data: memoryview) -> None:
        if self._discarding:
            return
        message = self._unfinished.get(number)
        if kind in (Kind.BEGIN, Kind.OFFER, Kind.OFFER_FILE) and not message:
            self._on_start(kind, number, name, data.tobytes())
        elif kind == Kind.FAIL and not number:
            self._file(FailedMessage(name, self._senders_error(name, data)))
        elif kind not in (Kind.END, Kind.WITHDRAW, Kind.FAIL):
            raise ValueError(f"an unexpected frame of kind {kind}")
        elif message and kind == Kind.END:
            message.end(data)
        elif message and kind == Kind.FAIL:
            self._fail(message, self._senders_error(message.name, data))
        elif message:
            self._withdraw(message)

    def _on_start(self, kind: int, number: int, name: bytes, start: bytes) -> None:
        message = SlicedMessage(name, number, start, kind, self._on_settled)
        if kind == Kind.BEGIN:
            self._charge(message)
        elif len(self.offers) == _MOST_OFFERS:
            raise ValueError(f"more than {_MOST_OFFERS:,} offers at once")
        else:
            self.offers[number], message.cost = message, BOOKKEEPING
        self._unfinished[number] = message
        self._file(message)
        if kind == Kind.BEGIN:
            message.open(_target(message))

    def _on_settled(self, message: SlicedMessage, error: Exception | None) -> None:
        if error:
            self.refuse(message, error)
            return
        del self._unfinished[message.number]
        self._confirm_in_time(message)

    def _confirm_in_time(self, message: Message) -> None:
        """As late as is safe, so that the sender of a file hears if it cannot be stored."""
        self.unconfirmed.discard(message)
        if message.done and message.awaits_confirmation:
            if not message.claim and len(self._held_files) <= 1:
                self.unconfirmed.add(message)
            elif not _target(message):
                self.confirm(message)

    def _charge(self, message: Message) -> None:
        self._credit -= message.cost
        if self._credit < 0:
            raise ValueError(f"{message.label!r} is more than it may send unasked")

    def _file(self, message: Message, first: bool = False) -> None:
        if self._discarding:
            message.discard()
        elif message.name in self._claims:
            claim = _dequeue(self._claims, message.name)
            message.claim, claim.message = claim, message
        else:
            _enqueue(self._unclaimed, message.name, message, first)
            self._held += message.cost
        if message.awaits_confirmation:
            self._confirm_in_time(message)
        if self.offers:
            self._grant_offers()

    def _has_room(self, offer: SlicedMessage) -> bool:
        return self._held + offer.size <= self._capacity

    def _grant_offers(self, files_offered_by: float = -float("inf")) -> None:
        """Files wait for their own call if they can: it writes them in place, and reports back."""
        for offer in list(self.offers.values()):
            is_behind = 0 < len(self._held_files) <= _PROMPT_FILES
            due = not offer.is_file or is_behind or offer.offered_at <= files_offered_by
            if offer.claim or (due and self._has_room(offer)):
                self._grant(offer)

    def _grant(self, offer: SlicedMessage) -> None:
        del self.offers[offer.number]
        offer.cost += offer.size
        if not offer.claim:
            self._held += offer.size
            if offer.is_file:
                self._held_files.add(offer)
        more = max(min(WINDOW, self._capacity - self._held) - self._credit, 0)
        self._credit += more
        self._post(Kind.GO, offer.number, b"", WORD.pack(more))
        offer.open(_target(offer))

    def _fail(self, message: Message, error: BaseException) -> None:
        self._unfinished.pop(message.number, None)
        self.offers.pop(message.number, None)
        message.discard()
        message.error, message.done, message.awaits_confirmation = error, True, False

    def _withdraw(self, message: SlicedMessage) -> None:
        del self._unfinished[message.number]
        self.offers.pop(message.number, None)
        message.discard()
        if claim := message.claim:
            message.claim = claim.message = None
            self.claim(claim, first=True)
        else:
            _remove(self._unclaimed, message.name, message)
            self._held_files.discard(message)
            self._held -= message.cost

    def _senders_error(self, name: bytes, data: memoryview) -> Exception:
        return decoded_error(f"{self._peer} could not send {name.decode(errors='replace')!r}", data)


def _target(message: Message) -> Path | None:
    return message.claim.target if message.claim else None


def _enqueue(queues: dict[bytes, deque[Item]], name: bytes, item: Item, first: bool) -> None:
    if name not in queues:
        queues[name] = deque((item,))
    elif first:
        queues[name].appendleft(item)
    else:
        queues[name].append(item)


def _dequeue(queues: dict[bytes, deque[Item]], name: bytes) -> Item:
    queue = queues[name]
    if len(queue) == 1:
        del queues[name]
    return queue.popleft()


def _remove(queues: dict[bytes, deque[Item]], name: bytes, item: Item) -> None:
    queues[name].remove(item)
    if not queues[name]:
        del queues[name]
