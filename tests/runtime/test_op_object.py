"""An op as a Python object, its stub, and the loading of its kernels."""

import ast
import inspect
import os
import pickle
import pydoc
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import opforge
from opforge.isa import LEVELS

DOC = 'Quotes " \' """, a backslash \\n, {{ x }} and {% é→ %}.\n\n  Indented,\nthen "'
DEFINITIONS = r"""
- op: int
  doc: "Quotes \" ' \"\"\", a backslash \\n, {{ x }} and {% é→ %}.\n\n  Indented,\nthen \""
  args:
    self: float64[..., n]
    limit: float = inf
    mode: enum(on, off) = on
  output: {index: "int64[...]", count: "int64[...]"}
  kernel: count = n

- op: tuple
  args: {x: "float64[...]"}
  output: {y: "float64[...]"}
  kernel: y = 2 * x
"""


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


def python(folder, *arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env={key: value for key, value in os.environ.items() if key != "OPFORGE_ISA"} | environment,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture
def copied(ops, tmp_path):
    """A folder that holds the package under the name `moved`."""
    shutil.copytree(Path(ops.__file__).parent, tmp_path / "moved")
    return tmp_path


def test_an_op_looks_like_a_function(ops):
    signature = "(self, limit=inf, mode='on', *, axis=-1, keepdims=False, out=None)"
    assert isinstance(ops.int, opforge.Op)
    assert str(inspect.signature(ops.int)) == signature
    assert (ops.int.__name__, ops.int.__module__, ops.int.__doc__) == ("int", ops.__name__, DOC)
    assert f"int{signature}\n    Quotes" in pydoc.plain(pydoc.render_doc(ops.int))
    assert "tuple(x, *, out=None)" in pydoc.plain(pydoc.render_doc(ops))
    assert ops.int.__call__(self=[1.0, 2.0]).count == 2
    assert ops.int.infer_meta(self=[1.0, 2.0]).count.shape == ()


def test_an_op_is_pickled_by_reference(ops):
    assert pickle.loads(pickle.dumps(ops.tuple)) is ops.tuple
    assert weakref.ref(ops.tuple)() is ops.tuple


def test_the_stub_has_the_doc(ops):
    stub = ast.parse(Path(ops.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    functions = [node for node in ast.walk(stub) if isinstance(node, ast.FunctionDef)]
    assert DOC in map(ast.get_docstring, functions)


def test_the_stub_types_calls(copied):
    (copied / "use.py").write_text(
        "import moved\n"
        "shape: tuple[int, ...] = moved.int([1.0], mode='off', axis=(0,)).index.shape\n"
        "moved.int([1.0], mode='of')\n"
    )
    runtime = str(Path(opforge.__file__).parent.parent)
    report = python(copied, "-m", "mypy", "--strict", "use.py", MYPYPATH=runtime).stdout
    assert [line.split(": ")[0] for line in report.splitlines() if "error:" in line] == ["use.py:3"]


def test_importing_loads_no_table_and_first_calls_may_race(copied):
    script = """
import sys, threading, moved
from concurrent.futures import ThreadPoolExecutor
assert not [name for name in sys.modules if name.startswith(("moved.", "opforge_gen", "ml_"))]
sys.setswitchinterval(1e-6)
start = threading.Barrier(8)
def first_call(x):
    start.wait()
    return float(moved.tuple(x))
print(list(ThreadPoolExecutor(8).map(first_call, range(8))), "kernels" in sys.modules)
"""
    result = python(copied, "-c", script)
    assert result.stdout == f"{[2.0 * x for x in range(8)]} False\n", result.stderr


def test_two_packages_keep_their_own_kernels(ops, build_ops):
    other = build_ops(DEFINITIONS.replace("2 * x", "3 * x"))
    assert (ops.tuple(1.0), other.tuple(1.0)) == (2, 3)


def test_a_stale_extension_asks_for_a_build(copied):
    for path in (copied / "moved" / "_kernels").glob("tuple.*.so"):
        path.rename(path.with_name("tuple.000000000000." + path.name.split(".", 2)[2]))
    result = python(copied, "-c", "import moved; print(moved.tuple.infer_meta(1)); moved.tuple(1)")
    assert result.stdout == "Meta((), 'float64')\n"
    assert "ImportError: tuple: " in result.stderr
    assert "run `opforge build`" in result.stderr


def test_a_forced_level_must_be_known_and_built(copied):
    call = ("-c", "import moved; moved.tuple(1)")
    assert f"one of {', '.join(LEVELS)}" in python(copied, *call, OPFORGE_ISA="avx9").stderr
    for path in (copied / "moved" / "_kernels").glob("*.baseline.*"):
        path.unlink()
    assert "OPFORGE_ISA=baseline; run" in python(copied, *call, OPFORGE_ISA="baseline").stderr
