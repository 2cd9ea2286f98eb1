"""One end of a channel."""

import os
import threading
import warnings
import weakref
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any, NoReturn, Self

from . import receiving, sending
from .arguments import (
    CAPACITY,
    SLICE_SIZE,
    TIMEOUT,
    checked_capacity,
    checked_slice_size,
    checked_timeout,
)
from .link import Link
from .sending import Progress
from .transport import Transport

_HASTY_CLOSE_SECONDS = 2.0


class Channel:
    """Sends and receives named values and files. Any number of threads may share it.

    `timeout` is how long a call waits without progress, unless it gives its own. `capacity` is
    how many bytes are held of messages that no call has asked for yet.
    """

    __opforge_kind__ = "Channel"

    def __init__(
        self, transport: Transport, *, timeout: float = TIMEOUT, capacity: int = CAPACITY
    ) -> None:
        self._link = link = Link(transport, checked_timeout(timeout), checked_capacity(capacity))
        # Unlike `atexit`, this also runs when a child of `multiprocessing` ends.
        at_exit = Finalize(None, _close_unasked, (link,), exitpriority=0)
        # The collector may run inside the link's own code, so it only leaves word.
        weakref.finalize(self, setattr, link, "abandoned", True).atexit = False
        threading.Thread(
            target=_take_care, args=(link, at_exit), name="opforge channel", daemon=True
        ).start()

    @property
    def peer(self) -> str:
        return self._link.peer

    def send(
        self, name: str, value: object, slice_size: int = SLICE_SIZE, timeout: float | None = None
    ) -> None:
        """Send `value`, which may be changed as soon as this returns."""
        if slice_size is not SLICE_SIZE:
            slice_size = checked_slice_size(slice_size)
        sending.send_value(self._link, name, value, slice_size, self._seconds(timeout))

    def recv(self, name: str, timeout: float | None = None) -> Any:
        """The next value of this name. A file arrives as `bytes`."""
        return receiving.receive_value(self._link, name, self._seconds(timeout))

    def send_file(
        self,
        name: str,
        path: str | os.PathLike[str],
        slice_size: int = SLICE_SIZE,
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Return once the peer has the file. `progress(sent, total)` follows each slice."""
        slice_size, seconds = checked_slice_size(slice_size), self._seconds(timeout)
        sending.send_file(self._link, name, path, slice_size, seconds, progress)

    def recv_file(
        self,
        name: str,
        directory: str | os.PathLike[str],
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> Path:
        """Store the next file or `bytes` of this name as `directory/name`, and return that path.

        The file appears whole or not at all. `progress(received, total)` is called on the way.
        """
        seconds = self._seconds(timeout)
        return receiving.receive_file(self._link, name, Path(directory), seconds, progress)

    def close(self, timeout: float | None = None) -> None:
        """Return once the peer has all that was sent. Messages held at this end are dropped."""
        self._link.close(self._seconds(timeout))

    def abort(self) -> None:
        """Cut the connection at once. The peer sees this end as lost."""
        self._link.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, SystemExit):
            self.close()
            return
        try:
            self.close(_HASTY_CLOSE_SECONDS)
        except (OSError, ValueError) as another:
            error.add_note(f"Closing the channel failed too: {another}")

    def __repr__(self) -> str:
        return f"<opforge.Channel to {self.peer}{', ended' if self._link.ending else ''}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Channel cannot be pickled or copied")

    def _seconds(self, timeout: float | None) -> float:
        return self._link.timeout if timeout is None else checked_timeout(timeout)


def _take_care(link: Link, at_exit: Finalize) -> None:
    link.take_care()
    if link.abandoned:
        _close_unasked(link)
    at_exit.cancel()


def _close_unasked(link: Link) -> None:
    try:
        link.close(link.timeout)
    except (OSError, ValueError) as error:
        warnings.warn(f"closing a channel left open failed: {error}", RuntimeWarning, stacklevel=1)
