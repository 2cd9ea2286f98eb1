"""No peer is timed until it has given the same result as opforge."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.settings import BenchmarkError
from benchmarks.timing import Call

TOLERANCE = 2e-4  # of a value's size plus the mean size: peers sum in other orders


def require_agreement(case: str, ours: Sequence[np.ndarray], peers: Mapping[str, Call]) -> None:
    margins = [_margin(result) for result in ours]
    for peer, call in peers.items():
        for our, their, margin in zip(ours, call.results(), margins, strict=True):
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
    if not np.issubdtype(result.dtype, np.inexact):
        return 0
    size = np.abs(result)
    # An infinite margin would accept anything.
    return np.where(np.isfinite(size.mean()), TOLERANCE * (size + size.mean()), 0)
