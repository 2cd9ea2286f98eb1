"""Several steps of each optimizer, against `torch.optim`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opforge_ops as ops
from opforge import SelectedRows

pytestmark = pytest.mark.slow

SHAPE = (30, 19)
ADAM = {"lr": 0.05, "beta1": 0.7, "beta2": 0.9, "eps": 1e-2}
ADAGRAD = {"lr": 0.3, "eps": 1e-2, "lr_decay": 0.2}
STATE = {"sgd": [], "adagrad": ["sum"], "adam": ["exp_avg", "exp_avg_sq"]}
CASES = [
    ("sgd", "SGD", False, {"lr": 0.1}),
    ("sgd", "SGD", True, {"lr": 0.1}),
    ("adagrad", "Adagrad", False, {}),
    ("adagrad", "Adagrad", False, {**ADAGRAD, "weight_decay": 0.1}),
    ("adagrad", "Adagrad", True, {}),
    ("adagrad", "Adagrad", True, ADAGRAD),
    ("adam", "Adam", False, {}),
    ("adam", "Adam", False, {**ADAM, "weight_decay": 0.1}),
    ("adam", "SparseAdam", True, {}),
    ("adam", "SparseAdam", True, ADAM),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("name", "peer", "sparse", "options"), CASES, ids=str)
def test_eight_steps(torch, rng, name, peer, sparse, options, dtype):
    param = rng.normal(size=SHAPE).astype(dtype)
    state = [np.zeros_like(param) for _ in STATE[name]]
    leaf, settings = torch.tensor(param, requires_grad=True), dict(options)
    if "beta1" in settings:
        settings["betas"] = settings.pop("beta1"), settings.pop("beta2")
    optimizer = getattr(torch.optim, peer)([leaf], **settings)
    bound = 50 * np.finfo(dtype).eps
    for step in range(1, 9):
        grad = rng.normal(size=SHAPE).astype(dtype)
        with torch.sparse.check_sparse_tensor_invariants():
            if sparse:
                grad = SelectedRows(rng.integers(0, SHAPE[0], len(grad)), grad, SHAPE[0])
                leaf.grad = torch.sparse_coo_tensor(grad.rows[None], grad.value, SHAPE)
            else:
                leaf.grad = torch.tensor(grad)
            optimizer.step()
        getattr(ops, name)(param, grad, *state, **options, **({"step": step} if state else {}))
        assert_allclose(param, leaf.detach(), bound, bound)
        for ours, key in zip(state, STATE[name], strict=True):
            assert_allclose(ours, optimizer.state[leaf][key], bound, bound)
