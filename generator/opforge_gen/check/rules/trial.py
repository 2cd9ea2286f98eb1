"""The quick trial of an entry's rules that a build makes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from itertools import cycle
from typing import Any

import numpy as np

from opforge import Op
from opforge_gen.check.cases import Case, Skip, describe
from opforge_gen.check.comparing import Mismatch
from opforge_gen.check.draw.drawer import Drawer
from opforge_gen.check.draw.recipes import Recipe
from opforge_gen.check.printing import literal
from opforge_gen.check.rules.declared import Rule, declared_rules
from opforge_gen.check.rules.sharding import NeverTaken, Sharding
from opforge_gen.check.shrinking import shrink
from opforge_gen.check.snippets import names_used
from opforge_gen.check.subject import Subject
from opforge_gen.diagnostics import Diagnostic
from opforge_gen.spec.model import AttributeType, Entry

# A length for every dimension, the ranks that share it, and the mood of the values.
_SETTINGS = (
    (7, 3, "ordinary"),
    (2, 4, "negative"),
    (4, 3, "wide"),
    (1, 3, "positive"),
    (19, 2, "ties"),
    (0, 2, "ordinary"),
)
_MOST_VARIANTS = 24  # after the first, each gets only the first setting
_RETRIES = 12  # for a rule that no case has put to the test
_LONGEST_ARGUMENT = 300  # characters


class Trial:
    """`report((position of the rule, its circumstances))` precedes all that might crash or hang."""

    def __init__(self, op: Op, entry: Entry, report: Callable[[Any], None]) -> None:
        self.entry, self.report = _self_contained(entry), report
        self.subject = Subject(op, self.entry, None)
        self.drawer = Drawer(self.entry, self._accepts)
        self.rng = np.random.default_rng(0)
        self.rules = declared_rules(entry)
        self.false: dict[Rule, Diagnostic] = {}
        self.untested = dict.fromkeys(self.rules, "")  # with why, unless the runtime never takes it

    def mistakes(self) -> list[Diagnostic]:
        first, *others = _widest_first(self.entry)
        for turn, setting in enumerate(_SETTINGS):
            self._try(first, turn, *setting)
        for turn, pinned in enumerate(_modes(self.entry)):
            self._try(first, turn, *_SETTINGS[0], pinned)
        for turn, dtypes in enumerate(others[:: len(others) // _MOST_VARIANTS + 1]):
            self._try(dtypes, turn, *_SETTINGS[0])
        for turn, dtypes in zip(range(_RETRIES), cycle([first, *others])):
            if self.untested:
                self._try(dtypes, turn, 4 + turn, 2, ("tame", "ordinary")[turn % 2])
        untested = (_untested(rule, reason) for rule, reason in self.untested.items() if reason)
        return [*self.false.values(), *untested]

    def _try(
        self,
        dtypes: Mapping[str, str],
        turn: int,
        length: int,
        ranks: int,
        mood: str,
        pinned: tuple[str, Any] | None = None,
    ) -> None:
        # Lengths differ, so that a body cannot take one dimension for another unnoticed.
        sizes = enumerate(self.entry.sizes, turn)
        lengths = {size: length and length + at % 2 for at, size in sizes}
        recipe = Recipe(lengths, (min(length, 5), 2), mood, broadcast=turn % 3 == 2)
        try:
            case = self._draw(recipe, dtypes, turn, pinned)
        except (Skip, ImportError) as problem:  # bfloat16 is an optional dependency
            self.untested = dict.fromkeys(self.untested, _reason(problem))
            return
        for rule in self.rules:
            if rule not in self.false:
                self._apply(Sharding(rule, ranks, turn), case)

    def _draw(
        self, recipe: Recipe, dtypes: Mapping[str, str], turn: int, pinned: tuple[str, Any] | None
    ) -> Case:
        """Tamer values take the place of those that the op refuses."""
        recipe = replace(recipe, options=("given", "absent", "random")[turn % 3])
        for mood in (recipe.mood, "tame"):
            for options in dict.fromkeys([recipe.options, "absent"]):
                try:
                    attempt = replace(recipe, mood=mood, options=options)
                    case = self.drawer.draw(attempt, dtypes, self.rng, pinned)
                except Skip as skip:
                    problem = skip
                    continue
                self.report((0, _call(case)))
                if not isinstance(outcome := self.subject.run(case), Exception):
                    return case
                problem = Skip("the op raised", describe(outcome))
        raise problem

    def _apply(self, sharding: Sharding, case: Case) -> None:
        rule = sharding.rule
        try:
            mismatch = self._mismatch(sharding, case)
        except Skip as skip:
            if rule in self.untested and not isinstance(skip, NeverTaken):
                self.untested[rule] = _reason(skip)
            return
        if mismatch:
            self.false[rule] = self._counterexample(sharding, case, mismatch)
        if mismatch or sharding.is_telling(self.subject, case):
            self.untested.pop(rule, None)
        elif rule in self.untested:
            self.untested[rule] = "no input gave two ranks a piece and the op a finite result"

    def _mismatch(self, sharding: Sharding, case: Case) -> Mismatch | None:
        self.report((self.rules.index(sharding.rule), f"{_call(case)} on {sharding.ranks} ranks"))
        return sharding.mismatch(self.subject, case)

    def _accepts(self, case: Case) -> bool:
        self.report((0, _call(case)))
        return self.subject.accepts(case)

    def _counterexample(self, sharding: Sharding, case: Case, mismatch: Mismatch) -> Diagnostic:
        def fails(candidate: Case) -> bool:
            nonlocal mismatch, sharding
            for fewer in dict.fromkeys([replace(sharding, ranks=2), sharding]):
                with suppress(Skip):
                    found = self._mismatch(fewer, candidate)
                    if found and found.category == mismatch.category:
                        mismatch, sharding = found, fewer
                        return True
            return False

        case, rule = shrink(case, fails, self.drawer), sharding.rule
        cause = mismatch.message.replace("\n", ", ")
        example = (self.entry.span, f"the counterexample is {_call(case, shown=True)}")
        return Diagnostic(rule.span, cause, rule.advice, (example,))


def stopped(rule: Rule, cause: str, circumstances: str) -> Diagnostic:
    where = f", in {circumstances}" if circumstances else ""
    return Diagnostic(
        rule.span,
        f"while `{rule.text}` was tried, the op {' '.join(cause.split())}{where}",
        "if that input is not valid, rule it out with `require` or `samples`; "
        "a body must also cope with an empty piece",
    )


def _untested(rule: Rule, reason: str) -> Diagnostic:
    return Diagnostic(
        rule.span,
        f"`{rule.text}` could not be tried: {reason}",
        "say under `samples` how to draw valid arguments, or remove the rule",
    )


def _reason(problem: Exception) -> str:
    return ": ".join(filter(None, map(str, problem.args)))


def _self_contained(entry: Entry) -> Entry:
    """A build runs no `reference`, and works without SciPy."""
    samples = [
        (name, code)
        for name, code in entry.samples
        if "scipy" not in names_used(code) or find_spec("scipy")
    ]
    return replace(entry, reference=None, samples=tuple(samples))


def _widest_first(entry: Entry) -> list[Mapping[str, str]]:
    """Doubles show the smallest faults. bfloat16 takes longer to import than a trial to run."""

    def merit(dtypes: Mapping[str, str]) -> tuple[int, int]:
        names = list(dtypes.values())
        return names.count("float64"), names.count("float32")

    built_in = [dtypes for dtypes in entry.variants if "bfloat16" not in dtypes.values()]
    return sorted(built_in or entry.variants, key=merit, reverse=True)


def _modes(entry: Entry) -> Iterator[tuple[str, Any]]:
    """Each value of each attribute that has few."""
    for attribute in entry.attributes:
        assert isinstance(attribute.type, AttributeType)
        values = (False, True) if attribute.type.kind == "bool" else attribute.type.choices
        yield from ((attribute.name, value) for value in values)


def _call(case: Case, shown: bool = False) -> str:
    """With the values of arrays if they are to be `shown`, or else their dtypes and shapes."""
    if not shown:
        arrays = (f"{path}: {x.dtype}{list(x.shape)}" for path, x in case.arrays.items())
        return f"{case.entry.name}({', '.join(arrays)})"
    texts = {name: literal(value) for name, value in case.arguments.items()}
    arguments = (
        f"{name}={text[:_LONGEST_ARGUMENT]}{'...' * bool(text[_LONGEST_ARGUMENT:])}"
        for name, text in texts.items()
    )
    return f"{case.entry.name}({', '.join(arguments)})"
