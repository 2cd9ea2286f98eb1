"""Files, on every transport."""

import mmap
import os
import random
import threading

import pytest

CONTENTS = random.Random(0).randbytes(300_000)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source"
    path.write_bytes(CONTENTS)
    return path


@pytest.fixture
def folder(tmp_path):
    """It already holds an older file named `model`."""
    path = tmp_path / "folder"
    path.mkdir()
    (path / "model").write_bytes(b"old")
    return path


def listing(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("size", "slice_size"), [(0, 4), (3, 4), (4, 4), (5, 4), (99, 4096), (9_000_000, 1 << 20)]
)
@pytest.mark.parametrize("into_file", [False, True], ids=["recv", "recv_file"])
@pytest.mark.parametrize("from_file", [False, True], ids=["send", "send_file"])
def test_every_pairing(ends, aside, source, folder, from_file, into_file, size, slice_size):
    a, b = ends
    contents = random.Random(size).randbytes(size)
    source.write_bytes(contents)
    send, what = (a.send_file, source) if from_file else (a.send, contents)
    sending = aside(send, "model", what, slice_size=slice_size)
    if into_file:
        assert b.recv_file("model", folder) == folder / "model"
        assert listing(folder) == {"model": contents}
    else:
        assert b.recv("model") == contents
    sending.result()


def test_progress_is_reported_on_the_callers_threads(ends, aside, source, tmp_path):
    a, b = ends
    sent, received, threads = [], [], set()

    def on_received(*counts):
        received.append(counts)
        threads.add(threading.current_thread())

    sending = aside(a.send_file, "m", source, 100_000, progress=lambda *counts: sent.append(counts))
    path = b.recv_file("m", tmp_path / "new" / "folder", progress=on_received)
    sending.result()
    assert path.read_bytes() == CONTENTS
    assert sent == [(100_000, 300_000), (200_000, 300_000), (300_000, 300_000)]
    assert received == sorted(set(received))
    assert received[-1] == (300_000, 300_000)
    assert threads == {threading.current_thread()}


def test_send_file_returns_once_the_file_is_in_place(ends, aside, source, folder):
    a, b = ends
    receiving = aside(b.recv_file, "model", folder)
    a.send_file("model", source)
    assert listing(folder) == {"model": CONTENTS}
    receiving.result()


def test_both_sides_send_a_file_first(ends, aside, source, folder):
    def exchange(channel, mine, theirs):
        channel.send_file(mine, source)
        channel.recv_file(theirs, folder)

    other = aside(exchange, ends[0], "model", "other")
    exchange(ends[1], "other", "model")
    other.result()
    assert listing(folder) == {"model": CONTENTS, "other": CONTENTS}


def test_one_thread_sends_a_file_and_then_receives_it(ends, source, folder):
    a, b = ends
    a.send_file("model", source)
    a.close()
    assert b.recv_file("model", folder).read_bytes() == CONTENTS


def test_a_later_name_overtakes_an_unclaimed_file(ends, aside, source, folder):
    a, b = ends
    sending = aside(lambda: (a.send_file("model", source), a.send("step", 7)))
    assert b.recv("step") == 7
    sending.result()
    with pytest.raises(NotADirectoryError):
        b.recv_file("model", source / "below")
    assert b.recv_file("model", folder).read_bytes() == CONTENTS


@pytest.mark.parametrize("retry", ["same folder", "other folder", "recv"])
def test_a_timeout_in_mid_file_consumes_nothing(ends, aside, source, folder, tmp_path, retry):
    a, b = ends
    resume = threading.Event()
    sending = aside(a.send_file, "model", source, 100_000, progress=lambda *_: resume.wait(20))
    with pytest.raises(TimeoutError, match="no more of 'model'"):
        b.recv_file("model", folder, timeout=0.4)
    assert listing(folder) == {"model": b"old"}
    resume.set()
    if retry == "recv":
        assert b.recv("model") == CONTENTS
    else:
        place = folder if retry == "same folder" else tmp_path / "other"
        assert b.recv_file("model", place).read_bytes() == CONTENTS
    sending.result()
    assert listing(folder) == {"model": CONTENTS if retry == "same folder" else b"old"}


