"""A call changes no argument but its `inout` arrays."""

from opforge_gen.check.cases import Case
from opforge_gen.check.comparing import Mismatch, same_bits
from opforge_gen.check.subject import Subject


def applies(subject: Subject, case: Case) -> bool:
    return any(not case.parameter(path).inout for path in case.arrays)


def check(subject: Subject, case: Case) -> Mismatch | None:
    used = case.copied()
    subject.call(used)
    for path, array in used.arrays.items():
        if not case.parameter(path).inout and not same_bits(array, case.arrays[path]):
            steps = f"{{op}}(**arguments)\nprint(arguments[{case.parameter(path).name!r}])"
            return Mismatch(path, f"the op changes {path}, which is not `inout`", steps)
    return None
