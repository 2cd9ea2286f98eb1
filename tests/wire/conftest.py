import struct

import numpy as np
import pytest

from opforge import LoDTensor, SelectedRows, wire


def _assert_same(found, expected):
    """Equal in type, order and every bit."""
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray | np.generic):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes() == expected.tobytes()
    elif isinstance(expected, dict):
        _assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            _assert_same(*pair)
    elif isinstance(expected, SelectedRows | LoDTensor):
        for field in set(expected.__slots__) - {"__weakref__"}:
            _assert_same(getattr(found, field), getattr(expected, field))
    elif isinstance(expected, float | complex):
        bits = [struct.pack("dd", each.real, each.imag) for each in (found, expected)]
        assert bits[0] == bits[1]
    else:
        assert found == expected


def _stream(message):
    """Decodes as a receiver on a socket does."""
    position, total = wire.read_prefix(message[: wire.PREFIX_SIZE], max_size=len(message))
    decoder = wire.Decoder(message[:position])
    for buffer in decoder.buffers:
        buffer[:] = message[position : position + len(buffer)]
        position += len(buffer)
    assert position == total
    return decoder.finish()


@pytest.fixture(scope="session")
def assert_same():
    return _assert_same


@pytest.fixture(scope="session")
def stream():
    return _stream
