"""Runs functions on several ranks of each engine.

    def test_sum(on_ranks):
        assert on_ranks(total, 3, 10) == [30, 30, 30]   # total(group, 10) on three ranks

The function must be at the top level of a test module. Its arguments and results are pickled.
One `mpiexec` serves all tests, and is started anew after a rank has raised.
"""

import os
import signal
import subprocess
import sys
import sysconfig
from multiprocessing.connection import Listener, wait
from pathlib import Path

import pytest

from opforge import dist

MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec")
ENGINES = {
    "threads": None,
    "mpi": {"OPFORGE_SHARED_MEMORY": "1"},
    "mpi-unshared": {"OPFORGE_SHARED_MEMORY": "0"},
}
MOST_RANKS = 4
PATIENCE_SECONDS = 120


class Job:
    """Ranks under `mpiexec` that call whatever they are sent."""

    def __init__(self, settings, folder):
        self.settings, self.address = settings, str(folder / "job")
        self.process, self.links = None, []

    def start(self):
        server = Path(__file__).with_name("rank_server.py")
        with Listener(self.address, backlog=MOST_RANKS) as listener:
            self.process = subprocess.Popen(
                [MPIEXEC, "-n", str(MOST_RANKS), sys.executable, server, self.address],
                env=os.environ | self.settings,
                stdin=subprocess.DEVNULL,
            )
            listener._listener._socket.settimeout(PATIENCE_SECONDS)
            links = [listener.accept() for _ in range(MOST_RANKS)]
        self.links = sorted(links, key=lambda link: link.recv())

    def run(self, main, ranks=MOST_RANKS, *args):
        if self.process is None:
            self.start()
        try:
            for link in self.links:
                link.send((main.__code__.co_filename, main.__module__, main.__name__, ranks))
            for link in self.links:  # a rank reads these only after all have made their group
                link.send(args)
            return self.results()[:ranks]
        except BaseException:
            self.process.send_signal(signal.SIGTERM)
            self.stop()
            raise

    def results(self):
        results = {}
        while pending := [link for link in self.links if link not in results]:
            ready = wait(pending, PATIENCE_SECONDS)
            assert ready, "the ranks hang"
            for link in ready:
                results[link], error = link.recv()
                if error is not None:
                    raise error
        return [results[link] for link in self.links]

    def stop(self):
        process, self.process = self.process, None
        for link in self.links:
            link.close()
        return process.wait(PATIENCE_SECONDS) if process else 0


@pytest.fixture(scope="session", params=ENGINES)
def on_ranks(request, tmp_path_factory):
    """`dist.run`, or its like on up to four ranks of MPI."""
    if ENGINES[request.param] is None:
        yield dist.run
        return
    job = Job(ENGINES[request.param], tmp_path_factory.mktemp("mpi"))
    yield job.run
    assert job.stop() == 0


@pytest.fixture(scope="session")
def mpiexec():
    return MPIEXEC
