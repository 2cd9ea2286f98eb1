"""What valid definitions turn into."""

import ast
import re
from pathlib import Path

import pytest

from opforge_gen.spec import limits
from opforge_gen.spec.model import Tolerance

ROOT = Path(__file__).parents[2]


def shapes(entry):
    return {
        operand.name: (
            operand.role,
            operand.type.element,
            ["..."] * operand.type.batched + [dim.text for dim in operand.type.dims],
        )
        for operand in entry.operands
    }


def test_arrays_and_the_sizes_they_bind(entry):
    found = entry("""
        - op: f
          types: {T: floating}
          args:
            x: T[..., n, 3]
            twice: T[2*m]
            starts: int32[1 + m]
            state: inout T[]
            k: int
            window: T[k]
            bias: T[p - 1] = None
          output:
            out: T[..., min(n, k) + p]
          kernel: pass
        """)
    assert shapes(found) == {
        "x": ("input", "T", ["...", "n", "3"]),
        "twice": ("input", "T", ["2 * m"]),
        "starts": ("input", "int32", ["m + 1"]),
        "state": ("inout", "T", []),
        "window": ("input", "T", ["k"]),
        "bias": ("input", "T", ["p - 1"]),
        "out": ("output", "T", ["...", "min(n, k) + p"]),
    }
    assert found.sizes == ("n", "m", "p")
    assert [arg.name for arg in found.args if arg.optional] == ["bias"]


def test_records_have_fields_and_bind_their_extent(entry):
    found = entry("""
        - op: f
          args:
            grad: SelectedRows[float32[k, d], h]
            text: LoDTensor[int32[t], b]
          output:
            merged: SelectedRows[float32[u, d], h]
          infer_meta: {dynamic: {u: k}}
          samples:
            grad.rows: rng.integers(0, h, shape)
          kernel: pass
        """)
    assert shapes(found) == {
        "grad.rows": ("input", "int64", ["k"]),
        "grad.value": ("input", "float32", ["k", "d"]),
        "text.values": ("input", "int32", ["t"]),
        "text.offsets": ("input", "int64", ["b + 1"]),
        "merged.rows": ("output", "int64", ["u"]),
        "merged.value": ("output", "float32", ["u", "d"]),
    }
    assert found.sizes == ("k", "d", "h", "t", "b")
    assert found.samples[0][0] == "grad.rows"


@pytest.mark.parametrize(
    ("written", "default"),
    [
        ("float = 1e-5", 1e-5),
        ("float=0", 0.0),
        ("float = -inf", float("-inf")),
        ("int = -100  # ignored", -100),
        ("int = None", None),
        ("bool = true", True),
        ("bool = False", False),
        ("enum(on, off) = off", "off"),
        ('enum("none", "tanh") = "none"', "none"),
    ],
)
def test_defaults(entry, written, default):
    [arg] = entry(f"- op: f\n  args:\n    a: {written}\n  kernel: pass").args
    assert (arg.has_default, arg.default, type(arg.default)) == (True, default, type(default))


def test_yaml_and_cython_words_are_ordinary_names(entry):
    names = ["on", "yes", "no", "null", "true", "cdef", "include", "np", "rng", "shape", "min"]
    found = entry(f"- op: off\n  args: {{{', '.join(f'{n}: int' for n in names)}}}\n  kernel: pass")
    assert (found.name, [arg.name for arg in found.args]) == ("off", names)


def test_derived_type_variables(entry):
    found = entry("""
        - op: f
          types:
            A: {of: T, int32: int32, integer: float64, half: float32}
            T: [integer, float16, bool, int32]
          args: {x: "T[]"}
          output: {y: "A[]"}
          kernel: pass
        """)
    assert [(variant["T"], variant["A"]) for variant in found.variants] == [
        ("int32", "int32"),
        ("int64", "float64"),
        ("float16", "float32"),
        ("bool", "bool"),
    ]


def test_lets_are_ordered_and_guards_admit_optional_attributes(entry):
    found = entry("""
        - op: f
          args:
            x: float32[n]
            w: float32[m] = None
            k: int = None
            mode: enum(a, b, c) = a
            wide: bool = False
          infer_meta:
            let:
              twice: 2 * count + wide
              count: n if k is None else k
            require:
              - k is None or 0 < k <= n
              - not (k is not None and k / 2 > abs(-n) ** 2)
              - w is None or m == n
              - mode in ("a", "b") or mode != "c" or wide
          kernel: pass
        """)
    assert [name for name, _ in found.lets] == ["count", "twice"]
    assert len(found.requires) == 4


def test_the_keys_beside_the_kernel(entry):
    found = entry("""
        - op: f
          args:
            a: float32[m, k]
            b: float32[k]
          output:
            y: float32[m]
          kernel: pass
          parallel: {split: [m], reduce: {k: sum}, linear: [a, [a, b]]}
          backward:
            a, b: f(a, b), grad_y @ a
          reference: a @ b  # NumPy's
          tolerance: {rtol: 1e-3}
        """)
    assert [name for name, _ in found.parallel.split] == ["m"]
    assert [rule[:2] for rule in found.parallel.reduce] == [("k", "sum")]
    assert [names for names, _ in found.parallel.linear] == [("a",), ("a", "b")]
    [gradient] = found.backward.gradients
    assert (gradient.inputs, gradient.expression.text) == (("a", "b"), "(f(a, b), grad_y @ a)")
    assert found.reference.text == ast.unparse(found.reference.statements[0]) == "return a @ b"
    assert found.tolerance == Tolerance(rtol=1e-3, atol=None)


def test_overloads_share_a_name(read):
    library, mistakes = read("""
        - &dense
          op: total
          args: {x: "float32[k]"}
          kernel: pass
        - {<<: *dense, overload: whole, args: {x: "int32[k]"}}
        - {<<: *dense, overload: rows, args: {x: "SelectedRows[float32[k], h]", lazy: bool}}
        """)
    [op] = library.ops
    assert ([each.overload for each in op.entries], mistakes) == ([None, "whole", "rows"], [])


def test_a_doc_is_kept_as_written(entry):
    doc = 'Quotes \' " """, a \\n, {{ x }}, # and größe 日本 🙂'
    assert entry(f"- op: f\n  doc: |\n    {doc}\n  kernel: pass").doc == doc


@pytest.mark.parametrize("name", ["MAX_OPERANDS", "MAX_SLOTS", "MAX_CORE_DIMS"])
def test_limits_are_the_runtime_s(name):
    abi = (ROOT / "runtime/opforge/abi.pxd").read_text()
    assert getattr(limits, name) == int(re.search(rf"{name} = (\d+)", abi)[1])


def test_the_manual_s_examples_are_valid(read):
    manual = (ROOT / "docs/definitions.md").read_text()
    library, mistakes = read("".join(re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)))
    assert mistakes == []
    assert library.ops
