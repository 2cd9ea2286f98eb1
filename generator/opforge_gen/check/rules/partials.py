"""Takes an array apart into terms that add up to it."""

import zlib

import numpy as np

from opforge.arrays import NDArray
from opforge_gen.check.cases import epsilon, is_inexact, widened

_MOST_FOR_HALVES = 30


def terms_of(
    array: NDArray, count: int, spread: float, rng: np.random.Generator, nudged: bool
) -> list[NDArray]:
    """All but the last are of both signs and about `spread` in size, whatever the array holds.

    With no spread, one term holds each element and the others have 0 there. `nudged` terms are
    moved in their last places, in a way that depends on the array, so they round differently.
    """
    shape = (count - 1, *array.shape)
    holder = rng.integers(count, size=array.shape)
    terms = np.stack([np.where(holder == at, array, np.zeros_like(array)) for at in range(count)])
    if not spread or array.dtype.kind == "b":
        return [terms[at, ...] for at in range(count)]
    noise = rng.normal(0, spread if array.itemsize > 2 else min(spread, _MOST_FOR_HALVES), shape)
    if is_inexact(array):
        noise = noise + 1j * rng.normal(0, spread, shape) if array.dtype.kind == "c" else noise
        ulps = np.random.default_rng(zlib.crc32(array.tobytes())).uniform(-2, 2, shape)
        terms[:-1] = noise.round(2) * (1 + nudged * ulps * epsilon(array.dtype))
        terms[-1] = widened(array) - widened(terms[:-1]).sum(0)
    else:
        steps = (3 * (abs(noise) if array.dtype.kind == "u" else noise)).round().astype(np.int64)
        wide = np.concatenate([steps, [array.astype(np.int64) - steps.sum(0)]])
        # Terms that wrap round would add up only in an op that never widens them.
        limits = np.iinfo(array.dtype)
        fits = ((wide >= limits.min) & (wide <= limits.max)).all(0)
        terms = np.where(fits, wide.astype(array.dtype), terms)
    return [terms[at, ...] for at in range(count)]
