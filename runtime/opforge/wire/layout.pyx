"""The fixed-size start of every message, and the format's limits."""

from libc.string cimport memcmp, memcpy

import sys

if sys.byteorder != "little":
    raise ImportError("opforge's wire format needs a little-endian machine")

cdef const char* MAGIC = b"\x89OPFRG"
cdef uint16_t CURRENT_VERSION = 1

VERSION = CURRENT_VERSION
PREFIX_SIZE = sizeof(Prefix)
MAX_DEPTH = DEPTH_LIMIT
MAX_VALUES = VALUE_LIMIT
MAX_SIZE = <uint64_t>1 << SIZE_LIMIT_BITS


cdef int check_size(uint64_t size) except -1:
    if size > <uint64_t>1 << SIZE_LIMIT_BITS:
        raise ValueError(f"a message of {size:,} bytes is over the limit of {MAX_SIZE:,}")
    return 0


cdef int write_prefix(char* message, uint64_t head_size, uint64_t total_size) except -1:
    check_size(total_size)
    cdef Prefix prefix
    memcpy(prefix.magic, MAGIC, sizeof(prefix.magic))
    prefix.version, prefix.head_size, prefix.total_size = CURRENT_VERSION, head_size, total_size
    memcpy(message, &prefix, sizeof(Prefix))
    return 0


cdef Prefix checked_prefix(const char* message, size_t available) except *:
    cdef Prefix prefix
    if available and memcmp(message, MAGIC, min(available, sizeof(prefix.magic))):
        raise ValueError(f"not opforge data: it starts with {message[:min(available, <size_t>8)]!r}")
    if available < sizeof(Prefix):
        raise ValueError(f"truncated data: {available} bytes are too few for any message")
    memcpy(&prefix, message, sizeof(Prefix))
    if prefix.version != CURRENT_VERSION:
        raise ValueError(
            f"the data has format version {prefix.version}, "
            f"but this release of opforge reads version {CURRENT_VERSION}"
        )
    if not sizeof(Prefix) < prefix.head_size <= prefix.total_size:
        raise ValueError(
            f"damaged data: a head of {prefix.head_size:,} bytes "
            f"in a message of {prefix.total_size:,}"
        )
    check_size(prefix.total_size)
    return prefix


def read_prefix(prefix, max_size=MAX_SIZE):
    """Return `(head_size, total_size)` from the first `PREFIX_SIZE` bytes of a message.

    Both count from the message's first byte, so they include the prefix. Raises `ValueError` if
    the prefix is damaged or the total is over `max_size`. A `Decoder` allocates up to the total,
    so a receiver passes the most that it is willing to hold.
    """
    cdef bytes start = bytes(prefix[: sizeof(Prefix)])
    cdef Prefix found = checked_prefix(start, len(start))
    if found.total_size > max_size:
        raise ValueError(
            f"a message of {found.total_size:,} bytes is over the limit of {max_size:,}"
        )
    return found.head_size, found.total_size
