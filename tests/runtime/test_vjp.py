"""`backward` and `op.vjp`, against finite differences and closed forms."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from opforge import LoDTensor, SelectedRows

DEFINITIONS = """
- op: affine
  types: {T: [floating, half, int64]}
  args: {x: "T[...]", w: "T[...]", b: "T[...] = None"}
  output: {y: "T[...]"}
  python: x * w if b is None else x * w + b
  backward:
    b: grad_y
    w, x: affine(grad_y, x), affine(grad_y, w)
- op: norm
  types: {T: floating}
  args: {x: "T[..., n]"}
  output: {y: "T[...]"}
  python: np.sqrt((x * x).sum(-1))
  backward:
    x: x * (grad_y / y)[..., None]
- op: mean
  args: {x: "float64[..., n]", log: Any = None}
  output: {y: "float64[...]"}
  python: |
    log.append(x)
    return x.mean(-1)
  backward:
    x: grad_y[..., None] / n
- op: scaled
  args: {x: "float64[..., n]", w: "float64[n]"}
  output: {y: "float64[..., n]", order: "int64[..., n]"}
  python: x * w, x.argsort(-1)
  backward:
    x: grad_y * w
    w: grad_y * x
- op: total
  args: {x: "float64[...]", w: "float64[...]"}
  output: {y: "float64[]"}
  python: (x * x + w).sum()
  backward:
    x: 2 * x * grad_y
    w: grad_y
- op: lookup
  args: {table: "float64[v, d]", ids: "int64[k]"}
  output: {out: "float64[k, d]"}
  python: table[ids]
  backward:
    table: SelectedRows(ids, grad_out, v)
- op: add_n
  args: {xs: "list[float64[h, d] | SelectedRows[float64[k, d], h]]"}
  output: {y: "float64[h, d]"}
  python: sum(x.to_dense() if isinstance(x, SelectedRows) else x for x in xs)
  backward: {xs: grad_y}
- op: negate
  args: {x: "LoDTensor[float64[t], b]"}
  output: {y: "LoDTensor[float64[t], b]"}
  python: LoDTensor(-x.values, x.lod)
  backward:
    x: negate(grad_y)
- op: wrong
  args: {x: "float64[..., n]"}
  output: {y: "float64[...]"}
  python: x.sum(-1)
  backward: {x: grad_y}
- op: floor
  args: {x: "float64[...]"}
  output: {y: "float64[...]"}
  python: np.floor(x)
- op: wave
  types: {T: [float64, int64]}
  args: {x: "T[...]", gain: "T[]", turns: "int64[...]", shift: "T[...] = None", by: float = 2}
  output: {y: "float64[...]", positive: "bool[...]", z: "float64[...]"}
  kernel: |
    y = gain * sin(x * turns) if x > 0 else by * x
    positive = x > 0
    z = exp(x)
    if shift is not None:
        z = exp(x + shift)
  backward: auto
