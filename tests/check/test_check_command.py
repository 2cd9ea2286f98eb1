"""`opforge check` and the pytest plugin, as real processes."""

import subprocess
import sys

import pytest

RIGHT = """
- op: double
  args: {x: "float64[...]"}
  output: {y: "float64[...]"}
  python: return x + x
  reference: 2 * x
"""
WRONG = RIGHT.replace("double", "triple").replace("2 * x", "3 * x")


@pytest.fixture
def run(tmp_path):
    (tmp_path / "opdefs").mkdir()
    (tmp_path / "opdefs/ops.yaml").write_text(RIGHT + WRONG)

    def run(module, *arguments):
        command = [sys.executable, "-m", module, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_failure_exits_with_1_and_is_the_same_each_time(run):
    first, second = run("opforge_gen", "check"), run("opforge_gen", "check")
    assert first.returncode == 1
    assert "triple failed: reference" in first.stdout
    assert "1 passed, 1 failed" in first.stdout
    assert first.stdout == second.stdout


def test_one_op_can_be_chosen(run):
    finished = run("opforge_gen", "check", "--op", "double")
    assert finished.returncode == 0
    assert "triple" not in finished.stdout


def test_an_unknown_op_is_refused_with_a_suggestion(run):
    finished = run("opforge_gen", "check", "--op", "doubel")
    assert finished.returncode == 1
    assert "did you mean `double`" in finished.stderr


def test_no_op_is_no_pass(run, tmp_path):
    (tmp_path / "opdefs/ops.yaml").write_text("")
    finished = run("opforge_gen", "check")
    assert finished.returncode == 1
    assert "defines no op" in finished.stderr


def test_other_definitions_leave_the_projects_package_alone(run, tmp_path):
    (tmp_path / "other.yaml").write_text(RIGHT)
    assert run("opforge_gen", "check", "other.yaml").returncode == 0
    assert not (tmp_path / "generated").exists()


@pytest.mark.parametrize("arguments", [["--opforge", "opdefs"], ["-o", "opforge=opdefs"]])
def test_the_plugin_makes_a_test_of_each_op(run, arguments):
    finished = run("pytest", "-v", *arguments)
    assert "opdefs::double PASSED" in finished.stdout
    assert "opdefs::triple FAILED" in finished.stdout
    assert "arguments = dict(" in finished.stdout


def test_the_plugin_reports_a_mistake_in_a_definition(run, tmp_path):
    (tmp_path / "opdefs/ops.yaml").write_text(RIGHT.replace("float64", "float46"))
    finished = run("pytest", "--opforge", "opdefs")
    assert finished.returncode != 0
    assert "ops.yaml:3:" in finished.stdout


def test_the_plugin_is_inert_unless_asked(run, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nopforge = opdefs\n")
    (tmp_path / "test_mine.py").write_text(
        "import sys\n"
        "def test_imports():\n"
        "    loaded = {name for name in sys.modules if name.startswith('opforge')}\n"
        "    assert loaded == {'opforge_gen', 'opforge_gen.check', 'opforge_gen.check.plugin'}\n"
    )
    finished = run("pytest", "test_mine.py")
    assert finished.returncode == 0, finished.stdout
    assert "1 passed" in finished.stdout
