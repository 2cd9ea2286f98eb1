"""Measures how far rounding alone can move a result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opforge.arrays import NDArray
from opforge_gen.check.cases import Arrays, Case, Skip, epsilon, is_inexact, widened
from opforge_gen.check.python.interpreter import Interpreter
from opforge_gen.check.python.names import Noise

_MIXER = 0x9E3779B97F4A7C15
_SINGLE = 2.0**-23
_NUDGES = (2, 2, 4, 4, 8, 16, 64, 256) * 3  # in units of the last place
_NOISY_RUNS = 8
_NOISY_FUEL = 100_000
_NOISE_ULPS = 3  # about the worst error of a maths function


def working_precision(case: Case) -> float:
    """The epsilon of the coarsest floats that the op computes in."""
    dtypes = [np.empty(0, case.dtype(operand.type)) for operand in case.entry.operands]
    found = [epsilon(x.dtype) for x in (*dtypes, *case.arrays.values()) if is_inexact(x)]
    return min(max(found, default=2.0**-52), _SINGLE)


def neighbours(case: Case) -> Iterator[tuple[int, Case]]:
    """Cases a few units in the last place away, with that number.

    Zeros, and values equal to each other or to an attribute, stay so: a tie is no accident of
    rounding, and an op that breaks it the wrong way is wrong.
    """
    pinned = [value for value in case.arguments.values() if type(value) is float]
    if not any(is_inexact(array) and array.size for array in case.arrays.values()):
        return
    for seed, ulps in enumerate(_NUDGES):

        def nudge(_: str, array: NDArray, seed: int = seed, ulps: int = ulps) -> NDArray:
            if not is_inexact(array):
                return array
            wide, step = widened(array), epsilon(array.dtype)
            step *= ulps if step <= _SINGLE else 1
            moved = wide * (1 + step * _scatter(np.abs(wide), seed))
            return np.where(np.isin(wide, pinned), wide, moved).astype(array.dtype)

        yield ulps, case.mapped(nudge)


def noisy_runs(interpreter: Interpreter, case: Case, coarsest: float) -> Iterator[Arrays | None]:
    """The body's results: first as it is, then with each inexact operation rounded at random.

    No rounding is coarser than `coarsest`. None stands for a run that raised.
    """
    for seed in range(_NOISY_RUNS + 1):
        try:
            outcome = interpreter.run(case, _NOISY_FUEL, _noise(seed, coarsest) if seed else None)
        except Skip:
            return
        yield None if isinstance(outcome, Exception) else outcome


def _noise(seed: int, coarsest: float) -> Noise:
    def noise(value: Any) -> Any:
        step = min(_SINGLE if value.real.itemsize == 4 else 2.0**-52, coarsest) * _NOISE_ULPS
        share = hash((float(abs(value)), seed, _MIXER)) * _MIXER % 2**64 / 2**63 - 1
        return value + value * (step * share)

    return noise


def _scatter(magnitudes: NDArray, seed: int) -> NDArray:
    """Numbers from -1 to 1 that look random, and are equal where the magnitudes are."""
    bits = np.asarray(magnitudes).view(np.uint64) + np.uint64(seed + 1)
    for _ in range(3):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(_MIXER)
    return np.asarray(bits / 2**63 - 1)
