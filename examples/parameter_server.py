"""Train an embedding with a parameter server and two trainer processes.

The model scores a pair of items by the dot product of their rows, and learns which pairs are of
the same group. In each step a trainer fetches the rows that its batch names and sends back a
`SelectedRows` gradient. The server updates the table once it has one from every trainer.
"""

import argparse
import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

import opforge
import opforge_ops as ops
from opforge.channels import Channel, Listener

ITEMS, WIDTH, GROUPS = 200, 16, 4
TRAINERS, BATCH, LEARNING_RATE = 2, 128, 0.1
PATIENCE = 60  # seconds


class TrainerLostError(Exception):
    pass


def initial_table() -> np.ndarray:
    return np.random.default_rng(0).normal(0, 0.1, (ITEMS, WIDTH)).astype(np.float32)


def batch(trainer: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of items, and the score that each should get."""
    pairs = np.random.default_rng([trainer, step]).integers(0, ITEMS, (BATCH, 2))
    return pairs, (pairs[:, 0] % GROUPS == pairs[:, 1] % GROUPS).astype(np.float32)


def train(trainer: int, address: str, secret: bytes | str, steps: int) -> None:
    with opforge.connect(address, secret=secret, timeout=2 * PATIENCE) as server:
        ops.send(trainer, server, "trainer")
        for step in range(steps):
            pairs, targets = batch(trainer, step)
            ids, places = np.unique(pairs.ravel(), return_inverse=True)
            ops.send(ids, server, "ids")
            rows = ops.recv(server, "rows")

            vectors = ops.embedding(rows, places).reshape(BATCH, 2, WIDTH)
            errors = ops.sum(vectors[:, 0] * vectors[:, 1]) - targets
            grad_vectors = errors[:, None, None] * vectors[:, ::-1]
            grad = ops.embedding_sparse_grad(rows, places, grad_vectors.reshape(-1, WIDTH))
            ops.send(opforge.SelectedRows(ids[grad.rows], grad.value, ITEMS), server, "grad")
            ops.send(np.mean(errors**2), server, "loss")


@contextmanager
def talking_to(trainer: int, step: int) -> Iterator[None]:
    try:
        yield
    except (ConnectionError, TimeoutError) as error:
        raise TrainerLostError(f"trainer {trainer} was lost in step {step}: {error}") from None


def gather_trainers(listener: Listener, stack: ExitStack) -> list[Channel]:
    """Each trainer says who it is, so that nobody counts twice."""
    channels: dict[int, Channel] = {}
    while missing := [trainer for trainer in range(TRAINERS) if trainer not in channels]:
        try:
            channel = stack.enter_context(listener.accept())
            trainer = ops.recv(channel, "trainer")
        except (ConnectionError, TimeoutError) as error:
            names = " and ".join(f"trainer {trainer}" for trainer in missing)
            raise TrainerLostError(f"{names} never joined: {error}") from None
        if trainer in missing:
            channels[trainer] = channel
        else:
            channel.close()
    return [channels[trainer] for trainer in range(TRAINERS)]


def serve(channels: list[Channel], steps: int) -> np.ndarray:
    table = initial_table()
    for step in range(steps):
        for trainer, channel in enumerate(channels):
            with talking_to(trainer, step):
                ops.send(ops.embedding(table, ops.recv(channel, "ids")), channel, "rows")
        # One from each sender, in a fixed order: the result does not depend on who is quicker.
        grads, losses = [], []
        for trainer, channel in enumerate(channels):
            with talking_to(trainer, step):
                grads.append(ops.recv(channel, "grad"))
                losses.append(ops.recv(channel, "loss"))
        ops.sgd(table, sum(grads[1:], grads[0]), LEARNING_RATE)
        if step % 50 == 0 or step == steps - 1:
            print(f"step {step}: loss {np.mean(losses):.4f}", flush=True)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the trained table here")
    options = parser.parse_args()
    with opforge.listen(timeout=PATIENCE) as listener, ExitStack() as stack:
        for trainer in range(TRAINERS):
            # The arguments travel through a pipe, so the secret is on no command line.
            process = multiprocessing.get_context("spawn").Process(
                target=train, args=(trainer, listener.address, listener.secret, options.steps)
            )
            process.start()
            print(f"trainer {trainer} is process {process.pid}", flush=True)
        table = serve(gather_trainers(listener, stack), options.steps)
    if options.save:
        opforge.save(options.save, table)


if __name__ == "__main__":
    try:
        main()
    except TrainerLostError as error:
        sys.exit(f"error: {error}")
