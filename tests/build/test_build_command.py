import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import opforge
from opforge.isa import LEVELS, supported_levels

HELPER = "- function: scaled\n  args: [z]\n  body: return z * {}\n"


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.01)


def hidden_files(folder):
    return list(folder.rglob(".*"))


def test_only_what_changed_is_compiled(workspace):
    definitions = workspace.define(first="y = x + 1", helped="y = scaled(x)", last="y = x - 1")
    workspace.write("opdefs/helpers.yaml", HELPER.format(2))
    assert "compiled first, helped, last" in workspace.run("build")
    assert workspace.evaluate("ops.first(5.0), ops.helped(5.0), ops.last(5.0)") == "6.0 10.0 4.0"

    before = workspace.state()
    assert "up to date" in workspace.run("build")
    assert workspace.state() == before
    definitions.touch()
    assert "up to date" in workspace.run("build")

    workspace.write("opdefs/helpers.yaml", HELPER.format(3))
    assert "compiled helped;" in workspace.run("build")

    # The edit moves the other two ops down the file.
    workspace.define(first="t = x + 1\ny = t + 1", helped="y = scaled(x)", last="y = x - 1")
    assert "compiled first;" in workspace.run("build")
    assert workspace.evaluate("ops.first(5.0), ops.helped(5.0), ops.last(5.0)") == "7.0 15.0 4.0"
    assert len(workspace.extensions()) == 3
    workspace.run("generate", "--check")  # remembered ops read as freshly rendered ones

    workspace.define(last="y = x - 1")
    workspace.run("build")
    assert {path.name.split(".")[0] for path in workspace.package.glob("_kernels/*")} == {"last"}


def test_the_cache_and_the_package_each_stand_in_for_the_other(workspace):
    workspace.define(bump="y = x + 1")
    workspace.run("build")
    shutil.rmtree(workspace.package)
    assert "took 1 extension from the cache" in workspace.run("build")

    (extension,) = workspace.extensions()
    extension.write_bytes(extension.read_bytes()[:-2000])
    assert "took 1 extension from the cache" in workspace.run("build")

    shutil.rmtree(workspace.cache)
    assert "up to date" in workspace.run("build")
    assert workspace.evaluate("ops.bump(1.0)") == "2.0"


def test_a_changed_runtime_declaration_rebuilds_its_users(workspace, tmp_path):
    runtime = shutil.copytree(Path(opforge.__file__).parent, tmp_path / "site/opforge")
    workspace.environment["PYTHONPATH"] = str(runtime.parent)
    workspace.define(bump="y = x + 1")
    workspace.run("build")
    for name, outcome in [("executor.pxd", "up to date"), ("abi.pxd", "compiled bump")]:
        with (runtime / name).open("a") as declarations:
            declarations.write("\nctypedef int Added\n")
        assert outcome in workspace.run("build")


def test_a_loaded_extension_is_replaced_not_overwritten(workspace):
    workspace.define(bump="y = x + 1")
    workspace.run("build")
    (extension,) = workspace.extensions()
    with extension.open("rb") as loaded:
        before = extension.read_bytes()
        assert "compiled bump" in workspace.run("build", CFLAGS="-O1")
        assert loaded.read() == before != extension.read_bytes()


def test_cflags_cannot_change_results(workspace):
    workspace.define(absorb="y = (x + 1e30) - 1e30", halve="y = x / 2")
    workspace.run("build", CFLAGS="-Ofast -ffast-math -fassociative-math -ffinite-math-only")
    assert workspace.evaluate("ops.absorb(1.0), ops.halve(1e-323)") == f"0.0 {1e-323 / 2}"


