"""Every library op against the NumPy or SciPy `reference` in its own definition."""

import textwrap
from pathlib import Path

import numpy as np
import pytest
import scipy.special

from opforge.isa import LEVELS
from opforge_gen.spec import read_library

OPDEFS = Path(__file__).parents[2] / "opdefs"
LIBRARY, _ = read_library(OPDEFS)
ENTRIES = [entry for op in LIBRARY.ops for entry in op.entries]


@pytest.fixture(scope="module", params=LEVELS)
def ops(build_ops, request):
    texts = [path.read_text(encoding="utf-8") for path in sorted(OPDEFS.glob("*.yaml"))]
    return build_ops("---\n".join(texts), request.param)


def run(code, names):
    names = {"np": np, "scipy": scipy, **names}
    exec(f"def run():\n{textwrap.indent(code.text, '    ')}", names)
    return names["run"]()


def draw(entry, dtypes, batch, length, rng):
    names = dict.fromkeys(entry.sizes, length)
    samples = dict(entry.samples)
    for arg in sorted(entry.args, key=lambda arg: arg not in entry.attributes):
        if arg in entry.attributes:
            shape, dtype = (), object
            value = rng.choice(arg.type.choices).item() if arg.type.choices else arg.default
        else:
            shape = batch * arg.type.batched + (length,) * len(arg.type.dims)
            dtype = dtypes.get(arg.type.element, arg.type.element)
            value = rng.normal(0, 3, shape) if dtype != "bool" else rng.integers(0, 2, shape)
        if arg.name in samples:
            value = run(samples[arg.name], {**names, "rng": rng, "shape": shape})
        value = None if arg.optional and rng.random() < 0.5 else value
        names[arg.name] = value if dtype is object or value is None else np.asarray(value, dtype)
    return names


def widened(value):
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return value.astype(np.float64) if is_float else value


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_an_op_matches_its_reference(ops, entry):
    rng = np.random.default_rng(0)
    shapes = [((), 1), ((3,), 7), ((2, 17), 32), ((65,), 67), ((2,), 5000), ((3000,), 40)]
    for dtypes in entry.variants:
        for batch, length in shapes:
            names = draw(entry, dtypes, batch, length, rng)
            actual = getattr(ops, entry.name)(**{arg.name: names[arg.name] for arg in entry.args})
            expected = run(entry.reference, {name: widened(v) for name, v in names.items()})
            pairs = (
                zip(actual, expected, strict=True) if entry.outputs[1:] else [(actual, expected)]
            )
            for got, wanted in pairs:
                bound = 50 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
                rtol = (entry.tolerance and entry.tolerance.rtol) or bound
                atol = (entry.tolerance and entry.tolerance.atol) or bound * np.abs(wanted).max(
                    initial=0
                )
                np.testing.assert_allclose(got, wanted, rtol, atol)
