import atexit
import itertools
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial

import pytest

from opforge import channels, dist
from opforge.channels.channel import Channel
from opforge.dist.threads import Hall, ThreadEngine

PATIENCE = 20  # seconds; only a test that is failing waits this long


def tcp_ends(tls, **options):
    with channels.listen(tls=tls, **options) as server:
        client = channels.connect(server.address, secret=server.secret, **options)
        return client, server.accept()


def group_ends(**options):
    hall = Hall(2)
    groups = [dist.Group(ThreadEngine(hall, (0, 1), rank)) for rank in (0, 1)]
    return [group.channel(1 - group.rank, **options) for group in groups]


@cache
def mpi_loopback():
    """MPI's transport with both ends in this process. tests/dist has them in two."""
    from mpi4py import MPI

    from opforge.dist.mpi_post import MpiTransport, Post

    post, comm = Post(MPI.COMM_SELF.Dup()), MPI.COMM_SELF.Dup()
    atexit.register(post.close, [comm])
    return partial(MpiTransport, post, comm, 0, 0), itertools.count()


def mpi_ends(**options):
    transport, tags = mpi_loopback()
    there, back = next(tags), next(tags)
    return [Channel(transport(each), **options) for each in ((there, back), (back, there))]


# Each takes the options of `Channel`, and returns the two ends of a new one.
TRANSPORTS = {
    "pair": channels.pair,
    "tcp": partial(tcp_ends, False),
    "tls": partial(tcp_ends, True),
    "group": group_ends,
    "mpi": mpi_ends,
}


@pytest.fixture
def closing():
    """`closing(channel)` returns the channel, and closes it after the test, come what may."""
    opened = []
    yield lambda channel: opened.append(channel) or channel
    for channel in opened:
        with suppress(OSError, ValueError):
            channel.close(timeout=0.5)


@pytest.fixture(params=TRANSPORTS)
def open_ends(request, closing):
    def open_ends(**options):
        return [closing(end) for end in TRANSPORTS[request.param](timeout=PATIENCE, **options)]

    return open_ends


@pytest.fixture
def ends(open_ends):
    return open_ends()


@pytest.fixture(scope="session")
def aside():
    """`aside(function, ...)` calls it on a new thread, and returns a future."""

    def aside(function, *arguments, **keywords):
        future = Future()

        def run():
            try:
                future.set_result(function(*arguments, **keywords))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

    return aside


PEER_PROLOGUE = """
import os, signal, sys, time
import numpy as np
import opforge
channel = opforge.connect(sys.argv[1], secret=os.environ["SECRET"], timeout=60)
"""


@pytest.fixture(params=[False, True], ids=["tcp", "tls"])
def start_peer(request, closing, tmp_path):
    """`start_peer(code)` runs it in a process, in `tmp_path`, with a `channel` to this one."""
    processes = []

    def start_peer(code, prologue=PEER_PROLOGUE):
        with channels.listen(tls=request.param, timeout=PATIENCE) as server:
            process = subprocess.Popen(
                [sys.executable, "-c", prologue + textwrap.dedent(code), server.address],
                env={**os.environ, "SECRET": server.secret.decode()},
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                text=True,
            )
            processes.append(process)
            return closing(server.accept()), process

    yield start_peer
    for process in processes:
        process.kill()
        process.communicate()
