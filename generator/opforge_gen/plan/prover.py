"""Proves linear inequalities over the integers, by Fourier-Motzkin elimination."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

_MAX_ROWS = 120  # past these, the prover gives up and the check stays
_MAX_SPLITS = 4

_serials = itertools.count()


@dataclass(eq=False)
class Atom:
    """An unknown integer."""

    low: int
    high: int
    cases: tuple["Facts", ...] = ()  # one of these always holds
    serial: int = field(default_factory=lambda: next(_serials))


@dataclass(frozen=True)
class Linear:
    terms: tuple[tuple[Atom, int], ...] = ()
    constant: int = 0

    @classmethod
    def of(cls, atom: Atom) -> "Linear":
        return cls(((atom, 1),))

    def __add__(self, other: "Linear | int") -> "Linear":
        if isinstance(other, int):
            return Linear(self.terms, self.constant + other)
        terms = dict(self.terms)
        for atom, factor in other.terms:
            terms[atom] = terms.get(atom, 0) + factor
        kept = sorted((term for term in terms.items() if term[1]), key=lambda term: term[0].serial)
        return Linear(tuple(kept), self.constant + other.constant)

    def __mul__(self, scale: int) -> "Linear":
        terms = tuple((atom, factor * scale) for atom, factor in self.terms if scale)
        return Linear(terms, self.constant * scale)

    def __sub__(self, other: "Linear | int") -> "Linear":
        return self + other * -1

    @property
    def low(self) -> int:
        return self.constant + sum(n * (atom.low if n > 0 else atom.high) for atom, n in self.terms)

    @property
    def high(self) -> int:
        return self.constant + sum(n * (atom.high if n > 0 else atom.low) for atom, n in self.terms)


Facts = tuple[Linear, ...]  # each is at least 0


def equal(first: Linear, second: Linear) -> Facts:
    return first - second, second - first


def proves(facts: Facts, goal: Linear) -> bool:
    """Whether `goal >= 0` follows."""
    if goal.low >= 0 or goal in facts:
        return True
    atoms = {atom for atom, _ in goal.terms}
    is_constrained = any(atom.cases for atom in atoms) or any(
        atom in atoms for fact in facts for atom, _ in fact.terms
    )
    return goal.high >= 0 and is_constrained and _refutes((goal * -1 - 1,), facts, frozenset())


def contradicts(facts: Facts) -> bool:
    return _refutes(facts, (), frozenset())


def _refutes(claims: Facts, facts: Facts, split: frozenset[Atom]) -> bool:
    rows, atoms = _connected(claims, facts)
    for atom in atoms:
        rows += [Linear.of(atom) - atom.low, Linear.of(atom) * -1 + atom.high]
    if _is_infeasible(rows):
        return True
    undecided = [atom for atom in atoms if atom.cases and atom not in split]
    if not undecided or len(split) == _MAX_SPLITS:
        return False
    return all(
        _refutes(claims + case, facts, split | {undecided[0]}) for case in undecided[0].cases
    )


def _connected(claims: Facts, facts: Facts) -> tuple[list[Linear], list[Atom]]:
    """The claims with the facts that bear on them, and their atoms, nearest first."""
    rows, rest = list(claims), list(dict.fromkeys(reversed(facts)))
    atoms = dict.fromkeys(atom for row in rows for atom, _ in row.terms)
    while len(rows) < _MAX_ROWS // 4:
        near = [fact for fact in rest if any(atom in atoms for atom, _ in fact.terms)]
        if not near:
            break
        rest = [fact for fact in rest if fact not in near]
        rows += near[: _MAX_ROWS // 4]
        atoms |= dict.fromkeys(atom for row in rows for atom, _ in row.terms)
    return rows, list(atoms)


def _is_infeasible(rows: Iterable[Linear]) -> bool:
    while True:
        tightest: dict[tuple[tuple[Atom, int], ...], int] = {}
        for row in rows:
            if not row.terms:
                if row.constant < 0:
                    return True
                continue
            divisor = math.gcd(*(factor for _, factor in row.terms))
            terms = tuple((atom, factor // divisor) for atom, factor in row.terms)
            bound = row.constant // divisor  # rounding down is right for integers
            tightest[terms] = min(bound, tightest.get(terms, bound))
        if not tightest or len(tightest) > _MAX_ROWS:
            return False
        rows = _eliminate([Linear(terms, bound) for terms, bound in tightest.items()])


def _eliminate(rows: list[Linear]) -> list[Linear]:
    """Removes the atom whose removal makes the fewest new rows."""
    sides: dict[Atom, tuple[list[tuple[Linear, int]], list[tuple[Linear, int]]]] = {}
    for row in rows:
        for atom, factor in row.terms:
            sides.setdefault(atom, ([], []))[factor < 0].append((row, abs(factor)))
    chosen = min(sides, key=lambda atom: len(sides[atom][0]) * len(sides[atom][1]))
    kept = [row for row in rows if all(atom is not chosen for atom, _ in row.terms)]
    lower, upper = sides[chosen]
    return kept + [below * m + above * n for below, n in lower for above, m in upper]
