"""The contents of arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opforge.arrays import NDArray

Shape = tuple[int, ...]


def _nonfinite(rng: np.random.Generator, shape: Shape) -> NDArray:
    special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
    rate = min(0.3, 1.5 / max(shape[-1:] or [1]) if all(shape) else 0)
    return np.where(rng.random(shape) < rate, special, rng.normal(0, 1, shape))


# How floats are drawn, and the range of integers.
MOODS: Mapping[str, tuple[Callable[[np.random.Generator, Shape], NDArray], range]] = {
    "ordinary": (lambda rng, shape: rng.normal(0, 1, shape), range(-9, 10)),
    "wide": (lambda rng, shape: rng.normal(0, 5, shape), range(-120, 256)),
    "small": (lambda rng, shape: rng.normal(0, 0.05, shape), range(-1, 2)),
    "ties": (lambda rng, shape: rng.integers(-4, 5, shape) / 2, range(-2, 3)),
    "positive": (lambda rng, shape: rng.lognormal(0, 0.7, shape), range(1, 20)),
    "negative": (lambda rng, shape: -rng.lognormal(0, 0.7, shape), range(-19, 0)),
    "tame": (lambda rng, shape: rng.uniform(0.1, 0.9, shape), range(1, 4)),
    "nonfinite": (_nonfinite, range(-9, 10)),
    "extreme": (lambda rng, shape: rng.normal(0, 1, shape), range(-(2**63), 2**64)),
}
# A reference is seldom written with NaN or overflow in mind, but a kernel's meaning covers them.
BODY_ONLY = ("nonfinite", "extreme")


def draw_array(mood: str, dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator) -> NDArray:
    floats, integers = MOODS[mood]
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < rng.choice([0.2, 0.5, 0.8]))
    if dtype.kind in "iu":
        return draw_integers(integers, dtype, shape, rng)
    drawn = np.array(floats(rng, shape), dtype)
    if dtype.kind == "c":
        # Infinite complex numbers have no agreed arithmetic, and zeros lie on branch cuts.
        drawn.real = np.nan_to_num(drawn.real, posinf=1, neginf=-1)
        drawn.imag = rng.normal(0, 1, shape)
    return drawn


def draw_integers(
    within: range, dtype: np.dtype[Any], shape: Shape, rng: np.random.Generator
) -> NDArray:
    limits = np.iinfo(dtype)
    low, high = (min(max(end, limits.min), limits.max) for end in (within[0], within[-1]))
    return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))


def draw_rows(count: int, height: int, rng: np.random.Generator) -> NDArray:
    """Rows of a SelectedRows: unsorted, and mostly with one listed twice."""
    rows = rng.integers(0, max(height, 1), count)
    if count > 1 and rng.random() < 0.7:
        rows[-1] = rows[0]
    return rows


def draw_offsets(total: int, sequences: int, mood: str, rng: np.random.Generator) -> NDArray:
    """Offsets of a LoDTensor: often with an empty sequence, and if possible none when tame."""
    if sequences == 0:
        return np.zeros(1, np.int64)
    if total >= sequences and (mood == "tame" or rng.random() < 0.4):
        cuts = 1 + rng.choice(total - 1, sequences - 1, replace=False)
    else:
        cuts = rng.integers(0, total + 1, sequences - 1)
        cuts[:1] = rng.choice([0, total, *cuts[1:2]])
    return np.array([0, *np.sort(cuts), total], np.int64)
