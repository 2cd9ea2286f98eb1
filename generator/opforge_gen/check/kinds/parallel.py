"""Each `parallel` rule, on more sizes, values and dtypes than a build has time for."""

import zlib

from opforge_gen.build.trials import has_rules
from opforge_gen.check.cases import Case, Skip
from opforge_gen.check.comparing import Mismatch
from opforge_gen.check.rules.declared import declared_rules
from opforge_gen.check.rules.sharding import NeverTaken, Sharding
from opforge_gen.check.subject import Subject

_RANKS = (2, 3, 4, 7)


def applies(subject: Subject, case: Case) -> bool:
    return has_rules(case.entry)


def check(subject: Subject, case: Case) -> Mismatch | None:
    # By shape, so that a case keeps its pieces while its values are made plainer.
    turn = zlib.crc32(repr((case.batch, case.sizes, case.dtypes, case.mood)).encode())
    ranks, skips = _RANKS[turn % len(_RANKS)], []
    rules = declared_rules(case.entry)
    for rule in rules:
        try:
            if mismatch := Sharding(rule, ranks, turn >> 8).mismatch(subject, case):
                return mismatch
        except NeverTaken:
            continue
        except Skip as skip:
            skips.append(skip)
    if len(skips) == len(rules):
        raise skips[0]
    return None
