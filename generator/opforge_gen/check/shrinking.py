"""Looks for a smaller and plainer case with the same fault."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from opforge.arrays import NDArray
from opforge_gen.check.cases import Case, Skip, is_inexact, widened
from opforge_gen.check.draw.drawer import Drawer
from opforge_gen.check.draw.scalars import Values
from opforge_gen.check.printing import PERIOD

_EFFORT = 600  # attempts on small cases; one on a large case counts for several
_ELEMENTS_PER_ATTEMPT = 1000
_REDRAWS = 2
_MOST_EDITED = 40  # elements of an array, to try them one by one


def shrink(case: Case, fails: Callable[[Case], bool], drawer: Drawer) -> Case:
    """The last case for which `fails` held is the one returned."""
    rng = np.random.default_rng(0)
    effort = _EFFORT
    for candidates in (lambda case: _smaller(case, drawer, rng), _plainer):
        effort = max(effort, _EFFORT // 4)
        improved = True
        while improved:
            improved = False
            for candidate in candidates(case):
                effort -= 1 + candidate.weight // _ELEMENTS_PER_ATTEMPT
                if effort < 0:
                    break
                if improved := fails(candidate):
                    case = candidate
                    break
    return case


def _below(size: int) -> list[int]:
    halves = [size - (size >> shift) for shift in range(1, size.bit_length())]
    return [each for each in dict.fromkeys([1, 2, 3, *halves]) if each < size]


def _smaller(case: Case, drawer: Drawer, rng: np.random.Generator) -> Iterator[Case]:
    entry = case.entry
    absent = {name for name, value in case.arguments.items() if value is None}
    scalars = {**case.sizes, **{arg.name: case.arguments[arg.name] for arg in entry.attributes}}
    if case.batch:
        whole = case.broadcast()
        for flat in dict.fromkeys(
            [*range(min(case.count, 6)), case.count - 1] if case.count else []
        ):
            yield whole.element(tuple(map(int, np.unravel_index(flat, case.batch)))).copied()
    lengths = [*_below(case.count), *[case.count] * (len(case.batch) > 1)] if case.batch else []
    proposals: list[tuple[Values, tuple[int, ...]]] = [(scalars, (length,)) for length in lengths]
    variables = [*entry.sizes, *drawer.solver.lists]
    for name in variables:
        for size in _below(scalars[name]):
            values = drawer.solver.repaired(scalars | {name: size}, absent, name, rng)
            if values and sum(values[n] - scalars[n] for n in variables) < 0:
                proposals.append((values, case.batch))
    for values, batch in proposals:
        for attempt in range(2 + _REDRAWS):
            with suppress(Skip):
                drawn = drawer.fill(values, absent, batch, case.dtypes, case.mood, rng)
                yield _cropped(case, drawn, from_end=attempt == 1) if attempt < 2 else drawn


def _cropped(old: Case, new: Case, from_end: bool) -> Case:
    """`new` with as many of the old values as fit."""
    before = old.broadcast().arrays

    def crop(path: str, array: NDArray) -> NDArray:
        if path not in old.free & new.free:
            return array
        source = before[path]
        if old.type_of(path).batched and len(old.batch) != len(new.batch):
            source = source.reshape(old.count, *source.shape[len(old.batch) :])
        if source.ndim != array.ndim or np.less(source.shape, array.shape).any():
            return array
        pairs = zip(source.shape, array.shape, strict=True)
        kept = tuple(slice(had - size, None) if from_end else slice(size) for had, size in pairs)
        return np.array(source[kept])

    return new.mapped(crop)


def _plainer(case: Case) -> Iterator[Case]:
    """Each candidate is strictly plainer, so that the search ends."""
    for path, array in case.arrays.items():
        for plainer in _plainer_arrays(array, path in case.free):
            plainer = np.asarray(plainer).astype(array.dtype)
            if _intricacy(plainer) < _intricacy(array):
                yield case.with_arrays({path: plainer})


def _plainer_arrays(array: NDArray, is_free: bool) -> Iterator[NDArray]:
    if not is_free:
        return
    yield np.ones_like(array)
    yield np.resize(array.ravel()[:PERIOD], array.shape)
    if is_inexact(array):
        yield from (np.round(widened(array), digits) for digits in (0, 1, 2))
    for index in np.ndindex(array.shape) if array.size <= _MOST_EDITED else ():
        edited = array.copy()
        edited[index] = 1
        yield edited


def _intricacy(array: NDArray) -> tuple[int, int]:
    values = np.unique(widened(array))
    return sum(len(f"{value:.6g}") for value in values[values != 1]), int(
        np.count_nonzero(array != 1)
    )