def assert_both_fail(ends, aside, folder, send, error, text, **options):
    """Also that the old file is untouched, and that the channel still works."""
    a, b = ends
    sending = aside(send)
    with pytest.raises(error, match=text):
        b.recv_file("model", folder, **options)
    with pytest.raises(error, match=text):
        sending.result()
    assert listing(folder) == {"model": b"old"}
    a.send("model", b"next")
    assert b.recv("model") == b"next"
    a.close()


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda path: None, FileNotFoundError, "No such file"),
        (os.mkdir, IsADirectoryError, "directory"),
        (os.mkfifo, OSError, "Not a regular file"),
    ],
)
def test_a_source_that_is_no_file(ends, aside, folder, tmp_path, make, error, text):
    path = tmp_path / "odd"
    make(path)
    assert_both_fail(ends, aside, folder, lambda: ends[0].send_file("model", path), error, text)


def overwrite_without_a_trace(path):
    before = path.stat()
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[0] ^= 1
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda path: os.truncate(path, 150_000),
        lambda path: os.truncate(path, 400_000),
        lambda path: path.write_bytes(CONTENTS[::-1]),
        overwrite_without_a_trace,
    ],
    ids=["shrinks", "grows", "rewritten", "same time stamp"],
)
def test_a_source_that_changes(ends, aside, source, folder, change):
    def send():
        ends[0].send_file(
            "model", source, 100_000, progress=lambda sent, _: sent == 100_000 and change(source)
        )

    assert_both_fail(ends, aside, folder, send, OSError, "changed while")


def test_a_source_that_is_replaced_arrives_as_it_was(ends, aside, source, folder):
    def replace(*_):
        source.with_name("new").write_bytes(b"new")
        source.with_name("new").replace(source)

    sending = aside(ends[0].send_file, "model", source, 100_000, progress=replace)
    assert ends[1].recv_file("model", folder).read_bytes() == CONTENTS
    sending.result()


@pytest.mark.parametrize("side", ["sender", "receiver"])
def test_a_callback_that_raises_cancels_the_transfer(ends, aside, source, folder, side):
    def cancel(*_):
        raise ValueError("enough")

    def send():
        ends[0].send_file("model", source, progress=cancel if side == "sender" else None)

    progress = cancel if side == "receiver" else None
    assert_both_fail(ends, aside, folder, send, ValueError, "enough", progress=progress)


def test_a_target_that_is_a_folder_fails_both_sides(ends, aside, source, tmp_path):
    (tmp_path / "model").mkdir()
    sending = aside(ends[0].send_file, "model", source)
    with pytest.raises(IsADirectoryError):
        ends[1].recv_file("model", tmp_path)
    assert isinstance(sending.exception(), IsADirectoryError)
    assert sorted(os.listdir(tmp_path)) == ["model", "source"]


def test_a_link_in_the_folder_is_replaced_and_not_followed(ends, source, folder):
    (folder / "link").symlink_to(source)
    ends[0].send("link", b"new")
    assert ends[1].recv_file("link", folder).read_bytes() == b"new"
    assert source.read_bytes() == CONTENTS


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "/x", "a/b", "a\\b", "a\0"])
def test_a_name_is_one_path_component(ends, folder, name):
    a, b = ends
    a.send(name, b"data")
    with pytest.raises(ValueError, match="one path component"):
        b.recv_file(name, folder)
    assert b.recv(name) == b"data"


@pytest.mark.parametrize("value", [None, "text", list(range(20_000))], ids=type)
def test_recv_file_leaves_other_values_for_recv(ends, folder, value):
    a, b = ends
    a.send("model", value)
    with pytest.raises(TypeError, match="neither a file nor bytes"):
        b.recv_file("model", folder)
    assert b.recv("model") == value


def test_a_file_that_nobody_asks_for_is_taken_back(ends, source):
    a, b = ends
    with pytest.raises(TimeoutError, match="did not ask for 'model'"):
        a.send_file("model", source, timeout=0.1)
    a.send("model", "next")
    a.close()
    assert b.recv("model") == "next"
