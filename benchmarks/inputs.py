"""Seeded arguments for a case of about `size` elements."""

import math

import numpy as np

Shape = int | tuple[int, ...]


class Draw:
    """Arrays are float32, and a matrix of `size` elements unless another shape is given."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.width = min(size, 100 if size < 10**4 else 500 if size < 10**6 else 1000)
        self.rows = size // self.width
        self.square = (max(3, math.isqrt(size)),) * 2
        self._matrix = (self.rows, self.width)
        self._rng = np.random.default_rng(0)

    def normal(self, shape: Shape | None = None) -> np.ndarray:
        return self._rng.standard_normal(shape or self._matrix, np.float32)

    def uniform(self, low: float, high: float, shape: Shape | None = None) -> np.ndarray:
        return low + (high - low) * self._rng.random(shape or self._matrix, np.float32)

    def indices(self, bound: int, shape: Shape) -> np.ndarray:
        return self._rng.integers(0, bound, shape)

    def without_ties(self) -> np.ndarray:
        ranks = np.arange(self.width, dtype=np.float32)
        return self._rng.permuted(np.tile(ranks, (self.rows, 1)), axis=-1)


def one_matrix(draw: Draw) -> list[np.ndarray]:
    return [draw.normal()]


def two_matrices(draw: Draw) -> list[np.ndarray]:
    return [draw.normal(), draw.normal()]


def one_vector(draw: Draw) -> list[np.ndarray]:
    return [draw.normal(draw.size)]


def two_vectors(draw: Draw) -> list[np.ndarray]:
    return [draw.normal(draw.size), draw.normal(draw.size)]