@pytest.mark.skipif(len(supported_levels()) < 2, reason="this CPU runs one level")
def test_levels(workspace):
    def built():
        return {path.name.split(".")[2] for path in workspace.extensions()}

    workspace.define(bump="y = x + 1")
    workspace.run("build", OPFORGE_ISA="baseline")
    assert built() == {"baseline"}
    workspace.run("build", "--all-levels")
    assert built() == set(LEVELS)
    for level in supported_levels():
        assert workspace.evaluate("ops.bump(1.0)", OPFORGE_ISA=level) == "2.0"
    workspace.run("build")
    assert built() == set(LEVELS)
    workspace.run("build", CFLAGS="-O1")
    assert built() == {supported_levels()[-1]}  # the other was made with other flags
    assert "use one of baseline" in workspace.run("build", status=1, OPFORGE_ISA="avx9")


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["the parent", "every process"])
def test_the_build_after_a_killed_one_works(workspace, tmp_path, kill):
    workspace.define(up="y = x + 1", down="y = x - 1")
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    workspace.environment["TMPDIR"] = str(temporary)
    started = tmp_path / "started"
    process = workspace.start("build", CC=workspace.compiler(f"touch '{started}'"))
    try:
        wait_for(started)
        kill(process.pid, signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
        workspace.run("build")
        process.communicate(timeout=120)  # its output closes once no worker is left
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert workspace.evaluate("ops.up(1.0), ops.down(1.0)") == "2.0 0.0"
    assert hidden_files(workspace.root) == list(temporary.iterdir()) == []


def test_an_interrupted_build_ends_cleanly(workspace, tmp_path):
    workspace.define(up="y = x + 1", down="y = x - 1")
    started = tmp_path / "started"
    process = workspace.start("build", CC=workspace.compiler(f"touch '{started}'; exec sleep 600"))
    wait_for(started)
    os.killpg(process.pid, signal.SIGINT)
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "Traceback" not in output
    assert hidden_files(workspace.root) == []


def test_builds_that_start_together_are_all_right(workspace):
    workspace.define(up="y = x + 1", down="y = x - 1")
    outs = ["generated", "generated", "elsewhere"]
    for process in [workspace.start("build", "--out", out) for out in outs]:
        output, _ = process.communicate(timeout=300)
        assert process.returncode == 0, output
    for out in set(outs):
        assert workspace.evaluate("ops.up(1.0), ops.down(1.0)", out=out) == "2.0 0.0"
    assert hidden_files(workspace.root) == []


@pytest.mark.parametrize("variables", [{"PATH": "", "CC": ""}, {"CC": "no-such-compiler"}])
def test_a_missing_compiler_is_one_line(workspace, variables):
    workspace.define(bump="y = x + 1")
    (line,) = workspace.run("build", status=1, **variables).splitlines()
    assert "C compiler" in line
    assert "install" in line
    assert not workspace.package.exists()


def test_missing_python_headers_are_one_line(workspace, tmp_path):
    home = tmp_path / "python"
    home.mkdir()
    for entry in Path(sys.base_prefix).glob("lib*"):
        (home / entry.name).symlink_to(entry)
    workspace.define(bump="y = x + 1")
    (line,) = workspace.run("build", status=1, PYTHONHOME=str(home)).splitlines()
    assert "headers are missing: install python3" in line


def test_a_failed_compilation_leaves_the_previous_package_working(workspace):
    workspace.define(bump="y = x + 1")
    workspace.run("build")
    workspace.define(bump="y = x + 2", other="y = x")
    output = workspace.run("build", status=1, CC=workspace.compiler("echo out of ink; exit 3"))
    assert "cannot compile `" in output
    assert "out of ink" in output
    assert workspace.evaluate("ops.bump(1.0)") == "2.0"
    assert hidden_files(workspace.root) == []


def test_odd_paths_stay_text(workspace):
    odd = '-o it\'s "$(touch x)" [é] */ \\n'
    workspace.define(f"{odd}/ops.yaml", bump="y = x + 1")
    cache = workspace.cache / odd
    workspace.run("build", f"--out={odd}", "--", odd, OPFORGE_CACHE_DIR=str(cache))
    assert workspace.evaluate("ops.bump(1.0)", out=odd) == "2.0"
    assert not list(workspace.root.rglob("x"))


def test_names_outside_ascii_compile(workspace):
    workspace.define(square="größe = x + 1\ny = größe * größe")
    workspace.run("build")
    assert workspace.evaluate("ops.square(2.0)") == "9.0"


def test_a_terminal_gets_a_progress_bar(workspace):
    workspace.define(up="y = x + 1", down="y = x - 1")
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stream:
        subprocess.run(
            [sys.executable, "-m", "opforge_gen", "build"],
            cwd=workspace.root,
            env=workspace.environment | {"TERM": "xterm"},
            stderr=stream,
            check=True,
        )
        assert b"50%" in shown.read(4096)
