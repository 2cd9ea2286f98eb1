"""Calls the op in opdefs/entropy.yaml, and compares it with NumPy. Run by `make demo`."""

import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from demo_ops import entropy
from numpy.typing import NDArray

import opforge

Array = NDArray[np.float32]


def with_numpy(logits: Array) -> Array:
    z = logits - logits.max(axis=-1, keepdims=True)
    weights = np.exp(z)
    total = weights.sum(axis=-1)
    nats: Array = np.log(total) - np.vecdot(weights, z) / total
    return nats


def microseconds(function: Callable[[Array], object], logits: Array) -> float:
    timer = timeit.Timer(lambda: function(logits))
    calls, _ = timer.autorange()
    return min(timer.repeat(3, calls)) / calls * 1e6


def main() -> None:
    print(f"\n{(Path(__file__).parent / 'opdefs/entropy.yaml').read_text()}")

    rows = [[0.0, 0.0, 0.0], [5.0, 1.0, 0.0]]
    print(f">>> entropy({rows})\n{entropy(rows)}")
    print(f">>> entropy({rows}, temperature=0)")
    try:
        entropy(rows, temperature=0)
    except ValueError as error:
        print(f"ValueError: {error}")

    print(f"\nfloat32, up to {opforge.get_num_threads()} threads")
    print(f"{'shape':<14}{'opforge':>12}{'NumPy':>12}{'speed-up':>10}{'largest difference':>20}")
    rng = np.random.default_rng(0)
    for shape in [(8, 128), (200, 1_000), (200, 50_000)]:
        logits = rng.standard_normal(shape, dtype=np.float32)
        difference = np.abs(entropy(logits) - with_numpy(logits)).max()
        ours, theirs = microseconds(entropy, logits), microseconds(with_numpy, logits)
        print(f"{shape!s:<14}{ours:9.1f} us{theirs:9.1f} us{theirs / ours:9.1f}x{difference:20.1e}")


if __name__ == "__main__":
    main()
