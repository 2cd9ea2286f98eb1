"""No peer is timed until it has given the same result as opforge."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.settings import BenchmarkError
from benchmarks.timing import Call

TOLERANCE = 2e-4  # of a value's size plus the mean size: peers sum in other orders
HALF_TOLERANCES = {"float16": 2**-9, "bfloat16": 2**-6}  # two units in the last place


def require_agreement(case: str, ours: Sequence[np.ndarray], peers: Mapping[str, Call]) -> None:
    margins = [_margin(result) for result in ours]
    for peer, call in peers.items():
        theirs = call.results()[: len(ours)]  # torch also returns what its gradient will need
        for our, their, margin in zip(ours, theirs, margins, strict=True):
            if our.shape != their.shape:
                raise BenchmarkError(f"{case}: {peer} has shape {their.shape}, not {our.shape}")
            close = np.abs(our - their) <= margin
            if not close.all():
                at = np.argmin(close)
                raise BenchmarkError(
                    f"{case}: element {at} is {our.flat[at]} from opforge "
                    f"and {their.flat[at]} from {peer}"
                )


def _margin(result: np.ndarray) -> np.ndarray | int:
    if result.dtype.kind in "biu":
        return 0
    size = np.abs(result).astype(np.float32, copy=False)
    tolerance = HALF_TOLERANCES.get(result.dtype.name, TOLERANCE)
    # An infinite margin would accept anything.
    return np.where(np.isfinite(size.mean()), tolerance * (size + size.mean()), 0)
