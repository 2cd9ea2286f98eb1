import re
from pathlib import Path

import pytest

from opforge_gen.project import Project, ProjectError, find_project


@pytest.fixture(autouse=True)
def inside(workspace, monkeypatch):
    workspace.write("opdefs/ops.yaml", "")
    workspace.write("pyproject.toml", "[project]\nname = 'other'\n")
    monkeypatch.chdir(workspace.root)


def test_defaults():
    assert find_project() == Project(Path("opdefs"), "ops", Path("generated"))


def test_settings_are_found_above_and_options_win(workspace, monkeypatch):
    settings = '\ufeff[tool.opforge]\r\npath = "src/defs"\r\npackage = "mine"\r\nout = "src"\r\n'
    workspace.write("pyproject.toml", settings)
    workspace.write("src/defs/ops.yaml", "")
    monkeypatch.chdir("opdefs")
    assert find_project() == Project(Path("../src/defs"), "mine", Path("../src"))
    given = (Path("ops.yaml"), "other", Path("here"))
    assert find_project(*given) == Project(*given)


def test_an_enclosing_project_does_not_leak_in(workspace):
    workspace.write("../pyproject.toml", '[tool.opforge]\npackage = "outer"\n')
    assert find_project().package == "ops"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.opforge]\npakage = 'a'", "unknown key `pakage`; the keys are path, package, out"),
        ("[tool.opforge]\nout = 3", "`out` must be a string"),
        ("[tool.opforge]\npath = ''", "`path` must be a string"),
        ("[tool.opforge]\npath = 'nowhere'", "nowhere does not exist"),
        ("[tool.opforge]\npackage = 'my-ops'", "[tool.opforge]: 'my-ops' cannot name"),
        ("[tool]\nopforge = 1", "must be a table"),
        ("[tool.opforge", "pyproject.toml is not valid TOML"),
    ],
)
def test_bad_settings_are_named(workspace, text, message):
    workspace.write("pyproject.toml", text)
    with pytest.raises(ProjectError, match=re.escape(message)):
        find_project()


@pytest.mark.parametrize("name", ["", "../up", "a.b", "1st", "class", "math", "opforge", "numpy"])
def test_bad_package_names_are_refused(name):
    with pytest.raises(ProjectError, match="cannot name the package"):
        find_project(package=name)


def test_the_command_reports_a_bad_setting_in_one_line(workspace):
    (line,) = workspace.run("build", "missing.yaml", status=1).splitlines()
    assert "missing.yaml does not exist" in line
