"""Values and gradients of the library's dense, sparse and ragged ops, against torch's."""

from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo
from numpy.testing import assert_allclose, assert_array_equal

import opforge_ops as ops
from opforge import LoDTensor, SelectedRows

pytestmark = pytest.mark.slow

FLOATS = [np.float64, np.float32, np.float16, bfloat16]
PAIR = [(4, 1, 19), (3, 19)]
IDS = np.array([3, 0, 3, 3, 6, 1, 0, 3, 5])
STARTS = np.array([0, 0, 4, 5, 9])
LENGTHS = [3, 0, 1, 40, 0]
OFFSETS = np.cumsum([0, *LENGTHS])


@pytest.fixture(scope="module")
def nn(torch):
    return torch.nn.functional


def is_inexact(value):
    return isinstance(value, np.ndarray) and value.dtype.kind not in "biu"


def widened(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def draw(rng, shape, dtype):
    parts = rng.normal(0, 2, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0], dtype)


def assert_close(ours, theirs, dtype):
    """Within a few roundings, in `dtype`, of torch's result in double precision."""
    wanted = theirs.detach().resolve_conj().numpy()
    bound = float(finfo(dtype).eps) * (2 if np.dtype(dtype).itemsize == 2 else 32)
    assert ours.shape == wanted.shape
    assert_allclose(widened(ours), wanted, bound, bound * np.abs(wanted).max(initial=0))


@pytest.fixture
def compare(torch, rng):
    """Checks `op(*args)` and its gradients against `peer`, which is given the float arrays."""

    def compare(op, peer, *args, **options):
        floats = [arg for arg in args if is_inexact(arg)]
        dtype = floats[0].dtype
        leaves = [torch.tensor(widened(arg), requires_grad=True) for arg in floats]
        ours, theirs = op(*args, **options), peer(*leaves)
        assert ours.dtype == dtype
        assert_close(ours, theirs, dtype)
        grad = draw(rng, ours.shape, dtype)
        gradients = as_list(op.vjp(*args, **options)(grad))
        wanted = torch.autograd.grad(theirs, leaves, torch.tensor(widened(grad)))
        for got, expected in zip(gradients, wanted, strict=True):
            assert got.dtype == dtype
            assert_close(got, expected, dtype)

    return compare


def as_list(gradients):
    every = gradients if isinstance(gradients, tuple) else (gradients,)
    return [gradient for gradient in every if gradient is not None]


@pytest.mark.parametrize("dtype", [*FLOATS, np.complex64, np.complex128])
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "matmul"])
def test_arithmetic(compare, torch, rng, name, dtype):
    shapes = [(4, 1, 5, 7), (3, 7, 6)] if name == "matmul" else PAIR
    compare(getattr(ops, name), getattr(torch, name), *(draw(rng, s, dtype) for s in shapes))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "erf", "sigmoid", "relu", "silu", "gelu"])
def test_elementwise_functions(compare, torch, nn, rng, name, dtype):
    x = draw(rng, (4, 37), dtype)
    peer = getattr(torch, name, None) or getattr(nn, name)
    compare(getattr(ops, name), peer, np.abs(x) if name == "log" else x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_activations_at_zero_and_far_from_it(compare, torch, nn, rng, dtype):
    x = np.array([-3e4, -800, -100, -20, -0.0, 0, 0.7, 20, 100, 800, 3e4], dtype)
    for name in ("tanh", "erf", "sigmoid", "relu"):
        compare(getattr(ops, name), getattr(torch, name), x)
    compare(ops.silu, nn.silu, x)
    compare(ops.swiglu, lambda x, gate: nn.silu(x) * gate, x, np.array(0.5, dtype))
    for kind in ("none", "tanh"):
        for points in (x, draw(rng, (70,), dtype)):
            compare(ops.gelu, partial(nn.gelu, approximate=kind), points, approximate=kind)


@pytest.mark.parametrize("dtype", FLOATS)
def test_gates_and_choices(compare, torch, nn, rng, dtype):
    x, y = (draw(rng, shape, dtype) for shape in PAIR)
    compare(ops.swiglu, lambda x, gate: nn.silu(x) * gate, x, y)
    condition = rng.random((4, 3, 1)) < 0.5
    compare(ops.where, partial(torch.where, torch.tensor(condition)), condition, x, y)
    every_order_and_tie = np.indices((3, 3, 3)).astype(dtype)
    compare(ops.clip, torch.clamp, *every_order_and_tie)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [-1, 0])
@pytest.mark.parametrize(
    "name", ["sum", "mean", "max", "logsumexp", "cumsum", "softmax", "log_softmax"]
)
def test_along_an_axis(compare, torch, rng, name, axis, dtype):
    peer = partial(torch.amax if name == "max" else getattr(torch, name), dim=axis)
    compare(getattr(ops, name), peer, draw(rng, (5, 3, 37), dtype), axis=axis)


@pytest.mark.parametrize("name", ["sum", "mean", "cumsum"])
def test_complex_sums(compare, torch, rng, name):
    compare(getattr(ops, name), partial(getattr(torch, name), dim=-1), draw(rng, (3, 37), complex))


