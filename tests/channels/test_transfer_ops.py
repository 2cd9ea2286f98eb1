import numpy as np
import pytest

import opforge_ops as ops
from opforge import SelectedRows


@pytest.mark.parametrize("recv", [ops.recv, ops.slice_recv])
def test_either_receiving_op_takes_from_either_sending_op(ends, recv):
    a, b = ends
    assert ops.send(SelectedRows([0, 0], [[1], [2]], 2), a, "x") is None
    ops.slice_send(np.arange(5), a, "x", slice_size=4)
    ops.slice_send((None, b""), a, "x")
    ops.send(None, a, "x")
    assert recv(b, "x").to_dense().tolist() == [[3], [0]]
    assert recv(b, "x").tolist() == [0, 1, 2, 3, 4]
    assert recv(b, "x") == (None, b"")
    assert recv(b, "x") is None
    with pytest.raises(TimeoutError):
        recv(b, "x", timeout=0)


def test_files_and_values_pair(ends, aside, tmp_path):
    a, b = ends
    ops.slice_send(b"hello", a, "greeting", slice_size=4)
    path = ops.file_slice_recv(b, "greeting", tmp_path)
    assert (path, path.read_bytes()) == (tmp_path / "greeting", b"hello")
    sending = aside(ops.file_slice_send, path, a, "again", slice_size=4)
    assert ops.slice_recv(b, "again") == b"hello"
    sending.result()


def test_arguments_are_checked(ends):
    with pytest.raises(TypeError, match="must be a Channel"):
        ops.send(1, "127.0.0.1:1", "x")
    with pytest.raises(ValueError, match="slice_size"):
        ops.slice_send(1, ends[0], "x", slice_size=0)
