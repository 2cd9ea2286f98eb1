"""Decides whether two computations of a case differ by more than rounding explains."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from opforge.arrays import NDArray
from opforge.dtypes import name_of
from opforge_gen.check.cases import (
    Arrays,
    Case,
    Outcome,
    Run,
    Skip,
    describe,
    epsilon,
    is_inexact,
    widened,
)
from opforge_gen.check.python.interpreter import Interpreter
from opforge_gen.check.rounding import neighbours, noisy_runs, working_precision
from opforge_gen.spec.model import Tolerance

_PLAIN_ULPS = 16
_MARGIN = 4  # times the spread that was measured
_NEAR_ULPS = 16  # a jump this close to the case makes it a matter of rounding
_THRESHOLD_TRIALS = 12
_SMALLEST = {
    "float16": 2.0**-24,
    "bfloat16": 2.0**-126,
    "float32": 2.0**-126,
    "complex64": 2.0**-126,
}
_LARGEST = {"float16": 2.0**16, "bfloat16": 2.0**128, "float32": 2.0**128}


@dataclass(frozen=True)
class Mismatch:
    category: str  # a smaller case shows the same fault if this is the same
    message: str
    steps: str = "print({op}(**arguments))"  # Python that shows it, given `arguments`
    case: Case | None = None  # that shows it, if the check had to alter the one it was given


@dataclass(frozen=True)
class Comparison:
    actual: Run
    expected: Run
    source: str  # of the expected values, as in "the reference"
    scales: dict[str, float]  # the usual magnitude of each result; filled in from the first case
    tolerance: Tolerance | None = None
    precision: float = 0  # an epsilon, if coarser than the one that the op computes in
    other_precisions: Sequence[Run] = field(default=())  # of `expected`; agreeing with one will do
    interpreter: Interpreter | None = None  # whose own rounding errors are allowed for
    is_independent: bool = False  # `expected` may round far less than `actual` does

    def mismatch(self, case: Case) -> Mismatch | None:
        """Raises Skip if the case is too sensitive to tell."""
        want, got = self.expected(case), self.actual(case)
        if _form(got, want) != _form(want, want):
            return self._other_form(case, got, want)
        if isinstance(got, Exception) or isinstance(want, Exception):
            return None
        for path, array in want.items():
            if path not in self.scales and (scale := _usual_magnitude(array)):
                self.scales[path] = scale
        want = {path: array for path, array in want.items() if not same_bits(got[path], array)}
        gaps = {path: np.abs(_error(got[path], array)) for path, array in want.items()}
        plain = {path: self._plain(case, path, got[path], array) for path, array in want.items()}
        allowed = dict(plain)
        spreads = self._spreads(case, got, want, lambda: _excess(gaps, allowed))
        while excess := _excess(gaps, allowed):
            if (spread := next(spreads, None)) is None:
                return self._values(got, want, allowed, excess)
            allowed |= {path: np.fmax(allowed[path], plain[path] + spread[path]) for path in spread}
        for path, array in want.items():
            size = np.abs(widened(array)) + self.scales.get(path, 0)
            if np.mean((gaps[path] > plain[path]) & (gaps[path] > size / 4)) > 0.5:
                raise Skip("rounding decides the result")
        return None

    def _plain(self, case: Case, path: str, got: NDArray, want: NDArray) -> NDArray:
        """What is allowed without measuring anything."""
        size = np.nan_to_num(np.abs(widened(want)), posinf=0)
        allowed = np.zeros(want.shape)
        if is_inexact(got):
            precision = _PLAIN_ULPS * max(self.precision, working_precision(case))
            allowed += precision * (size + self.scales.get(path, 0)) + epsilon(got.dtype) * size
            allowed += _SMALLEST.get(name_of(got.dtype), 2.0**-1022)
        if self.tolerance:
            allowed += (self.tolerance.atol or 0) + (self.tolerance.rtol or 0) * size
        return allowed

    def _spreads(
        self, case: Case, got: Arrays, want: Arrays, excess: Callable[[], Arrays]
    ) -> Iterator[Arrays]:
        """Ever dearer measurements of the error that rounding causes."""
        least: Arrays = {}
        most: Arrays = {}
        for trial, (ulps, near) in enumerate(neighbours(case)):
            wanted, found = _attempt(self.expected, near, want), _attempt(self.actual, near, want)
            spread = {}
            for path in want if wanted and found else ():
                # Rounding errors change from one neighbour to the next. A fault stays put.
                error = _error(found[path], wanted[path])
                parts = np.stack([error.real, error.imag])
                least[path] = np.minimum(least.get(path, parts), parts)
                most[path] = np.maximum(most.get(path, parts), parts)
                spread[path] = _MARGIN * np.nan_to_num(most[path] - least[path], posinf=np.inf).max(
                    0
                )
                if not self.is_independent:  # or results that depend on stray memory would pass
                    spread[path] = np.fmin(spread[path], self._most_jitter(path, got[path]))
                if ulps <= _NEAR_ULPS:
                    moved = np.abs(_error(_like(got[path], wanted[path]), want[path]))
                    spread[path] = np.fmax(spread[path], 2 * moved)
            yield spread
            if trial == 3:
                yield from self._in_other_precisions(case, got, want)
        if not least:
            yield from self._in_other_precisions(case, got, want)
        if self.interpreter:
            yield from self._of_body(self.interpreter, case, want, excess)

    def _most_jitter(self, path: str, got: NDArray) -> Any:
        """A third of the digits have to hold."""
        if not is_inexact(got):
            return 0
        size = np.nan_to_num(np.abs(widened(got)), posinf=0) + self.scales.get(path, 0)
        return size * max(self.precision, epsilon(got.dtype)) ** (1 / 3)

    def _in_other_precisions(self, case: Case, got: Arrays, want: Arrays) -> Iterator[Arrays]:
        for run in self.other_precisions:
            other = _attempt(run, case, want)
            spread = {}
            for path in want if other else ():
                apart = np.abs(_error(got[path], other[path]))
                agrees = apart <= self._plain(case, path, got[path], other[path])
                spread[path] = np.where(agrees, np.abs(_error(got[path], want[path])), 0)
            yield spread

    def _of_body(
        self, interpreter: Interpreter, case: Case, want: Arrays, excess: Callable[[], Arrays]
    ) -> Iterator[Arrays]:
        """Runs only the batch elements in doubt, worst first, until one stays unexplained."""
        # To a reference, a detour through a lower precision is a fault.
        coarsest = working_precision(case) if self.is_independent else 1
        case, tried = case.broadcast(), set()
        while True:
            path, over = next(iter(excess().items()))
            worst = np.unravel_index(over.argmax(), over.shape)
            index = tuple(map(int, worst[: len(case.batch)])) if case.type_of(path).batched else ()
            if (path, index) in tried or path.endswith(".dense"):
                return
            tried.add((path, index))
            runs = noisy_runs(interpreter, case.element(index) if index else case, coarsest)
            first = next(runs, None)
            spread = np.zeros(want[path].shape)
            for noisy in runs if first and first[path].shape == spread[index].shape else ():
                assert first is not None
                moved: Any = np.inf
                if noisy and noisy[path].shape == first[path].shape:
                    moved = _MARGIN * np.abs(_error(noisy[path], first[path]))
                spread[index] = moved
                yield {path: spread}
                if not excess().get(path, np.zeros(spread.shape))[index].any():
                    break

    def _other_form(self, case: Case, got: Outcome, want: Outcome) -> Mismatch:
        for _, near in islice(neighbours(case), _THRESHOLD_TRIALS):
            try:
                wanted, found = self.expected(near), self.actual(near)
            except Skip:
                continue
            if _form(found, wanted) == _form(wanted, wanted):
                raise Skip("rounding decides the result")
        if isinstance(got, Exception) or isinstance(want, Exception):
            mine, theirs = (
                f"raises {describe(each)}" if isinstance(each, Exception) else "gives a result"
                for each in (got, want)
            )
            category = f"{type(got).__name__} against {type(want).__name__}"
            return Mismatch(category, f"the op {mine}\nbut {self.source} {theirs}")
        path = next(path for path in want if path not in got or got[path].shape != want[path].shape)
        mine = f"has the shape {got[path].shape}" if path in got else "is missing"
        return Mismatch("shape", f"{path} {mine}, but {self.source} gives {want[path].shape}")

    def _values(self, got: Arrays, want: Arrays, allowed: Arrays, excess: Arrays) -> Mismatch:
        path, over = next(iter(excess.items()))
        index = np.unravel_index(over.argmax(), over.shape)
        mine, theirs = got[path][index], want[path][index]
        message = f"{place(path, index)} is {mine!s}, but {self.source} gives {theirs!s}"
        if allowed[path][index]:
            message += f"; rounding explains {allowed[path][index]:.1g}"
        if over.size > 1:
            message += f" ({np.count_nonzero(over)} of {over.size} differ)"
        return Mismatch("values", message)


def place(path: str, index: Sequence[Any]) -> str:
    return f"{path}[{', '.join(map(str, index))}]" if index else path


def same_bits(first: NDArray, second: NDArray) -> bool:
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return False
    return first.tobytes() == second.tobytes()


def _form(outcome: Outcome, paths: Outcome) -> Any:
    """The type of the exception, or the shapes of the arrays that `paths` has too."""
    if isinstance(outcome, Exception):
        return type(outcome)
    wanted = outcome if isinstance(paths, Exception) else paths
    return {path: outcome[path].shape for path in wanted if path in outcome}


def _attempt(run: Run, case: Case, like: Arrays) -> Arrays:
    """The results if they have the shapes of `like`, or else none."""
    try:
        outcome = run(case)
    except Skip:
        return {}
    fits = not isinstance(outcome, Exception) and _form(outcome, like) == _form(like, like)
    return outcome if fits and not isinstance(outcome, Exception) else {}


def _like(got: NDArray, values: NDArray) -> NDArray:
    """Expected values in the kind of dtype that the op gives."""
    return widened(values) if is_inexact(got) else values.astype(got.dtype)


def _error(got: NDArray, want: NDArray) -> NDArray:
    """`got - want`: 0 where both are the same infinity or NaN, and infinite where one alone is."""
    if not is_inexact(got):
        want = want.astype(got.dtype)
        error = got.astype(float) - want.astype(float)
        return np.where(got == want, 0, np.where(error == 0, 1, error))
    mine, theirs = widened(got), widened(want)
    error = np.asarray(mine - theirs)
    if np.isfinite(error).all():
        return error
    if np.iscomplexobj(error):
        same = ~np.isfinite(mine) & ~np.isfinite(theirs)
    else:
        same = (mine == widened(want.astype(got.dtype))) | (np.isnan(mine) & np.isnan(theirs))
        largest = _LARGEST.get(name_of(got.dtype), np.inf)
        error = np.where(np.isinf(mine), mine.clip(-largest, largest) - theirs, error)
    return np.where(same, 0, np.where(np.isfinite(error), error, np.inf))


def _excess(gaps: Mapping[str, NDArray], allowed: Mapping[str, NDArray]) -> Arrays:
    """The gaps that are too wide, with 0 for the others, for the arrays that have any."""
    over = {path: np.where(gap > allowed[path], gap, 0) for path, gap in gaps.items()}
    return {path: array for path, array in over.items() if array.any()}


def _usual_magnitude(array: NDArray) -> float:
    sizes = np.abs(widened(array))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.quantile(sizes, 0.9, method="lower")) if sizes.size else 0
