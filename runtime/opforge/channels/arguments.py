"""Defaults, and checks of what callers pass."""

import numbers
import operator

TIMEOUT = 300.0
CAPACITY = 1 << 30
SLICE_SIZE = 1 << 20
LARGEST_SLICE = 16 << 20
LONGEST_NAME = 1024
_FOREVER = 1e9  # locks and sockets refuse an infinite timeout


def checked_timeout(timeout: float) -> float:
    if not isinstance(timeout, float | int | numbers.Real):
        raise TypeError(f"timeout must be a number of seconds, not {type(timeout).__name__}")
    if not timeout >= 0:
        raise ValueError(f"timeout must be 0 or more seconds, not {timeout}")
    return min(float(timeout), _FOREVER)


def checked_capacity(capacity: int) -> int:
    return _at_least(0, "capacity", capacity)


def checked_slice_size(slice_size: int) -> int:
    return min(_at_least(1, "slice_size", slice_size), LARGEST_SLICE)


def encoded_name(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a message's name must be a str, not {type(name).__name__}")
    encoded = name.encode(errors="surrogatepass")
    if len(encoded) > LONGEST_NAME:
        raise ValueError(f"a message's name has at most {LONGEST_NAME} bytes, not {len(encoded)}")
    return encoded


def check_file_name(name: str) -> None:
    # A backslash too, so that a name means the same on every system.
    if name in ("", ".", "..") or any(character in name for character in "/\\\0"):
        raise ValueError(f"a file's name must be one path component, not {name!r}")


def _at_least(least: int, name: str, value: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}") from None
    if count < least:
        raise ValueError(f"{name} must be at least {least}, not {count}")
    return count
