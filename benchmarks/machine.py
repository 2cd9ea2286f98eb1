"""The hardware and the versions that the figures belong to."""

import os
import platform
import re
import shlex
import subprocess
from importlib.metadata import version
from pathlib import Path

_PACKAGES = ("opforge", "numpy", "scipy", "numba", "torch", "cython")


def describe_machine(threads: int) -> dict[str, str]:
    from opforge.isa import supported_levels  # not before the environment is prepared

    model = re.search(r"model name\s*: (.*)", _read("/proc/cpuinfo"))
    caches = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"))
    huge_pages = re.search(r"\[(\w+)]", _read("/sys/kernel/mm/transparent_hugepage/enabled"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), "--version"]
    return {
        "Processor": f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs",
        "Caches": ", ".join(
            f"L{_read(cache / 'level')} {_read(cache / 'size')}"
            for cache in caches
            if _read(cache / "type") != "Instruction"
        ),
        "Memory": f"{memory / 2**30:.0f} GiB, huge pages: {huge_pages[1] if huge_pages else 'no'}",
        "Instruction set": os.environ.get("OPFORGE_ISA") or supported_levels()[-1],
        "Threads for each side": str(threads),
        "Load average at the start": f"{os.getloadavg()[0]:.2f}",
        "System": f"{platform.platform()}, Python {platform.python_version()}",
        "Compiler": subprocess.check_output(compiler, text=True).splitlines()[0],
        "Packages": ", ".join(f"{name} {version(name)}" for name in _PACKAGES),
    }


def _read(path: str | Path) -> str:
    """Containers and some processors lack these files."""
    return Path(path).read_text(encoding="utf-8").strip() if Path(path).exists() else ""
