"""What a build needs from the runtime, found without importing it and so NumPy."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

from opforge_gen.build import BuildError
from opforge_gen.build.toolchain import LEVEL_FLAGS

_ISA = "opforge.isa"


def runtime_folder() -> Path:
    spec = find_spec("opforge")
    if spec is None or not spec.submodule_search_locations:
        raise BuildError("the package `opforge` is missing: install opforge again")
    return Path(next(iter(spec.submodule_search_locations)))


def all_levels() -> tuple[str, ...]:
    """The instruction sets that a package for this architecture can hold."""
    return tuple(LEVEL_FLAGS) if os.uname().machine in ("x86_64", "amd64") else ("baseline",)


def local_level(runtime: Path) -> str:
    """The instruction set that a package imported here would use."""
    if forced := os.environ.get("OPFORGE_ISA"):
        if forced not in all_levels():
            raise BuildError(f"OPFORGE_ISA is {forced!r}; use one of {', '.join(all_levels())}")
        return forced
    level: str = _load_isa(runtime).supported_levels()[-1]
    return level


def _load_isa(runtime: Path) -> ModuleType:
    if _ISA in sys.modules:
        return sys.modules[_ISA]
    spec = PathFinder.find_spec(_ISA, [str(runtime)])
    if spec is None or spec.loader is None:
        raise BuildError(f"the runtime in {runtime} is not compiled: install opforge again")
    isa = module_from_spec(spec)
    spec.loader.exec_module(isa)
    sys.modules.pop(_ISA, None)  # so that a real import still binds it to its package
    return isa
