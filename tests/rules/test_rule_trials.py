import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from opforge.pieces import Share, run_piece
from opforge.signatures import signatures_for
from opforge_gen.diagnostics import DefinitionError

FALSE_RULES = Path(__file__).with_name("false_rules.yaml").read_text()
TRUE_RULES = Path(__file__).with_name("true_rules.yaml").read_text()


def planted():
    """The line of each planted rule, by its op."""
    lines = {}
    for number, line in enumerate(FALSE_RULES.splitlines(), 1):
        if line.startswith("- op: "):
            op = line.removeprefix("- op: ")
        elif line.endswith("# planted"):
            lines[op] = number
    return lines


PLANTED = planted()
NOT_REFUTED = {
    "always_raises": "could not be tried: the op raised: ValueError: no such luck",
    "never_finite": "could not be tried",
    "crashes_on_a_piece": "crashed with SIGABRT",
}


@pytest.fixture(scope="module")
def mistakes(build_ops):
    with pytest.raises(DefinitionError) as raised:
        build_ops(FALSE_RULES)
    return {found.span.line: found for found in raised.value.diagnostics}


@pytest.mark.parametrize("op", PLANTED)
def test_a_planted_rule_is_reported_at_its_line(mistakes, op):
    assert NOT_REFUTED.get(op, "is false") in mistakes[PLANTED[op]].cause


def test_no_other_rule_is_reported(mistakes):
    assert sorted(mistakes) == sorted(PLANTED.values())


def test_the_counterexample_is_small_and_real(mistakes):
    found = mistakes[PLANTED["mean_of_piece"]]
    call = found.related[0][1].removeprefix("the counterexample is ")
    x = eval(call, {"np": np, "mean_of_piece": lambda x: x})
    sharded, whole = re.search(
        r"out is (\S+), but the unsharded op gives ([^;]+)", found.cause
    ).groups()
    assert x.shape == (2,)
    assert float(whole) == pytest.approx(x.mean())
    assert float(sharded) == pytest.approx(sum(piece.mean() for piece in np.split(x, 2)))


def test_true_rules_build_without_tuning(build_ops):
    ops = build_ops(TRUE_RULES)
    weight, ids = np.arange(10, dtype=np.float32).reshape(5, 2), np.array([4, 0])
    (by_rows,) = (each for each in signatures_for(ops.lookup, weight, ids) if "v" in each.subject)
    pieces = [run_piece(ops.lookup, Share(by_rows, rank, 2), weight, ids) for rank in range(2)]
    np.testing.assert_array_equal(sum(pieces), weight[ids])


TOTAL = """\
- op: total
  args:
    x: float64[..., n]
  output:
    out: float64[...]
  parallel:
    reduce: {n: %s}
  python: |
    open("calls", "a").close()
    return term(x).sum(-1)

- op: term
  args:
    x: float64[...]
  output:
    out: float64[...]
  %s
"""
DOUBLED = "kernel: out = 2 * x"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """`project(text, *arguments)` runs the command on these definitions, in a new folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPFORGE_CACHE_DIR", str(tmp_path / "cache"))

    def run(text, command="build"):
        Path("ops.yaml").write_text(text)
        Path("calls").unlink(missing_ok=True)
        arguments = [sys.executable, "-m", "opforge_gen", command, "ops.yaml", "--out", "generated"]
        return subprocess.run(arguments, capture_output=True, text=True)

    return run


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], cwd="generated", capture_output=True, text=True
    )


def test_a_false_rule_leaves_the_package_as_it_was(project):
    refused = project(TOTAL % ("max", DOUBLED))
    assert refused.returncode == 1
    assert "ops.yaml:7:14: error: `reduce: {n: max}` is false" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert not list(Path("generated/ops").iterdir())

    assert project(TOTAL % ("sum", DOUBLED)).returncode == 0
    for _ in range(2):  # a failure is not remembered as a success
        assert project(TOTAL % ("max", "kernel: out = 3 * x")).returncode == 1
    shown = python("import ops; print(ops.total([1.0, 2.0]), ops.total.parallel)").stdout
    assert shown.startswith("6.0 ")
    assert "max" not in shown


def test_rules_are_tried_again_only_when_what_they_run_changes(project):
    text = TOTAL % ("sum", "python: 2 * x")
    assert project(text).returncode == 0
    assert Path("calls").exists()

    other = "- op: other\n  args: {}\n  python: pass\n"
    assert project(other + text).returncode == 0
    assert not Path("calls").exists()

    assert "is false" in project(TOTAL % ("sum", "python: x - x.max(initial=0)")).stderr


def test_check_finds_a_rule_that_fails_only_on_long_pieces(project):
    checked = project(TOTAL % ("sum", "python: x + max(0, sum(x.shape[-1:]) - 100)"), "check")
    assert checked.returncode == 1
    assert "total failed: parallel" in checked.stdout

    script = re.search(r"import sys;.*?\*\*own\)\)", checked.stdout, re.DOTALL)[0]
    _, whole, *ranks = python(script).stdout.splitlines()
    assert abs(sum(float(line.split()[-1]) for line in ranks) - float(whole)) > 100
