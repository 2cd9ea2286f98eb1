"""examples/tensor_parallel.py, against the same training in plain NumPy."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special

from opforge import dist

SCRIPT = Path(__file__).parents[2] / "examples" / "tensor_parallel.py"
STEPS = 8
MESHES = [(1, 1), (2, 1), (3, 1), (4, 1), (4, 2)]  # ranks, and replicas


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.fixture(scope="module")
def single_process_losses(example):
    table, up, down, head = example.initial_parameters()
    squares, losses = np.zeros_like(table), []
    for ids, labels in example.batches(STEPS):
        x = table[ids]
        hidden = np.tanh(x @ up)
        y = hidden @ down
        log_p = scipy.special.log_softmax(y @ head, axis=1)
        one_hot = np.eye(len(table))[labels]
        losses.append(-(log_p * one_hot).sum(1).mean())

        grad_logits = (np.exp(log_p) - one_hot) / len(ids)
        grad_y = grad_logits @ head.T
        grad_wide = grad_y @ down.T * (1 - hidden**2)
        grad_table = np.eye(len(table))[ids].T @ grad_wide @ up.T
        squares += grad_table**2
        table -= example.TABLE_RATE * grad_table / (np.sqrt(squares) + example.EPS)
        head -= example.DENSE_RATE * y.T @ grad_logits
        down -= example.DENSE_RATE * hidden.T @ grad_y
        up -= example.DENSE_RATE * x.T @ grad_wide
    assert losses[-1] < 0.8 * losses[0]
    return losses


def printed_losses(*command):
    output = subprocess.check_output([*command, f"--steps={STEPS}"], text=True, timeout=120)
    return [float(line.split()[-1]) for line in output.splitlines()]


@pytest.mark.parametrize(("ranks", "replicas"), MESHES)
def test_on_threads(example, single_process_losses, ranks, replicas):
    losses = dist.run(example.train, ranks, replicas, STEPS)
    np.testing.assert_allclose(losses, [single_process_losses] * ranks, rtol=1e-9)


@pytest.mark.parametrize(("ranks", "replicas"), MESHES)
def test_under_mpiexec(mpiexec, single_process_losses, ranks, replicas):
    command = mpiexec, "-n", str(ranks), sys.executable, SCRIPT, f"--replicas={replicas}"
    np.testing.assert_allclose(printed_losses(*command), single_process_losses, rtol=1e-9)


@pytest.mark.parametrize("options", [(), ("--ranks=4", "--replicas=2")])
def test_as_a_plain_script(single_process_losses, options):
    losses = printed_losses(sys.executable, SCRIPT, *options)
    np.testing.assert_allclose(losses, single_process_losses, rtol=1e-9)
