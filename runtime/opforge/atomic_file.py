"""Writing a file that appears whole, and on disk, or not at all."""

import errno
import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, TypeAlias

FilePath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_OPEN_FILES = "/proc/self/fd"


class AtomicFile:
    """Write to `file`, then `commit` or `discard`; or let a `with` block, which yields it, choose.

    Until the commit the old file is untouched, and on Linux the new one has no name, so that even
    a killed process leaves nothing behind. An old file passes on its permissions. A symbolic link
    is written through, as `open` does, or, without `follow_symlinks`, is itself replaced.
    """

    file: BinaryIO  # it can be read too

    def __init__(self, path: FilePath, *, follow_symlinks: bool = True) -> None:
        self._path = path = os.fsdecode(path)
        if path.endswith(os.sep):
            raise _error(errno.EISDIR, path)
        self._old = _replaceable(path, follow_symlinks)
        folder, self._name = os.path.split(os.path.realpath(path) if follow_symlinks else path)
        self._temporary = f".opforge-{os.urandom(8).hex()}.tmp"
        mode = 0o600 if self._old else 0o666
        with _naming(path), ExitStack() as cleanup:
            self._folder = os.open(folder or os.curdir, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, self._folder)
            cleanup.callback(_remove, self._temporary, self._folder)
            number = _open_unnamed(self._folder, mode)
            self._is_unnamed = number is not None
            if number is None:
                flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
                number = os.open(self._temporary, flags, mode, dir_fd=self._folder)
            self.file = os.fdopen(number, "r+b")
            cleanup.callback(_abandon, self.file)
            self._clean_up = weakref.finalize(self, cleanup.pop_all().close)
        self._clean_up.atexit = False  # a forked child must not remove its parent's file

    def commit(self) -> None:
        """Syncs the contents, gives them the name, and syncs that. A failure discards them."""
        try:
            with _naming(self._path):
                self.file.flush()
                number, folder = self.file.fileno(), self._folder
                if self._old:
                    _inherit_access(number, self._old)
                os.fsync(number)
                if not (self._is_unnamed and self._link_or_stage()):
                    os.replace(self._temporary, self._name, src_dir_fd=folder, dst_dir_fd=folder)
                os.fsync(folder)
        finally:
            self._clean_up()

    def discard(self) -> None:
        """Does nothing after a commit or another discard."""
        self._clean_up()

    def __enter__(self) -> BinaryIO:
        return self.file

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.commit()
        else:
            self.discard()

    def _link_or_stage(self) -> bool:
        """Whether the file got its name. A link replaces nothing, so it may get the temporary."""
        source = f"{_OPEN_FILES}/{self.file.fileno()}"
        try:
            os.link(source, self._name, dst_dir_fd=self._folder)
        except FileExistsError:
            os.link(source, self._temporary, dst_dir_fd=self._folder)
            return False
        return True


def _error(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Errors name the caller's path, and not a folder or a temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None


def _replaceable(path: str, follow_symlinks: bool) -> os.stat_result | None:
    """The file at `path`, if any. A rename would override what `open` respects, so check here."""
    try:
        old = os.stat(path, follow_symlinks=follow_symlinks)
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(old.st_mode):
        return None
    if stat.S_ISDIR(old.st_mode):
        raise _error(errno.EISDIR, path)
    if not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EINVAL, "Not a regular file, so it cannot be replaced", path)
    if not os.access(path, os.W_OK):
        raise _error(errno.EACCES, path)
    return old


def _open_unnamed(folder: int, mode: int) -> int | None:
    """None where the system or the file system has no unnamed files."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):  # any other fault shows again when a named file is tried
            return os.open(os.curdir, os.O_RDWR | os.O_TMPFILE, mode, dir_fd=folder)
    return None


def _inherit_access(file: int, old: os.stat_result) -> None:
    mode = old.st_mode & 0o777
    try:
        os.fchown(file, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gains nothing
    with suppress(PermissionError):  # some file systems have no modes
        os.fchmod(file, mode)


def _abandon(file: BinaryIO) -> None:
    with suppress(OSError):  # what is still unflushed is being thrown away
        file.close()


def _remove(temporary: str, folder: int) -> None:
    with suppress(OSError):  # it rarely exists, and must not hide the error that led here
        os.unlink(temporary, dir_fd=folder)
