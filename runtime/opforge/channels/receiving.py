"""The receiver's side of a message."""

from pathlib import Path
from typing import Any

from .arguments import check_file_name, encoded_name
from .link import Link
from .messages import Claim, Message
from .sending import Progress


def receive_value(link: Link, name: str, seconds: float) -> Any:
    claim = Claim(encoded_name(name))
    try:
        with link.lock:
            link.inbox.claim(claim)
            link.flush()
        message = _await(link, claim, seconds)
    except BaseException:
        _release(link, claim)
        raise
    message.claim = None  # with no cycle, its memory goes when the value does
    if message.error:
        raise message.error
    return message.value()


def receive_file(
    link: Link, name: str, directory: Path, seconds: float, progress: Progress | None
) -> Path:
    label = encoded_name(name)
    check_file_name(name)
    target = directory / name
    claim = Claim(label, target.absolute())
    try:
        with link.lock:
            link.inbox.claim(claim)
            link.flush()
        message = _follow_contents(link, claim, seconds, progress)
    except BaseException:
        _release(link, claim)
        raise
    if message.error:
        raise message.error
    try:
        message.store(target.absolute())
    except BaseException as error:
        damaged = isinstance(error, ValueError)
        # A sender who was told that this end has it will not send it again.
        if message.awaits_confirmation or damaged or not message.can_be_taken_again():
            _refuse(link, message, error)
        else:
            _release(link, claim)
        raise
    with link.lock:
        message.claim = None
        message.discard()
        link.inbox.confirm(message)
        link.flush()
    return target


def _follow_contents(
    link: Link, claim: Claim, seconds: float, progress: Progress | None
) -> Message:
    """Waits for a file or `bytes`, and reports on the caller's thread, outside the lock."""
    steps, reported = -1, None
    while True:
        message = _await(link, claim, seconds, steps)
        steps, done = message.steps, message.done
        if message.error:
            return message
        if (counts := message.contents_progress()) is None:
            raise TypeError(f"{message.label!r} is neither a file nor bytes: use recv")
        if progress and counts != reported:
            try:
                progress(*counts)
            except BaseException as error:
                if message.awaits_confirmation:  # cancels the transfer
                    _refuse(link, message, error)
                raise
            reported = counts
        if done:
            return message


def _await(link: Link, claim: Claim, seconds: float, steps: int | None = None) -> Message:
    """Until the message is done or, if `steps` is given, has moved on from there."""
    message = None

    def progress() -> int | None:
        nonlocal message
        message = claim.message
        if message and (message.done or (steps is not None and message.steps != steps)):
            return None
        if link.ending:
            link.require_open()
        return message.steps if message else -1

    if link.wait(progress, seconds) and message:
        return message
    with link.lock:
        what = "no more of" if message else "no message named"
        raise TimeoutError(
            f"{link.peer} sent {what} {claim.name.decode(errors='replace')!r} in {seconds:g} s"
            + ("" if message else link.inbox.obstacle())
        )


def _release(link: Link, claim: Claim) -> None:
    with link.lock:
        link.inbox.release(claim)
        link.flush()


def _refuse(link: Link, message: Message, error: BaseException) -> None:
    with link.lock:
        if claim := message.claim:
            message.claim = claim.message = None
        link.inbox.refuse(message, error)
        link.flush()
