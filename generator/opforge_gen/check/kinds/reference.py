"""The op against its `reference`."""

import numpy as np

from opforge import SelectedRows
from opforge_gen.check.cases import Case, Outcome, Run, Skip, widened
from opforge_gen.check.comparing import Comparison, Mismatch
from opforge_gen.check.oracle import Reading, in_high_precision, in_long_double
from opforge_gen.check.subject import Subject
from opforge_gen.spec.model import RecordType

_LONGEST = 5000  # a reference may well need memory for every pair of elements


def applies(subject: Subject, case: Case) -> bool:
    return subject.reference is not None and max(case.sizes.values(), default=0) <= _LONGEST


def check(subject: Subject, case: Case) -> Mismatch | None:
    assert subject.reference is not None
    readings = subject.reference.readings
    if isinstance(subject.run(case), Exception):
        return _check_refusal(subject, case, readings[0])
    mismatches: dict[Reading, Mismatch] = {}
    skips = []
    for reading in readings if case.batch else readings[:1]:
        try:
            mismatch = _compare(subject, case, reading)
        except Skip as skip:
            skips.append(skip)
            continue
        if mismatch is None:
            if case.count > 1:
                others = (each for each in readings if each != reading and each not in mismatches)
                readings[:] = reading, *others
            return None
        mismatches[reading] = mismatch
    if not mismatches or (skips and readings[0] not in mismatches):
        raise skips[0]
    return min(reversed(mismatches.values()), key=lambda mismatch: mismatch.category == "shape")


def _check_refusal(subject: Subject, case: Case, reading: Reading) -> Mismatch | None:
    """The op may raise where the reference does, or leaves its domain."""
    with np.errstate(divide="raise", invalid="raise"):
        results = reading(in_high_precision(case))
    if not all(np.isfinite(widened(array)).all() for array in results.values()):
        raise Skip("the op raised where the reference is not finite")
    mismatch = _compare(subject, case, reading)
    advice = "\nIf this input is not valid, rule it out with `require` or `samples`."
    return mismatch and Mismatch(mismatch.category, mismatch.message + advice)


def _compare(subject: Subject, case: Case, reading: Reading) -> Mismatch | None:
    def expected(case: Case) -> Outcome:
        try:
            return reading(in_high_precision(case))
        except Skip:
            if all(
                array.dtype.kind not in "iu" or array.itemsize == 8
                for array in case.arrays.values()
            ):
                raise
            return reading(case)  # as `np.unpackbits`, it may need the very dtype

    others: list[Run] = [reading, lambda case: reading(in_long_double(case))]
    return Comparison(
        lambda case: _with_dense_forms(subject, case),
        expected,
        "the reference",
        subject.scales,
        case.entry.tolerance,
        other_precisions=others,
        interpreter=subject.interpreter,
        is_independent=True,
    ).mismatch(case)


def _with_dense_forms(subject: Subject, case: Case) -> Outcome:
    results = subject.run(case)
    if isinstance(results, Exception):
        return results
    dense = {}
    for output in case.entry.outputs:
        if isinstance(output.type, RecordType) and output.type.kind == "SelectedRows":
            rows, value = results[f"{output.name}.rows"], results[f"{output.name}.value"]
            matrix = SelectedRows(rows, value, case.size(output.type.extent.text))
            dense[f"{output.name}.dense"] = matrix.to_dense()
    return results | dense
