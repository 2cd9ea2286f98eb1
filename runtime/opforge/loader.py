"""Finds and loads an op's extension."""

import importlib.util
import os
import sys
import threading
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType

from .isa import LEVELS, supported_levels
from .table import Table

_lock = threading.RLock()
# Kept for good: a loaded extension is never unloaded, and routes point into it.
_modules: dict[Table, ModuleType] = {}

# A child must not inherit the lock from a thread that it does not have.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def kernels(table: Table) -> object:
    """The capsule that holds an op's kernels."""
    with _lock:
        if table not in _modules:
            _modules[table] = _load(_find(table))
        return _modules[table].kernels


def _find(table: Table) -> Path:
    folder = Path(table.file).parent.parent / "_kernels"
    forced = os.environ.get("OPFORGE_ISA")
    if forced and forced not in LEVELS:
        raise ImportError(f"OPFORGE_ISA is {forced!r}, but must be one of {', '.join(LEVELS)}")
    if forced and forced not in supported_levels():
        raise ImportError(f"OPFORGE_ISA is {forced!r}, which this processor does not support")
    for level in [forced] if forced else reversed(supported_levels()):
        path = folder / f"{table.name}.{table.digest}.{level}{EXTENSION_SUFFIXES[0]}"
        if path.exists():
            return path
    wanted = f"for OPFORGE_ISA={forced}" if forced else "for this processor and Python"
    raise ImportError(
        f"{table.name}: {folder} has no build of the current definition {wanted}; "
        "run `opforge build`"
    )


def _load(path: Path) -> ModuleType:
    # Every extension's init function is named after `kernels`, so only the prefix is free.
    name = f"_opforge_{len(_modules)}.kernels"
    loader = ExtensionFileLoader(name, str(path))
    module = importlib.util.module_from_spec(ModuleSpec(name, loader, origin=str(path)))
    loader.exec_module(module)
    # Cython registers a module under the name it was compiled with, which users may want.
    if sys.modules.get("kernels") is module:
        del sys.modules["kernels"]
    return module
