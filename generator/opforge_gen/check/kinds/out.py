"""Writing into `out=` arrays, and into arrays that are also inputs, against a plain call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from opforge.arrays import NDArray
from opforge_gen.check.cases import Arrays, Case, Outcome
from opforge_gen.check.comparing import Comparison, Mismatch
from opforge_gen.check.kinds.layouts import strided
from opforge_gen.check.printing import expression_for
from opforge_gen.check.subject import Subject

_GARBAGE = 77


@dataclass(frozen=True)
class _Target:
    """Where results go: `written` shares memory with `read`, or all are filled with garbage."""

    written: str = ""
    read: str = ""
    flipped: bool = False  # for garbage, strided


def applies(subject: Subject, case: Case) -> bool:
    return next(_targets(subject, case), None) is not None


def check(subject: Subject, case: Case) -> Mismatch | None:
    for target in _targets(subject, case):
        if mismatch := _compare(subject, case, target):
            return mismatch
    return None


def _outputs(subject: Subject, case: Case) -> Arrays:
    """The plain call's outputs, if the op takes `out`."""
    results = subject.run(case)
    names = [output.name for output in case.entry.outputs]
    if isinstance(results, Exception) or "out" not in case.entry.options:
        return {}
    return {name: results[name] for name in names}


def _targets(subject: Subject, case: Case) -> Iterator[_Target]:
    outputs = _outputs(subject, case)
    if outputs:
        yield _Target(flipped=case.weight % 2 == 1)
    updated = {path: x for path, x in case.arrays.items() if case.parameter(path).inout}
    for (written, array), (read, other) in product(
        (outputs | updated).items(), case.arrays.items()
    ):
        alike = (array.dtype, array.shape) == (other.dtype, other.shape) and array.size > 0
        if alike and read not in updated and (written in outputs or read in case.free):
            yield _Target(written, read)
            if array.size > 1 and case.weight % 3 == 0:
                yield _Target(written, read, flipped=True)


def _compare(subject: Subject, case: Case, target: _Target) -> Mismatch | None:
    outputs = _outputs(subject, case)
    view = np.flip if target.flipped else np.asarray
    is_inout = target.written in case.arrays
    if is_inout:
        case = case.with_arrays({target.read: view(case.arrays[target.written]).copy()})

    def written_into(case: Case) -> Outcome:
        case = case.copied()
        if is_inout:
            return subject.call(case.with_arrays({target.read: view(case.arrays[target.written])}))
        out = {name: np.full_like(array, _GARBAGE, order="C") for name, array in outputs.items()}
        if target.written:
            out[target.written] = view(case.arrays[target.read])
        elif target.flipped:
            out = {name: strided(array) for name, array in out.items()}
        given = tuple(out.values())
        results = subject.call(case, out=given if given[1:] else given[0])
        return results if isinstance(results, Exception) else results | out

    mismatch = Comparison(written_into, subject.run, "a plain call", subject.scales).mismatch(case)
    if mismatch is None:
        return None
    how = f"with {target.written} sharing memory with {target.read}" if target.read else "with out="
    steps = "\n".join(("print({op}(**copy.deepcopy(arguments)))", *_steps(target, outputs)))
    return replace(mismatch, message=f"{how}, {mismatch.message}", steps=steps, case=case)


def _steps(target: _Target, outputs: Arrays) -> Iterator[str]:
    def view(path: str) -> str:
        return f"np.flip({expression_for(path)})" if target.flipped else expression_for(path)

    def garbage(array: NDArray) -> str:
        if target.flipped and not target.written:
            return f"np.full({(*array.shape, 2)}, {_GARBAGE}, {array.dtype.name!r})[..., 0]"
        return f"np.full({array.shape}, {_GARBAGE}, {array.dtype.name!r})"

    if target.written and target.written not in outputs:
        yield f"{expression_for(target.read)} = {view(target.written)}"
        yield f"print({{op}}(**arguments), {expression_for(target.written)})"
        return
    out = [
        view(target.read) if name == target.written else garbage(x) for name, x in outputs.items()
    ]
    yield f"out = {', '.join(out)}"
    yield "print({op}(**arguments, out=out))"