"""
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def ops(build_ops):
    return build_ops(DEFINITIONS)


def differences(loss, arrays):
    """The gradient of `loss(*arrays)` with respect to each array."""
    gradients = [np.zeros_like(array) for array in arrays]
    for array, gradient in zip(arrays, gradients, strict=True):
        for index in np.ndindex(array.shape):
            for step in (1e-6, -1e-6):
                saved = array[index]
                array[index] += step
                gradient[index] += loss(*arrays) / (2 * step)
                array[index] = saved
    return gradients


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("affine", [(2, 1, 3), (4, 1), ()], {}),
        ("affine", [(0, 3), (3,), (1, 1)], {}),
        ("total", [(3,), (2, 1)], {}),
        *(
            ("norm", [(2, 3, 4)], {"axis": axis, "keepdims": keepdims})
            for axis in (-1, 0, (2, 0), None)
            for keepdims in (False, True)
        ),
    ],
)
def test_gradients_match_finite_differences(ops, name, shapes, options):
    op, arrays = getattr(ops, name), [RNG.normal(size=shape) for shape in shapes]
    grad = RNG.normal(size=op(*arrays, **options).shape)
    found = op.vjp(*arrays, **options)(grad)
    expected = differences(lambda *each: (op(*each, **options) * grad).sum(), arrays)
    for mine, theirs in zip(found if len(arrays) > 1 else [found], expected, strict=True):
        assert_allclose(mine, theirs, atol=1e-7, strict=True)


def test_auto_calls_a_hidden_op(ops):
    arrays = [RNG.normal(size=shape) for shape in [(4,), (), (3, 1)]]
    grad_y, grad_z = RNG.normal(size=(2, 3, 4))

    def loss(x, gain, shift):
        y, _, z = ops.wave(x, gain, 3, shift)
        return (y * grad_y + z * grad_z).sum()

    x, gain, shift = arrays
    found = ops.wave.vjp(x, gain, 3, shift)(grad_y, grad_z)
    for mine, theirs in zip(found, differences(loss, arrays), strict=True):
        assert_allclose(mine, theirs, atol=1e-7, strict=True)
    assert ops.wave.vjp(x, 2, 3)(None, None, grad_z[0])[1:] == (None, None)
    assert not any(name.startswith("_") for name in ops.__all__)


def test_an_unbatched_input_is_summed_over_the_batch_along_any_axis(ops):
    x, w, grad = RNG.normal(size=(3, 4)), RNG.normal(size=3), RNG.normal(size=(3, 4))
    pullback = ops.scaled.vjp(x, w=w, axis=0)
    for dx, dw in (pullback(grad), pullback(grad, None)):
        assert_allclose(dx, grad * w[:, None])
        assert_allclose(dw, (grad * x).sum(1))


def test_each_gradient_has_the_dtype_of_its_input_or_is_none(ops):
    x = np.float32([1, 2])
    dx, dw, db = ops.affine.vjp(x, np.float64([3, 4]))([1, 1])
    assert (dx.dtype, dw.dtype, db) == ("float32", "float64", None)
    dx, dw, db = ops.affine.vjp(x, 2, 0.5)(np.ones(2))
    assert dw is None
    assert_array_equal(db, np.array(2, "float32"), strict=True)
    assert ops.affine.vjp([1], [2], [3])([1]) == (None, None, None)


def test_gradients_share_no_memory(ops):
    grad = np.ones((2, 2))
    first, second = ops.add_n.vjp([np.ones((2, 2))] * 2)(grad)
    first += 1
    assert_array_equal([second, grad], 1)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32"])
@pytest.mark.parametrize(
    ("full", "shape"), [((50_001, 3), (3,)), ((3, 50_001), (3, 1)), ((2, 50_001, 2), (2, 1, 2))]
)
def test_long_broadcasts_are_summed_accurately(ops, dtype, full, shape):
    x, grad = np.ones(full, dtype), np.full(full, 0.1, dtype)
    _, _, db = ops.affine.vjp(x, 1, np.ones(shape, dtype))(grad)
    assert (db.dtype, db.shape) == (dtype, shape)
    eps = float(ml_dtypes.finfo(dtype).eps)
    assert_allclose(db.astype(float), float(grad.flat[0]) * 50_001, rtol=4 * eps)


def test_the_forward_runs_only_if_needed(ops):
    log = []
    assert_array_equal(ops.mean.vjp(np.ones((4, 2)), log, axis=0)([4, 8]), [[1, 2]] * 4)
    assert log == []


def test_none_is_a_gradient_of_zeros(ops):
    assert_array_equal(ops.norm.vjp(np.ones((2, 3)), axis=0)(None), np.zeros((2, 3)))
    assert_array_equal(ops.negate.vjp(LoDTensor([1.0], [[0, 1]]))(None).values, [0])


def test_containers(ops):
    grad = RNG.normal(size=(3, 2))
    sparse = ops.lookup.vjp(np.ones((10, 2)), [7, 7, 1])(grad)
    assert (sparse.rows.tolist(), sparse.height) == ([7, 7, 1], 10)
    assert_array_equal(sparse.value, grad)
    dense, rows = ops.add_n.vjp([grad, SelectedRows([2, 2], np.ones((2, 2)), 3)])(grad)
    assert_array_equal(dense, grad)
    assert_array_equal(rows.value, grad[[2, 2]])
    ragged = LoDTensor([1.0, 2], [[0, 2]])
    assert_array_equal(ops.negate.vjp(ragged)(ragged).values, [-1, -2])


@pytest.mark.parametrize(
    ("name", "grads", "error", "words"),
    [
        ("floor", [], TypeError, "no `backward`"),
        ("norm", [np.ones(3)], ValueError, r"grad_y has the shape \(3,\), but must have \(2,\)"),
        ("norm", [1.0], ValueError, r"grad_y has the shape \(\)"),
        ("norm", [[1j, 1j]], TypeError, "grad_y is complex128, but must be float64"),
        ("norm", [None, None], TypeError, r"takes \(grad_y\), but was given 2"),
        ("wrong", [np.ones(2)], ValueError, r"gradient of x has the shape \(2,\)"),
    ],
)
def test_mistakes_are_named(ops, name, grads, error, words):
    with pytest.raises(error, match=f"^{name}: .*{words}"):
        getattr(ops, name).vjp(np.ones((2, 2)))(*grads)


def test_vjp_validates_as_a_call_does(ops):
    with pytest.raises(ValueError, match="affine: cannot broadcast"):
        ops.affine.vjp(np.ones(2), np.ones(3))
    with pytest.raises(TypeError, match="norm: vjp takes no `out`"):
        ops.norm.vjp(np.ones(2), out=np.zeros(()))
