"""The built op under test, beside its definition."""

import faulthandler
import gc
import importlib
import resource
import sys
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from opforge import Op, set_num_threads
from opforge_gen.check.cases import Case, Outcome, arrays_in
from opforge_gen.check.oracle import Reference
from opforge_gen.check.python.interpreter import Interpreter
from opforge_gen.spec.model import CythonBody, Entry, Function, KernelBody


class Subject:
    def __init__(self, op: Op, entry: Entry, functions: Mapping[str, Function] | None) -> None:
        """Without `functions`, the helpers of kernels, there is no interpreter."""
        self.op, self.entry = op, entry
        self.reference = Reference(entry.reference) if entry.reference else None
        self.interpreter = None
        if isinstance(entry.body, KernelBody) and functions is not None:
            self.interpreter = Interpreter(entry, entry.body.code, functions)
        self.scales: dict[str, float] = {}  # the usual magnitude of each result
        self.durations: list[float] = []  # in seconds, of the calls that returned
        self._latest: tuple[Case, Outcome] | None = None

    def call(self, case: Case, **keywords: Any) -> Outcome:
        """Calls the op on the case's own arrays, which it may change."""
        started = time.thread_time()
        try:
            returned = self.op(**case.arguments, **keywords)
        except Exception as error:
            return error
        self.durations.append(time.thread_time() - started)
        updated = {arg.name: case.arguments[arg.name] for arg in self.entry.args if arg.inout}
        return arrays_in(self.by_output(returned) | updated)

    def run(self, case: Case) -> Outcome:
        if self._latest is None or self._latest[0] is not case:
            self._latest = case, self.call(case.copied())
        return self._latest[1]

    def by_output(self, returned: Any) -> dict[str, Any]:
        names = [output.name for output in self.entry.outputs]
        return dict(zip(names, returned if names[1:] else [returned], strict=False))

    def accepts(self, case: Case) -> bool:
        """Whether the case is valid. An unchecked body cannot be asked, so its reference is."""
        if not isinstance(self.entry.body, CythonBody):
            return not isinstance(self.run(case), Exception)
        return self.reference.accepts(case) if self.reference else within_sizes(case)


def import_op(folder: Path, name: str) -> Op:
    """Prepares this process, which is a worker, and imports an op of the package in `folder`."""
    gc.freeze()
    gc.enable()
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    set_num_threads(1)
    for module in [each for each in sys.modules if each.partition(".")[0] == folder.name]:
        del sys.modules[module]
    sys.path.insert(0, str(folder.parent.absolute()))
    importlib.invalidate_caches()
    op: Op = getattr(importlib.import_module(folder.name), name)
    return op


def within_sizes(case: Case) -> bool:
    """Whether the integers that were drawn freely could index every dimension."""
    least = min(case.sizes.values(), default=2**16)
    drawn = (case.arrays[path] for path in case.free)
    return all(np.all((x >= 0) & (x < least)) for x in drawn if x.dtype.kind in "iu")
