"""Draws the cases of one entry, and puts each through every kind of check."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from opforge.dtypes import dtype_named
from opforge_gen.check.cases import Case, Skip, array_types, describe
from opforge_gen.check.comparing import Mismatch
from opforge_gen.check.draw.drawer import Drawer
from opforge_gen.check.draw.recipes import Recipe, recipes
from opforge_gen.check.draw.values import BODY_ONLY
from opforge_gen.check.findings import Failure, Findings
from opforge_gen.check.kinds import KINDS, Kind, gradient
from opforge_gen.check.oracle import MissingModule
from opforge_gen.check.printing import script
from opforge_gen.check.shrinking import shrink
from opforge_gen.check.subject import Subject
from opforge_gen.project import Project

_LONGEST_CALL = 1.0  # seconds, if time grew with the square of the length


class Runner:
    """`announce(case)` precedes everything that might crash or hang."""

    def __init__(
        self,
        subject: Subject,
        project: Project,
        findings: Findings,
        announce: Callable[[Case], None],
    ) -> None:
        self.subject, self.project, self.findings = subject, project, findings
        self.announce = announce
        self.drawer = Drawer(subject.entry, self._accepts)
        self.excused = False  # whether the reference needs a module that is missing

    def run(self, seed: int) -> None:
        entry, findings = self.subject.entry, self.findings
        if entry.reference is None:
            findings.skip("reference", "the definition has none")
        for name in gradient.left_out(entry):
            findings.skip("gradient", "`backward` leaves out an argument", name)
        idle = []
        for turn, dtypes in enumerate(entry.variants):
            if missing := _missing_dtype(self.subject, dtypes):
                findings.skip("dtypes", missing)
                continue
            rng = np.random.default_rng([seed, zlib.crc32(findings.label.encode()), turn])
            before = findings.cases
            self._run_variant(dtypes, turn + seed, rng)
            findings.variants += findings.cases > before
            idle += [dtypes] * (findings.cases == before)
        if not findings.failures:
            self._demand_cases(idle)

    def _run_variant(self, dtypes: Mapping[str, str], turn: int, rng: np.random.Generator) -> None:
        subject = self.subject
        subject.scales.clear()
        pace: dict[tuple[str, ...], tuple[int, float]] = {}
        for recipe in recipes(subject.entry, turn):
            if recipe.mood in BODY_ONLY and subject.interpreter is None:
                continue
            length, seconds = pace.get(tuple(recipe.lengths), (0, 0))
            if length >= 500 and seconds * (recipe.longest / length) ** 2 > _LONGEST_CALL:
                self.findings.skip("drawing", "a longer input would take too long")
                continue
            subject.durations.clear()
            if not self._try(recipe, dtypes, rng):
                self._try(replace(recipe, mood="tame"), dtypes, rng)
            pace[tuple(recipe.lengths)] = recipe.longest, min(subject.durations, default=0)

    def _try(self, recipe: Recipe, dtypes: Mapping[str, str], rng: np.random.Generator) -> bool:
        """False if the op raised or gave NaN, so that tamer values are worth a try."""
        try:
            case = self.drawer.draw(recipe, dtypes, rng)
        except Skip as skip:
            self.findings.skip("drawing", skip.reason, skip.example)
            return True
        for kind in KINDS:
            if kind.name not in self.findings.failures:
                self._apply(kind, case)
        if case.mood in BODY_ONLY:
            return True
        results = self.subject.run(case)
        if isinstance(results, Exception):
            self.findings.skip("calling", "the op raised", describe(results))
            return False
        self.findings.cases += 1
        return not any((array != array).any() for array in results.values())

    def _apply(self, kind: Kind, case: Case) -> None:
        self.announce(case)
        try:
            if not kind.fits(self.subject, case):
                return
            mismatch = kind.check(self.subject, case)
        except Skip as skip:
            self.excused |= isinstance(skip, MissingModule)
            self.findings.skip(kind.name, skip.reason, skip.example)
            return
        if mismatch is None:
            self.findings.passes[kind.name] += case.weight > 0 or not case.arrays
        else:
            self.findings.failures[kind.name] = self._shrunk(kind, case, mismatch)

    def _shrunk(self, kind: Kind, case: Case, mismatch: Mismatch) -> Failure:
        def fails(candidate: Case) -> bool:
            nonlocal mismatch
            self.announce(candidate)
            try:
                found = kind.fits(self.subject, candidate) and kind.check(self.subject, candidate)
            except Skip:
                return False
            if not found or found.category != mismatch.category:
                return False
            mismatch = found
            return True

        case = shrink(case, fails, self.drawer)
        return failure_of(kind.name, mismatch, case, self.project)

    def _accepts(self, case: Case) -> bool:
        self.announce(case)
        return self.subject.accepts(case)

    def _demand_cases(self, idle: list[Mapping[str, str]]) -> None:
        """A claim that was never tested has not passed."""
        entry, findings = self.subject.entry, self.findings
        if idle or not findings.cases:
            why = findings.why_skipped("drawing", "calling", "dtypes")
            dtypes = _dtypes_text(idle[0]) if findings.cases else ""
            findings.failures["cases"] = Failure("cases", f"no case ran: {why}", dtypes)
            return
        claims = {"reference": entry.reference and not self.excused, "gradient": entry.backward}
        for kind, is_claimed in claims.items():
            if is_claimed and not findings.passes[kind]:
                findings.failures[kind] = Failure(
                    kind, f"no case ran: {findings.why_skipped(kind)}"
                )


def failure_of(kind: str, mismatch: Mismatch, case: Case, project: Project) -> Failure:
    shown = script(project, mismatch.case or case, mismatch.steps)
    return Failure(kind, mismatch.message, _dtypes_text(case.dtypes), shown)


def _dtypes_text(dtypes: Mapping[str, str]) -> str:
    return ", ".join(f"{variable}={dtype}" for variable, dtype in dtypes.items())


def _missing_dtype(subject: Subject, dtypes: Mapping[str, str]) -> str:
    entry = subject.entry
    try:
        for parameter in entry.args + entry.outputs:
            for type_ in array_types(parameter).values():
                dtype_named(dtypes.get(type_.element, type_.element))
    except ImportError as error:
        return str(error)
    return ""
