"""What a run measures, and the environment that every side runs in."""

import os
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opforge-benchmarks")
PEERS = ("numpy", "numba", "torch", "compile")
SIZES = (1_000, 200_000, 10_000_000)


class BenchmarkError(Exception):
    """A figure would be meaningless. The message is for the user."""


@dataclass(frozen=True)
class Settings:
    ops: tuple[str, ...]  # none stands for all
    sizes: tuple[int, ...]  # none stands for each section's own
    peers: tuple[str, ...]
    threads: int

    def selects(self, op: str) -> bool:
        return not self.ops or op in self.ops


def prepare_process(threads: int) -> None:
    """The libraries read these variables as they load, so this comes before any is imported."""
    for library in ("OPFORGE", "NUMBA", "OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(threads)
    defaults = {
        "NUMBA_CACHE_DIR": str(CACHE / "numba"),
        "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compilers would start up while we time
        "THP_MEM_ALLOC_ENABLE": "1",  # huge pages for torch, as NumPy and opforge have
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    # glibc maps large blocks afresh until it has seen one freed, up to 32 MiB. Freeing one now
    # spares the peers those page faults, whichever cases are selected.
    bytearray(31 << 20)
