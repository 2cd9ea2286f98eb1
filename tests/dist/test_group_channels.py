"""Channels between real ranks. The suite in tests/channels also runs on their transports."""

import numpy as np
import pytest


def payload(rank):
    return np.random.default_rng(rank).integers(0, 256, 9_000_001, np.uint8)


def ring(group):
    after, before = (group.rank + 1) % group.size, (group.rank - 1) % group.size
    onward, back = group.channel(after), group.channel(before)
    onward.send("large", payload(group.rank))
    for number in range(600):
        onward.send("small", number)
    group.barrier()
    assert [back.recv("small") for _ in range(600)] == list(range(600))
    assert np.array_equal(back.recv("large"), payload(before))
    group.barrier()
    onward.close()
    back.close()


@pytest.mark.parametrize("ranks", [2, 3])
def test_all_ranks_send_before_any_receives(on_ranks, ranks):
    on_ranks(ring, ranks)


def reopened(group):
    peer, mirror, heard = 1 - group.rank, group.split(0, key=-group.rank), []
    for turn in range(2):
        with group.channel(peer, timeout=30) as plain, mirror.channel(group.rank) as mirrored:
            assert group.channel(peer) is plain
            with pytest.raises(ValueError, match="already open, with timeout=30"):
                group.channel(peer, timeout=5)
            mirrored.send("x", ("mirrored", turn))
            plain.send("x", ("plain", turn))
            heard += [plain.recv("x"), mirrored.recv("x")]
            group.barrier()
    with pytest.raises(ValueError, match="another rank"):
        group.channel(group.rank)
    return heard


def test_each_group_has_its_own_channel_until_it_is_closed(on_ranks):
    expected = [(name, turn) for turn in range(2) for name in ("plain", "mirrored")]
    assert on_ranks(reopened, 2) == [expected] * 2


def copied(group, source, directory):
    with group.channel(1 - group.rank) as channel:
        return (
            channel.recv_file("copy", directory)
            if group.rank
            else channel.send_file("copy", source)
        )


def test_a_file(on_ranks, tmp_path):
    (source := tmp_path / "source").write_bytes(payload(0))
    assert on_ranks(copied, 2, source, tmp_path)[1].read_bytes() == source.read_bytes()