def test_equal_maxima_share_the_gradient(compare, torch, rng):
    x = rng.integers(0, 3, (4, 5, 6)).astype(float)
    peer = partial(torch.amax, dim=(0, 2), keepdim=True)
    compare(ops.max, peer, x, axis=(0, 2), keepdims=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_searches(torch, rng, dtype):
    x = rng.integers(-20, 20, (3, 90)).astype(dtype)
    leaf = torch.tensor(widened(x), requires_grad=True)
    assert_array_equal(ops.argmax(x), leaf.argmax(-1))
    assert_array_equal(widened(ops.unique(x[0])), leaf[0].detach().unique())
    # torch.topk leaves the order of ties open.
    values, indices = (part[:, :7] for part in leaf.sort(descending=True, stable=True))
    assert_array_equal(ops.topk(x, 7).indices, indices)
    assert_close(ops.topk(x, 7).values, values, dtype)
    grad = draw(rng, (3, 7), dtype)
    (wanted,) = torch.autograd.grad(values, leaf, torch.tensor(widened(grad)))
    assert_close(*as_list(ops.topk.vjp(x, 7)(grad)), wanted, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_normalisation(compare, nn, rng, dtype):
    x, weight, bias = (draw(rng, shape, dtype) for shape in [(600, 37), (37,), (37,)])
    compare(ops.rms_norm, lambda x, weight: nn.rms_norm(x, [37], weight, 1e-6), x, weight)
    for given in ([], [weight], [weight, bias]):
        compare(ops.layer_norm, lambda x, *rest: nn.layer_norm(x, [37], *rest), x, *given)
    compare(ops.layer_norm, lambda x, bias: nn.layer_norm(x, [37], None, bias), x, None, bias)


@pytest.mark.parametrize("dtype", FLOATS)
def test_cross_entropy(compare, torch, nn, rng, dtype):
    label = np.array([4, -100, 0, 36, 4])
    peer = partial(nn.cross_entropy, target=torch.tensor(label), reduction="none")
    compare(ops.cross_entropy, peer, draw(rng, (5, 37), dtype), label)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("pairs", [12, 5])
@pytest.mark.parametrize("interleaved", [False, True])
def test_rope(compare, torch, rng, interleaved, pairs, dtype):
    def peer(x, cos, sin):
        turned, rest = x[..., : 2 * pairs], x[..., 2 * pairs :]
        axis, shape = (-1, (pairs, 2)) if interleaved else (-2, (2, pairs))
        z = torch.complex(*turned.unflatten(-1, shape).unbind(axis)) * torch.complex(cos, sin)
        return torch.cat([torch.stack([z.real, z.imag], axis).flatten(-2), rest], -1)

    arrays = (draw(rng, shape, dtype) for shape in [(2, 3, 7, 24), (7, pairs), (7, pairs)])
    compare(ops.rope, peer, *arrays, interleaved=interleaved)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "options",
    [{}, {"padding": 7}, {"stride": 3, "padding": 2, "dilation": 2, "groups": 2}, {"groups": 6}],
    ids=str,
)
def test_conv1d(compare, nn, rng, options, dtype):
    shapes = [(3, 6, 41), (12, 6 // options.get("groups", 1), 4), (12,)]
    x, weight, bias = (draw(rng, shape, dtype) for shape in shapes)
    compare(ops.conv1d, partial(nn.conv1d, **options), x, weight, bias, **options)
    compare(ops.conv1d, partial(nn.conv1d, **options), x[0], weight, **options)


@pytest.mark.parametrize("dtype", FLOATS)
def test_embedding(compare, torch, nn, rng, dtype):
    weight, ids = draw(rng, (8, 19), dtype), IDS.reshape(3, 3)
    compare(ops.embedding, partial(nn.embedding, torch.tensor(ids)), weight, ids)

    def piece(weight):
        return nn.embedding(torch.tensor(ids), nn.pad(weight, (0, 0, 2, 2)))

    compare(ops.c_embedding, piece, weight[:4], ids, start_index=2, vocab_size=8)


def assert_same_rows(ours, theirs, dtype):
    theirs = theirs.coalesce()
    assert ours.height == len(theirs)
    assert_array_equal(ours.rows, theirs.indices()[0])
    assert_close(ours.value, theirs.values(), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_sparse_gradient_of_embedding(torch, nn, rng, dtype):
    weight, grad = draw(rng, (8, 19), dtype), draw(rng, (9, 19), dtype)
    leaf = torch.tensor(widened(weight), requires_grad=True)
    nn.embedding(torch.tensor(IDS), leaf, sparse=True).backward(torch.tensor(widened(grad)))
    assert_same_rows(ops.embedding_sparse_grad(weight, IDS, grad), leaf.grad, dtype)
    assert_same_rows(ops.merge_selected_rows(SelectedRows(IDS, grad, 8)), leaf.grad, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("include_last_offset", [False, True])
@pytest.mark.parametrize("mode", ["sum", "mean", "max", "weighted"])
def test_embedding_bag(compare, torch, nn, rng, mode, include_last_offset, dtype):
    weight = rng.integers(-2, 3, (8, 19)).astype(dtype)  # so that maxima tie
    scales = draw(rng, IDS.shape, dtype) if mode == "weighted" else None
    mode, last = mode.replace("weighted", "sum"), {"include_last_offset": include_last_offset}

    def peer(weight, scales=None, sparse=False):
        ids, offsets = torch.tensor(IDS), torch.tensor(STARTS)
        options = {"mode": mode, "sparse": sparse, "per_sample_weights": scales}
        return nn.embedding_bag(ids, weight, offsets, **options, **last)

    compare(ops.embedding_bag, peer, weight, IDS, STARTS, mode, scales, **last)

    leaf = torch.tensor(widened(weight), requires_grad=True)
    out = peer(leaf, scales if scales is None else torch.tensor(widened(scales)), mode != "max")
    grad = draw(rng, out.shape, dtype)
    out.backward(torch.tensor(widened(grad)))
    ours = ops.embedding_bag_sparse_grad(weight, IDS, STARTS, grad, mode, scales, **last)
    assert_array_equal(ours.rows, np.unique(IDS))
    assert_close(ours.to_dense(), leaf.grad.to_dense(), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("mode", ["sum", "mean", "sqrt", "max", "first", "last"])
def test_sequence_pool(torch, rng, mode, dtype):
    pool = {
        "sum": lambda rows: rows.sum(0),
        "mean": lambda rows: rows.mean(0),
        "sqrt": lambda rows: rows.sum(0) / len(rows) ** 0.5,
        "max": lambda rows: rows.max(0).values,
        "first": lambda rows: rows[0],
        "last": lambda rows: rows[-1],
    }[mode]
    x = LoDTensor(rng.integers(-4, 5, (44, 35)).astype(dtype), [OFFSETS])
    leaf = torch.tensor(widened(x.values), requires_grad=True)
    pad = leaf.new_full([35], 7)
    out = torch.stack([pool(rows) if len(rows) else pad for rows in leaf.split(LENGTHS)])
    assert_close(ops.sequence_pool(x, mode, pad_value=7), out, dtype)
    grad = draw(rng, out.shape, dtype)
    out.backward(torch.tensor(widened(grad)))
    (ours,) = as_list(ops.sequence_pool.vjp(x, mode)(grad))
    assert_array_equal(ours.offsets, OFFSETS)
    assert_close(ours.values, leaf.grad, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [1, 35])
def test_sequence_softmax(torch, rng, width, dtype):
    x, grad = (LoDTensor(draw(rng, (44, width), dtype), [[0, 2, 5], OFFSETS]) for _ in range(2))
    leaf = torch.tensor(widened(x.values), requires_grad=True)
    out = torch.cat([rows.softmax(0) for rows in leaf.split(LENGTHS)])
    out.backward(torch.tensor(widened(grad.values)))
    (gradient,) = as_list(ops.sequence_softmax.vjp(x)(grad))
    for ours, theirs in ((ops.sequence_softmax(x), out), (gradient, leaf.grad)):
        assert [level.tolist() for level in ours.lod] == [[0, 2, 5], OFFSETS.tolist()]
        assert_close(ours.values, theirs, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("kinds", ["ddd", "ss", "sds"])
def test_add_n(torch, rng, kinds, dtype):
    arrays = [draw(rng, (8 if kind == "d" else 9, 5), dtype) for kind in kinds]
    xs = [a if len(a) == 8 else SelectedRows(rng.permutation(IDS), a, 8) for a in arrays]
    leaves = [torch.tensor(widened(array), requires_grad=True) for array in arrays]
    total = sum(
        leaf if len(leaf) == 8 else leaf.new_zeros(8, 5).index_add(0, torch.tensor(x.rows), leaf)
        for x, leaf in zip(xs, leaves, strict=True)
    )
    grad = draw(rng, (8, 5), dtype)
    total.backward(torch.tensor(widened(grad)))
    ours = ops.add_n(xs)
    if "d" not in kinds:
        ours, grad = ours.to_dense(), SelectedRows(ours.rows, grad[ours.rows], 8)
    assert_close(ours, total, dtype)
    (gradients,) = as_list(ops.add_n.vjp(xs)(grad))
    for gradient, leaf in zip(gradients, leaves, strict=True):
        assert_close(getattr(gradient, "value", gradient), leaf.grad, dtype)


def test_the_gradient_of_merging(torch, rng):
    x = SelectedRows(IDS, draw(rng, (9, 5), float), 8)
    leaf = torch.tensor(x.value, requires_grad=True)
    merged = torch.sparse_coo_tensor(IDS[None], leaf, (8, 5), check_invariants=True).coalesce()
    grad = SelectedRows(np.unique(IDS), draw(rng, merged.values().shape, float), 8)
    merged.values().backward(torch.tensor(grad.value))
    (ours,) = as_list(ops.merge_selected_rows.vjp(x)(grad))
    assert_array_equal(ours.rows, IDS)
    assert_close(ours.value, leaf.grad, float)
