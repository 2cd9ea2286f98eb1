import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import opforge


@pytest.fixture
def start_python(ops):
    """`start_python(code, threads)` runs code in a new process that has the module's `ops`."""
    path = os.pathsep.join(str(Path(module.__file__).parents[1]) for module in (opforge, ops))
    # The watchdog turns a hang into a failure.
    preamble = (
        f"import faulthandler, os, signal, numpy as np, opforge, {ops.__name__} as ops\n"
        "faulthandler.dump_traceback_later(60, exit=True)\n"
    )
    processes = []

    def start(code, threads):
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", preamble + textwrap.dedent(code)],
            env={**os.environ, "PYTHONPATH": path, "OPFORGE_NUM_THREADS": str(threads)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def run_python(start_python):
    """As `start_python`, but waits and returns the output."""
    return lambda code, threads: start_python(code, threads).communicate()[0]
