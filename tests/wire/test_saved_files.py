import os
import signal
import stat
import subprocess
import sys
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import opforge
from opforge import LoDTensor, SelectedRows
from opforge.atomic_file import AtomicFile

# What version_1.opf holds. Neither may ever change.
VERSION_1 = {
    "plain": [None, False, True, -2, 2**64, 1.5, 1 - 2j, "é\udc80", b"b", (1,)],
    "dtypes": [
        np.arange(2).astype(dtype)
        for dtype in (
            *[
                "?",
                "i1",
                "i2",
                "i4",
                "i8",
                "u1",
                "u2",
                "u4",
                "u8",
                "f2",
                "f4",
                "f8",
                "c8",
                "c16",
                "S2",
                "U2",
                "M8[ns]",
                "m8[2D]",
            ],
            ml_dtypes.bfloat16,
        )
    ],
    "scalar": np.float32(0.5),
    "columns": np.arange(6, dtype="i2").reshape(2, 3).T,
    "sparse": SelectedRows([3, 0], np.array([[1.0], [2.0]]), 4),
    "ragged": LoDTensor(np.arange(3.0), [[0, 2], [0, 1, 3]]),
    "large": np.arange(2048, dtype="i8"),
}
either_way = pytest.mark.parametrize("mmap", [False, True])


@pytest.fixture
def path(tmp_path):
    opforge.save(tmp_path / "saved", "old")
    return tmp_path / "saved"


@pytest.fixture(params=["unnamed", "named"])
def temporary_kind(request):
    """Code that makes a child process work as it would on a system without unnamed files."""
    return "import os; vars(os).pop('O_TMPFILE', None)\n" if request.param == "named" else ""


def assert_untouched(path):
    assert opforge.load(path) == "old"
    assert os.listdir(path.parent) == [path.name]


def run(script, path):
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)


@either_way
def test_a_file_of_version_1_still_opens(assert_same, mmap):
    assert_same(opforge.load(Path(__file__).with_name("version_1.opf"), mmap=mmap), VERSION_1)


def test_a_file_is_a_message_and_its_crc(path):
    message = opforge.dumps("old")
    assert path.read_bytes() == message + zlib.crc32(message).to_bytes(8, "little")
    assert opforge.loads(path.read_bytes()) == "old"


@either_way
def test_every_flipped_bit_and_truncation_is_refused(path, mmap):
    opforge.save(path, [np.arange(3), "text"])
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match="saved: "):
                opforge.load(path, mmap=mmap)


@either_way
def test_a_flipped_bit_deep_in_a_payload_is_refused(path, mmap):
    opforge.save(path, np.zeros(100_000))
    with path.open("r+b") as file:
        file.seek(700_000)
        file.write(b"\1")
    with pytest.raises(ValueError, match="checksum"):
        opforge.load(path, mmap=mmap)


def test_mapped_arrays_are_read_only_views_that_outlive_the_file(path):
    opforge.save(path, [np.ones(3), np.ones(5000)])
    small, large = opforge.load(path, mmap=True)
    assert not any(array.flags.writeable or array.flags.owndata for array in (small, large))
    assert large.ctypes.data % 64 == 0
    opforge.save(path, [large, small])
    assert opforge.load(path)[0].sum() == large.sum() == 5000


def test_a_value_that_is_refused_leaves_the_old_file(path):
    with pytest.raises(TypeError):
        opforge.save(path, [np.ones(5000), object()])
    assert_untouched(path)


@pytest.mark.parametrize("size", [2000, 1_000_000], ids=["while flushing", "while writing"])
def test_a_full_disk_leaves_the_old_file(path, temporary_kind, size):
    script = f"""
import opforge, resource, sys
save = opforge.save
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
save(sys.argv[1], bytes({size}))
"""
    assert "File too large" in run(temporary_kind + script, path).stderr
    assert_untouched(path)


def test_replacing_keeps_permissions(path, temporary_kind):
    path.chmod(0o640)
    run(temporary_kind + "import opforge, sys; opforge.save(sys.argv[1], 'new')", path)
    assert (opforge.load(path), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs unnamed files")
def test_a_killed_save_leaves_the_old_file_and_nothing_else(path):
    script = """
import opforge, resource, signal, sys
save = opforge.save
signal.signal(signal.SIGXFSZ, lambda *_: signal.raise_signal(signal.SIGKILL))
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
save(sys.argv[1], bytes(1_000_000))
"""
    assert run(script, path).returncode == -signal.SIGKILL
    assert_untouched(path)


def test_a_new_file_has_the_usual_permissions(path):
    path.with_name("plain").touch()
    assert path.stat().st_mode == path.with_name("plain").stat().st_mode


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
def test_a_read_only_file_is_not_replaced(path):
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        opforge.save(path, "new")
    assert_untouched(path)


def test_a_link_is_written_through_unless_asked(path):
    link = path.with_name("link")
    link.symlink_to(path.name)
    opforge.save(link, "new")
    assert link.is_symlink()
    with AtomicFile(link, follow_symlinks=False) as file:
        file.write(b"other")
    assert (opforge.load(path), link.read_bytes()) == ("new", b"other")


def test_the_longest_name_and_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in (1, 2):
        opforge.save("n" * 255, value)
    assert opforge.load(tmp_path / ("n" * 255)) == 2


def test_what_is_not_a_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        opforge.save(tmp_path / "pipe", 1)
    with pytest.raises(IsADirectoryError):
        opforge.save(tmp_path, 1)
    with pytest.raises(FileNotFoundError, match="missing/file"):
        opforge.save(tmp_path / "missing/file", 1)
    assert os.listdir(tmp_path) == ["pipe"]
