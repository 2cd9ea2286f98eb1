"""The compiled kernel against its own body, run as Python."""

import re
from functools import lru_cache

from opforge_gen.check.cases import Case, Outcome
from opforge_gen.check.comparing import Comparison, Mismatch
from opforge_gen.check.draw.values import BODY_ONLY
from opforge_gen.check.subject import Subject

_MOST_ELEMENTS = 600
_FUEL = 5000
_FLOAT = re.compile(r"\d\.\d|\de[+-]\d|\bnan\b|\binf\b")


def applies(subject: Subject, case: Case) -> bool:
    return subject.interpreter is not None and case.weight <= _MOST_ELEMENTS


def check(subject: Subject, case: Case) -> Mismatch | None:
    source = "its body, run as Python,"
    # The body goes first, as it runs out of fuel where the kernel would never end.
    want = _interpret(subject, case)
    got = subject.run(case)
    if isinstance(got, Exception) and type(got) is type(want):
        assert isinstance(want, Exception)
        if not _same_words(got, want):
            return Mismatch("message", f"the op raises {got!r}\nbut {source} raises {want!r}")
    return Comparison(
        subject.run,
        lambda case: _interpret(subject, case),
        source,
        dict(subject.scales) if case.mood in BODY_ONLY else subject.scales,
        interpreter=subject.interpreter,
    ).mismatch(case)


@lru_cache(maxsize=1)
def _interpret(subject: Subject, case: Case) -> Outcome:
    assert subject.interpreter is not None
    return subject.interpreter.run(case, _FUEL)


def _same_words(got: Exception, want: Exception) -> bool:
    """Python has its own words for some errors, and a float in a message may be rounded apart."""
    mine, theirs = (str(error.args[0]) if error.args else "" for error in (got, want))
    own_words = isinstance(want, TypeError | OverflowError) or "NaN" in theirs
    return own_words or bool(_FLOAT.search(f"{mine} {theirs}")) or theirs in mine
