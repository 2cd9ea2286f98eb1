"""The same bits on any number of threads."""

import numpy as np

import opforge
from opforge_gen.check.cases import Case, describe
from opforge_gen.check.comparing import Mismatch, place, same_bits
from opforge_gen.check.subject import Subject

_COUNTS = (2, 5)


def applies(subject: Subject, case: Case) -> bool:
    return True


def check(subject: Subject, case: Case) -> Mismatch | None:
    """The rest of the checks, and so `subject.run`, use one thread."""
    alone = subject.run(case)
    assert not isinstance(alone, Exception)
    for count in _COUNTS:
        steps = (
            f"for threads in 1, {count}:\n"
            "    opforge.set_num_threads(threads)\n"
            "    print({op}(**copy.deepcopy(arguments)))"
        )
        opforge.set_num_threads(count)
        try:
            shared = subject.call(case.copied())
        finally:
            opforge.set_num_threads(1)
        if isinstance(shared, Exception):
            return Mismatch(
                "raises", f"on {count} threads, the op raises {describe(shared)}", steps
            )
        for path, array in alone.items():
            other = shared[path]
            if same_bits(array, other):
                continue
            if array.shape != other.shape:
                message = (
                    f"{path} has the shape {array.shape} on 1 thread, and {other.shape} on {count}"
                )
                return Mismatch("shape", message, steps)
            # The sign and payload of a NaN mean nothing.
            differ = np.argwhere((array != other) & ((array == array) | (other == other)))
            for index in map(tuple, differ[:1]):
                found = f"{array[index]!s} on 1 thread, and {other[index]!s} on {count}"
                message = f"{place(path, index)} is {found}"
                return Mismatch("values", message, steps)
    return None
