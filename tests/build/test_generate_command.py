import os
import shutil

import pytest


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.py*")}


@pytest.fixture
def generated(workspace):
    workspace.define(up="y = x + 1", down="y = x - 1")
    workspace.run("generate")
    return workspace


def test_the_committed_library_is_fresh(workspace, checkout):
    assert "generated/opforge_ops is up to date" in workspace.run(
        "generate", "--check", cwd=checkout
    )


def test_output_depends_on_the_definitions_alone(workspace, checkout):
    shutil.copytree(checkout / "examples/demo/opdefs", workspace.root / "deep/copy")
    workspace.run("generate", str(checkout / "examples/demo/opdefs"), PYTHONHASHSEED="1")
    workspace.run("generate", "copy", cwd="deep", PYTHONHASHSEED="2")
    assert contents(workspace.package) == contents(workspace.root / "deep/generated/ops") != {}


@pytest.mark.parametrize("command", ["generate", "build"])
def test_all_mistakes_come_in_one_run_and_nothing_is_written(workspace, command):
    workspace.define(first="y = unknown_one", sound="y = x", second="y = x\ny = unknown_two")
    workspace.write("opdefs/other.yaml", "- op: third\n  kernal: pass\n")
    output = workspace.run(command, status=1)
    for place in ["opdefs/ops.yaml:7:9", "opdefs/ops.yaml:22:9", "opdefs/other.yaml:2:3"]:
        assert place in output
    assert not (workspace.root / "generated").exists()


def test_check_prints_the_diff_and_writes_nothing(generated):
    generated.run("generate", "--check")
    generated.define(up="y = x + 125")
    before = generated.state()
    lines = generated.run("generate", "--check", status=1).splitlines()
    assert any(line.startswith("+") and "125" in line for line in lines)
    assert lines[lines.index("--- generated/ops/_ops/down.py") + 1] == f"+++ {os.devnull}"
    assert generated.state() == before


def test_check_does_not_create_a_missing_package(workspace):
    workspace.define(up="y = x + 1")
    assert "+++ generated/ops/__init__.py" in workspace.run("generate", "--check", status=1)
    assert not (workspace.root / "generated").exists()


def test_a_crlf_checkout_is_fresh_and_still_ours(generated):
    for path in generated.package.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    before = generated.state()
    generated.run("generate", "--check")
    generated.run("generate")
    assert generated.state() == before
    generated.define(up="y = x + 2")
    generated.run("generate")
    assert not list(generated.package.rglob("down*"))


def test_other_files_in_the_package_are_kept(generated):
    names = ["extras.py", "_ops/mine.py", "_kernels/mine.pyx", "_kernels/a.0123456789ab.b.c.so"]
    kept = [generated.write(f"generated/ops/{name}", "# mine\n") for name in names]
    generated.define(up="y = x + 2")
    generated.run("generate")
    assert [path.read_text() for path in kept] == ["# mine\n"] * len(names)
    assert not list(generated.package.rglob("down*"))


@pytest.mark.parametrize("name", ["__init__.py", "_ops/up.py", "_kernels"])
def test_a_file_in_the_way_is_refused(workspace, name):
    workspace.define(up="y = x + 1")
    workspace.write(f"generated/ops/{name}", "# mine\n")
    before = workspace.state()
    assert f"ops/{name} was not written by opforge" in workspace.run("generate", status=1)
    assert workspace.state() == before


@pytest.mark.parametrize("name", ["ops", "ops/_ops", "ops/_ops/up.py"])
def test_a_symbolic_link_is_not_followed(generated, name):
    link, elsewhere = generated.root / "generated" / name, generated.root / "elsewhere"
    link.rename(elsewhere)
    link.symlink_to(elsewhere)
    generated.define(up="y = x + 2")
    before = generated.state()
    assert f"{name} is a symbolic link" in generated.run("generate", status=1)
    assert generated.state() == before


def test_an_unwritable_out_is_reported(workspace):
    workspace.define(up="y = x + 1")
    assert "Not a directory" in workspace.run("generate", "--out=opdefs/ops.yaml/x", status=1)
