"""The kinds of check. Each gives a Mismatch or None for a case, or raises Skip."""

from collections.abc import Callable
from dataclasses import dataclass

from opforge_gen.check.cases import Case
from opforge_gen.check.comparing import Mismatch
from opforge_gen.check.draw.values import BODY_ONLY
from opforge_gen.check.kinds import (
    body,
    gradient,
    inputs,
    layouts,
    meta,
    out,
    parallel,
    reference,
    threads,
)
from opforge_gen.check.subject import Subject


@dataclass(frozen=True)
class Kind:
    name: str
    applies: Callable[[Subject, Case], bool]
    check: Callable[[Subject, Case], Mismatch | None]
    takes_refusals: bool = False  # whether it has something to say when the op raises

    def fits(self, subject: Subject, case: Case) -> bool:
        if case.mood in BODY_ONLY:
            return self.name == "body" and self.applies(subject, case)
        is_refused = isinstance(subject.run(case), Exception)
        return (self.takes_refusals or not is_refused) and self.applies(subject, case)


KINDS = (
    Kind("reference", reference.applies, reference.check, takes_refusals=True),
    Kind("body", body.applies, body.check, takes_refusals=True),
    Kind("inputs", inputs.applies, inputs.check),
    Kind("layouts", layouts.applies, layouts.check),
    Kind("out", out.applies, out.check),
    Kind("meta", meta.applies, meta.check, takes_refusals=True),
    Kind("threads", threads.applies, threads.check),
    Kind("parallel", parallel.applies, parallel.check),
    Kind("gradient", gradient.applies, gradient.check),
)
