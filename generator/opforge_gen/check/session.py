"""Checks the entries of a built project, each in a process of its own."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opforge.dtypes import dtype_named
from opforge_gen.build.workers import usable_cpus
from opforge_gen.check.cases import Case
from opforge_gen.check.comparing import Mismatch
from opforge_gen.check.draw.drawer import Drawer
from opforge_gen.check.findings import Failure, Findings
from opforge_gen.check.processes import Death, run_apart
from opforge_gen.check.runner import Runner, failure_of
from opforge_gen.check.shrinking import shrink
from opforge_gen.check.snippets import import_scipy
from opforge_gen.check.subject import Subject, import_op, within_sizes
from opforge_gen.project import Project
from opforge_gen.spec.model import Entry, Library


@dataclass(frozen=True)
class Session:
    """Checks the package that is built in `project` against the definitions in `library`."""

    project: Project
    library: Library
    seed: int = 0
    timeout: float = 30  # seconds for all the checks of one case
    level: str | None = None  # the instruction set; by default, the one an import would choose

    def check(self, entries: Sequence[Entry], jobs: int | None = None) -> Iterator[Findings]:
        """Yields the findings for each entry, as they come."""
        for entry in entries:
            for code in (entry.reference, *dict(entry.samples).values()):
                if code:
                    import_scipy(code)
            if any("bfloat16" in variable.dtypes for variable in entry.types):
                with suppress(ImportError):  # slow to import, so the workers inherit it
                    dtype_named("bfloat16")
        work = [partial(self._check, entry) for entry in entries]
        deaths = []
        for position, result in run_apart(work, jobs or usable_cpus(), self.timeout):
            if isinstance(result, Death):
                deaths.append((entries[position], result))
            else:
                yield result
        for entry, death in deaths:
            yield self._post_mortem(entry, death)

    def _check(self, entry: Entry, report: Callable[[Any], None]) -> Findings:
        latest = None

        def announce(case: Case) -> None:
            nonlocal latest
            if case is not latest:
                report((case.dtypes, case.batch, case.sizes, _portable(case), case.mood, case.free))
            latest = case

        findings = _no_findings(entry)
        Runner(self._subject(entry), self.project, findings, announce).run(self.seed)
        return findings

    def _subject(self, entry: Entry) -> Subject:
        if self.level:
            os.environ["OPFORGE_ISA"] = self.level
        return Subject(import_op(self.project.folder, entry.name), entry, self.library.functions)

    def _post_mortem(self, entry: Entry, death: Death) -> Findings:
        findings, message = _no_findings(entry), f"the op {death.cause}"
        kind = "hang" if death.hung else "crash"
        if death.note is None:
            findings.failures[kind] = Failure(kind, message)
            return findings
        case = Case(entry, *death.note)

        def crashes(candidate: Case) -> bool:
            def job(_: object) -> None:
                self._subject(entry).run(candidate)

            ((_, result),) = run_apart([job], 1, self.timeout)
            return isinstance(result, Death) and result.cause == death.cause

        if death.hung:
            message += "\nIf this input is not valid, rule it out with `require` or `samples`."
        elif crashes(case):
            with np.errstate(all="ignore"):
                case = shrink(case, crashes, Drawer(entry, within_sizes))
        else:
            message += ", though not in one plain call: it may have damaged memory earlier"
        findings.failures[kind] = failure_of(kind, Mismatch(kind, message), case, self.project)
        return findings


def entries_of(library: Library) -> list[Entry]:
    """Hidden ops are checked through the op whose gradient they are."""
    return [entry for op in library.ops if not op.hidden for entry in op.entries]


def label_of(entry: Entry) -> str:
    return f"{entry.name}[{entry.overload}]" if entry.overload else entry.name


def _no_findings(entry: Entry) -> Findings:
    return Findings(label_of(entry), f"{entry.span.source.path}:{entry.span.line}")


def _portable(case: Case) -> dict[str, Any]:
    """The arguments, without any that a sample made and that may not pickle."""
    opaque = {arg.name for arg in case.entry.attributes}
    plain = (bool, int, float, str)
    return {
        name: None if name in opaque and not isinstance(value, plain) else value
        for name, value in case.arguments.items()
    }
