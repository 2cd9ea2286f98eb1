"""How fast this machine moves bytes, measured without opforge."""

from collections.abc import Iterable

import numpy as np
from numba import prange

from benchmarks.peers import jit
from benchmarks.timing import Call

_PAGE = 4096


def copy_calls(operands: Iterable[object]) -> dict[str, Call]:
    """Copies that read and write, in all, as many bytes as the operands hold."""
    size = sum(each.nbytes for each in operands if isinstance(each, np.ndarray)) // 2
    # Whole pages apart, since a target just ahead of its source within a page stalls the loads.
    apart = size + -size % _PAGE
    memory = np.ones(apart + size + _PAGE, np.uint8)
    memory = memory[-memory.ctypes.data % _PAGE :]
    target, source = memory[:size], memory[apart : apart + size]
    return {
        "serial copy": Call(target.data.__setitem__, [slice(None), source.data]),
        "threaded copy": Call(jit(_copy_loop, parallel=True), [target, source]),
    }


def _copy_loop(target: np.ndarray, source: np.ndarray) -> None:
    for i in prange(len(source)):
        target[i] = source[i]
