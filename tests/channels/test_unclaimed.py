from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import opforge
from opforge.channels import pair


def test_many_files_can_come_before_the_message_that_is_asked_for(tmp_path):
    (tmp_path / "source").write_bytes(b"x" * 5000)
    sender, receiver = pair()
    with ThreadPoolExecutor(1) as pool, receiver, sender:

        def send():
            for number in range(60):
                sender.send_file(f"file{number}", tmp_path / "source")
            sender.send("done", 1)

        sent = pool.submit(send)
        assert receiver.recv("done", timeout=10) == 1
        sent.result()
        for number in range(60):
            assert Path(receiver.recv_file(f"file{number}", tmp_path)).read_bytes() == b"x" * 5000


def test_a_client_that_is_never_accepted_is_told():
    with opforge.listen() as server:
        client = opforge.connect(server.address, secret=server.secret)
        client.send("lost", 1)
    with pytest.raises(ConnectionError):
        client.close()
