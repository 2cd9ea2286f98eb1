"""Shows that `make sanitize` would notice a fault."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    "OPFORGE_SANITIZED" not in os.environ, reason="runs under `make sanitize`"
)

DEFINITIONS = """
- op: peek
  args: {x: "int64[n]", index: int, shift: int}
  output: {y: "int64[]"}
  cython: y = x[index] >> shift
"""


@pytest.fixture(scope="module")
def peek(build_ops):
    ops = build_ops(DEFINITIONS)

    def peek(index, shift):
        call = f"import numpy, {ops.__name__} as ops; ops.peek(numpy.arange(500), {index}, {shift})"
        # These reports go to stderr, and not among those that fail the run.
        options = {
            name: f"{os.environ[name]}:log_path=stderr"
            for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")
        }
        return subprocess.run(
            [sys.executable, "-c", call],
            cwd=Path(ops.__file__).parents[1],
            env=os.environ | options,
            capture_output=True,
            text=True,
        )

    return peek


@pytest.mark.parametrize(
    ("index", "shift", "report"),
    [(499, 1, ""), (500, 1, "heap-buffer-overflow"), (0, 64, "shift exponent 64")],
)
def test_a_planted_fault_is_reported(peek, index, shift, report):
    result = peek(index, shift)
    assert report in result.stderr
    assert bool(result.returncode) == bool(report), result.stderr
