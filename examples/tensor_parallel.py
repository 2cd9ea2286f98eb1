"""Trains a small next-token model of which every parameter is sharded.

    python examples/tensor_parallel.py --ranks 4           # four threads
    mpiexec -n 4 python examples/tensor_parallel.py        # four processes
    mpiexec -n 4 python examples/tensor_parallel.py --replicas 2   # a 2 x 2 mesh

The losses are the same on any number of ranks. The first axis of the mesh shares out the batch,
and the second the model.
"""

import argparse
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import opforge_ops as ops
from opforge import dist
from opforge.dist import Broadcast, GlobalTensor, Split

# No number of ranks from 2 to 4 divides these, so the pieces are uneven.
VOCABULARY, WIDTH, HIDDEN, BATCH = 53, 16, 35, 49
TABLE_RATE, DENSE_RATE, EPS = 0.3, 0.3, 1e-8

BY_EXAMPLES = (Split(0), Broadcast())
BY_ROWS = (Broadcast(), Split(0))
BY_COLUMNS = (Broadcast(), Split(1))


def initial_parameters() -> list[NDArray[np.float64]]:
    """The embedding table, the MLP's two layers, and the projection to the vocabulary."""
    rng = np.random.default_rng(0)
    layers = [(WIDTH, HIDDEN), (HIDDEN, WIDTH), (WIDTH, VOCABULARY)]
    table = rng.normal(size=(VOCABULARY, WIDTH))
    return [table, *(rng.normal(0, shape[0] ** -0.5, shape) for shape in layers)]


def batches(steps: int) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Tokens, and the tokens that follow them."""
    rng = np.random.default_rng(1)
    for _ in range(steps):
        ids = rng.integers(0, VOCABULARY, BATCH)
        yield ids, (7 * ids + 3) % VOCABULARY


def cross_entropy(logits: GlobalTensor, labels: GlobalTensor) -> tuple[float, GlobalTensor]:
    """The mean loss and its gradient. No rank sees a whole row of the logits."""
    mesh = logits.placement
    classes = mesh.along(1)
    softmax, losses = ops.c_softmax_with_cross_entropy(logits.local, labels.local, group=classes)
    weights = np.full_like(losses, 1 / BATCH)
    grad = ops.c_softmax_with_cross_entropy_grad(
        softmax, labels.local, np.zeros_like(softmax), weights, group=classes
    )
    loss = ops.mean(dist.from_local(losses, BY_EXAMPLES, mesh)).numpy()
    return float(loss), dist.from_local(grad, logits.sbp, mesh)


class Model:
    def __init__(self, mesh: dist.Mesh) -> None:
        table, up, down, head = initial_parameters()
        self.table = dist.distribute(table, BY_ROWS, mesh)
        self.squares = dist.distribute(np.zeros_like(table), BY_ROWS, mesh)
        self.up = dist.distribute(up, BY_COLUMNS, mesh)
        self.down = dist.distribute(down, BY_ROWS, mesh)
        self.head = dist.distribute(head, BY_COLUMNS, mesh)

    def step(self, ids: GlobalTensor, labels: GlobalTensor) -> float:
        # Each `.to` adds up partial sums. They are the only activations that travel.
        x = ops.embedding(self.table, ids).to(BY_EXAMPLES)
        wide = ops.matmul(x, self.up)
        hidden = ops.tanh(wide)
        y = ops.matmul(hidden, self.down).to(BY_EXAMPLES)
        loss, grad_logits = cross_entropy(ops.matmul(y, self.head), labels)

        grad_y, grad_head = ops.matmul.vjp(y, self.head)(grad_logits)
        grad_hidden, grad_down = ops.matmul.vjp(hidden, self.down)(grad_y.to(BY_EXAMPLES))
        grad_x, grad_up = ops.matmul.vjp(x, self.up)(ops.tanh.vjp(wide)(grad_hidden))

        # A rank updates only the rows that it holds and that the batch names.
        grad_rows = ops.embedding_sparse_grad(self.table, ids, grad_x.to(BY_EXAMPLES))
        ops.adagrad(self.table, grad_rows, self.squares, lr=TABLE_RATE, eps=EPS)
        for weight, grad in (self.up, grad_up), (self.down, grad_down), (self.head, grad_head):
            ops.sgd(weight, grad, DENSE_RATE)
        return loss


def train(group: dist.Group, replicas: int, steps: int) -> list[float]:
    mesh = dist.Mesh(group, (replicas, group.size // replicas))
    model, losses = Model(mesh), []
    for step, batch in enumerate(batches(steps), 1):
        losses.append(model.step(*(dist.distribute(each, BY_EXAMPLES, mesh) for each in batch)))
        if group.rank == 0:
            print(f"step {step}: loss {losses[-1]:.10f}")
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a sharded next-token model.")
    parser.add_argument("--ranks", type=int, help="run on this many threads, without mpiexec")
    parser.add_argument("--replicas", type=int, default=1, help="copies of the model")
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    if options.ranks is None:
        train(dist.world(), options.replicas, options.steps)
    else:
        dist.run(train, options.ranks, options.replicas, options.steps)


if __name__ == "__main__":
    main()
