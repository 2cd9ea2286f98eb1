"""The program that `opforge build` starts; `opforge_gen.build.trials` is the other side."""

import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy.random  # noqa: F401  (NumPy would load it only once the build is waiting)

from opforge_gen.build.trials import Request, has_rules
from opforge_gen.build.workers import usable_cpus
from opforge_gen.check.processes import Death, run_apart
from opforge_gen.check.rules.declared import declared_rules
from opforge_gen.check.rules.trial import Trial, stopped
from opforge_gen.check.subject import import_op
from opforge_gen.diagnostics import Diagnostic
from opforge_gen.spec.model import Entry

_TIMEOUT = 30  # seconds for one small case


def mistakes_by_op(request: Request) -> list[list[Diagnostic]]:
    def job(entry: Entry, report: Callable[[Any], None]) -> list[Diagnostic]:
        return Trial(import_op(request.folder, entry.name), entry, report).mistakes()

    ops = request.library.ops
    entries = [entry for op in ops for entry in op.entries if has_rules(entry)]
    jobs = [partial(job, entry) for entry in entries]
    found: dict[str, list[Diagnostic]] = {op.name: [] for op in ops}
    for position, result in run_apart(jobs, request.jobs or usable_cpus(), _TIMEOUT):
        entry = entries[position]
        if isinstance(result, Death):
            at, circumstances = result.note or (0, "")
            result = [stopped(declared_rules(entry)[at], result.cause, circumstances)]
        found[entry.name] += result
    return list(found.values())


if __name__ == "__main__":
    received: Request = pickle.load(sys.stdin.buffer)
    received.answer.write_bytes(pickle.dumps(mistakes_by_op(received)))
    os._exit(0)  # the build is waiting, and there is nothing to tidy
