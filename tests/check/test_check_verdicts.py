"""Planted faults are found, by the right check and on a small input; awkward right ops pass."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from opforge_gen.check.session import entries_of
from opforge_gen.spec import read_library

PLANTED = Path(__file__).with_name("planted.yaml")
AWKWARD = Path(__file__).with_name("awkward.yaml")
FAULTS = {entry.name: entry.doc for entry in entries_of(read_library(PLANTED)[0]) if entry.doc}


def arguments_of(failure):
    """What the printed script passes, without importing the package here."""
    script = failure.script
    names = {"np": np}
    exec(script[script.index("arguments = ") : script.index("\n)\n") + 2], names)
    return names["arguments"]


def run_script(failure):
    return subprocess.run([sys.executable, "-c", failure.script], capture_output=True, text=True)


@pytest.mark.parametrize(("name", "kind"), FAULTS.items())
def test_a_planted_fault_is_found_by_its_check_alone(check_op, name, kind):
    assert list(check_op(PLANTED, name).failures) == [kind]


@pytest.mark.parametrize("name", [entry.name for entry in entries_of(read_library(AWKWARD)[0])])
def test_an_awkward_right_op_passes(check_op, name):
    findings = check_op(AWKWARD, name)
    assert findings.failures == {}
    assert max(findings.passes[kind] for kind in ("reference", "body", "gradient")) >= 20


@pytest.mark.parametrize(
    ("name", "shape"),
    [("past_32", (33,)), ("past_4096", (4097,)), ("raises_when_long", (17,)), ("crashes", (11,))],
)
def test_a_failure_shrinks_to_the_smallest_size(check_op, name, shape):
    (failure,) = check_op(PLANTED, name).failures.values()
    assert arguments_of(failure)["x"].shape == shape
    assert len(failure.script) < 500


@pytest.mark.parametrize(
    "name", ["ignores_strides", "ignores_broadcast", "counts_threads", "assumes_c_order"]
)
def test_a_script_shows_two_results_that_differ(check_op, name):
    (failure,) = check_op(PLANTED, name).failures.values()
    first, second = run_script(failure).stdout.splitlines()
    assert first != second


@pytest.mark.parametrize(
    "name", ["duplicate_rows", "empty_row", "half_factor", "gradient_missing", "sees_its_output"]
)
def test_a_script_runs(check_op, name):
    (failure,) = check_op(PLANTED, name).failures.values()
    finished = run_script(failure)
    assert (finished.returncode, finished.stderr) == (0, "")


def test_a_script_repeats_a_crash(check_op):
    assert run_script(check_op(PLANTED, "crashes").failures["crash"]).returncode < 0


def test_a_hang_is_the_failure_of_its_op(check_op):
    definitions = """
        - op: spins
          args: {x: "float64[n]"}
          output: {y: "float64[]"}
          cython: |
            with nogil:
                while n == 1:
                    pass
    """
    failure = check_op(definitions, "spins", timeout=2).failures["hang"]
    assert arguments_of(failure)["x"].shape == (1,)


BODY = """
    - op: miscompiled
      args: {{x: "float32[..., n]", at: "int32[...]"}}
      output: {{y: "float32[...]"}}
      kernel: |
        y = {}
"""
RIGHT = "max(x[i] for i in range(n)) + x[at]"


@pytest.mark.parametrize(
    "compiled",
    [
        "max(x[i] for i in range(min(n, 32))) + x[at]",
        "max(-inf if isnan(x[i]) else x[i] for i in range(n)) + x[at]",
        "max(x[i] for i in range(n)) + x[at % n]",
    ],
)
def test_a_kernel_that_strays_from_its_body_is_found(check_op, compiled):
    findings = check_op(BODY.format(RIGHT), "miscompiled", built_from=BODY.format(compiled))
    assert list(findings.failures) == ["body"]


def test_infer_meta_that_strays_from_the_definition_is_found(check_op):
    definitions = """
        - op: padded
          args: {{x: "float64[n]"}}
          output: {{y: "float64[{0}]"}}
          python: return np.zeros({0})
    """
    findings = check_op(definitions.format("n"), "padded", built_from=definitions.format("n + 1"))
    assert list(findings.failures) == ["meta"]


def test_skips_have_their_reasons(check_op):
    findings = check_op(AWKWARD, "leaves_its_domain")
    assert "is negative" in findings.examples["calling", "the op raised"]
