"""Calls the op in opdefs/similarity.yaml, and compares it with NumPy. Run by `make demo`."""

import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from demo_ops import cosine_similarity
from numpy.typing import NDArray

import opforge

Array = NDArray[np.float32]


def with_numpy(a: Array, b: Array) -> Array:
    lengths = np.sqrt(np.vecdot(a, a)) * np.sqrt(np.vecdot(b, b))
    cosine: Array = np.vecdot(a, b) / np.maximum(lengths, 1e-8)
    return cosine


def microseconds(function: Callable[[Array, Array], object], a: Array, b: Array) -> float:
    timer = timeit.Timer(lambda: function(a, b))
    calls, _ = timer.autorange()
    return min(timer.repeat(3, calls)) / calls * 1e6


def main() -> None:
    print(f"\n{(Path(__file__).parent / 'opdefs/similarity.yaml').read_text()}")

    rows, query = [[1.0, 0.0], [1.0, 1.0], [0.0, 2.0], [-3.0, 0.0]], [1.0, 0.0]
    print(f">>> cosine_similarity({rows}, {query})")
    print(cosine_similarity(rows, query))
    print(f">>> cosine_similarity({query}, [1.0, 2.0, 3.0])")
    try:
        cosine_similarity(query, [1.0, 2.0, 3.0])
    except ValueError as error:
        print(f"ValueError: {error}")

    print(f"\nfloat32, up to {opforge.get_num_threads()} threads")
    print(f"{'shape':<14}{'opforge':>12}{'NumPy':>12}{'speed-up':>10}{'largest difference':>20}")
    rng = np.random.default_rng(0)
    for shape in [(8, 64), (2_000, 64), (20_000, 256)]:
        a, b = rng.standard_normal((2, *shape), dtype=np.float32)
        difference = np.abs(cosine_similarity(a, b) - with_numpy(a, b)).max()
        ours, theirs = microseconds(cosine_similarity, a, b), microseconds(with_numpy, a, b)
        print(f"{shape!s:<14}{ours:9.1f} us{theirs:9.1f} us{theirs / ours:9.1f}x{difference:20.1e}")


if __name__ == "__main__":
    main()
