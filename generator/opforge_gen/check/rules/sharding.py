"""Runs a case rank by rank, under the signature that the runtime derives from a rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from opforge import SelectedRows
from opforge.arrays import NDArray
from opforge.pieces import Share, run_piece, take_piece
from opforge.sbp import Partial, Sbp, Split, stretch
from opforge.signatures import Signature, shape_of, signatures_for
from opforge_gen.check.cases import (
    Arrays,
    Case,
    Outcome,
    Skip,
    arrays_in,
    epsilon,
    is_inexact,
    widened,
)
from opforge_gen.check.comparing import Comparison, Mismatch
from opforge_gen.check.printing import literal
from opforge_gen.check.rules.declared import Rule
from opforge_gen.check.rules.partials import terms_of
from opforge_gen.check.subject import Subject

_SPREADS = (1, 1000, 1, 0)  # a body may be linear only near zero
# A long sum of like terms rounds the same way each time. Half types add up in float32.
_DRIFT = 64
_COMBINE: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum, "min": np.minimum}
_STEPS = """\
from opforge.pieces import Share, run_piece
from opforge.signatures import signatures_for
signature = signatures_for({op}, **arguments)[%d]
print(signature, {op}(**copy.deepcopy(arguments)), sep="\\n")
for rank, terms in enumerate([%s]):
    own = copy.deepcopy(arguments) | terms
    print(f"rank {rank}:", run_piece({op}, Share(signature, rank, %d), **own))"""


class NeverTaken(Skip):
    """The runtime does not use the rule for such a call, so it cannot be wrong there."""


@dataclass(frozen=True)
class Sharding:
    rule: Rule
    ranks: int
    turn: int  # chooses the axis of a batch, and the terms of a partial sum

    def mismatch(self, subject: Subject, case: Case) -> Mismatch | None:
        """Raises Skip if the case says nothing about the rule."""
        if isinstance(whole := subject.run(case), Exception):
            raise Skip("the op raised", str(whole))
        position, signature = self._signature(subject, case)
        scales: dict[str, float] = {}
        halves = [epsilon(x.dtype) for x in (*whole.values(), *case.arrays.values()) if _is_half(x)]
        is_rounded = any(isinstance(sbp, Partial) for sbp in signature.outputs.values())
        found = Comparison(
            lambda each: self._in_pieces(
                subject, self._cases(each, each is not case), signature, scales
            ),
            lambda each: _in_one(subject, each),
            "the unsharded op",
            scales,
            case.entry.tolerance,
            precision=max(halves, default=0) / 4 * is_rounded,
            is_independent=True,
        ).mismatch(case)
        if found is None:
            return None
        how = self._description(case, signature)
        terms = (
            ", ".join(f"{name}={literal(each.arguments[name])}" for name in self.rule.summed)
            for each in self._cases(case)
        )
        return Mismatch(
            found.category,
            f"`{self.rule.text}` is false: with {how}, {found.message}",
            _STEPS % (position, ", ".join(f"dict({each})" for each in terms), self.ranks),
        )

    def is_telling(self, subject: Subject, case: Case) -> bool:
        """Whether agreement on this case is evidence for the rule."""
        results = subject.run(case)
        assert not isinstance(results, Exception)
        if results and not any(np.isfinite(widened(x)).any() for x in results.values()):
            return False
        if self.rule.summed:
            return any(case.arrays[path].size for path in self._summed_paths(case))
        return self._cut(case, self._signature(subject, case)[1])[1] > 1

    def _signature(self, subject: Subject, case: Case) -> tuple[int, Signature]:
        rule = self.rule
        wanted = (True, rule.summed) if rule.summed else (False, (rule.dimension,))
        found = [
            (position, each)
            for position, each in enumerate(signatures_for(subject.op, **case.arguments))
            if (each.rule == "linear", each.subject) == wanted
        ]
        if found:
            return found[self.turn % len(found)]
        if self._summed_paths(case):
            raise NeverTaken("partial sums of this dtype are added up before the call")
        raise Skip("no argument that the rule is about was given")

    def _summed_paths(self, case: Case) -> list[str]:
        return [
            path
            for path in case.arrays
            if case.parameter(path).name in self.rule.summed and not _is_structure(path)
        ]

    def _cases(self, case: Case, nudged: bool = False) -> Iterator[Case]:
        """Each rank's arguments, not yet cut."""
        rng, spread = np.random.default_rng(self.turn), _SPREADS[self.turn % len(_SPREADS)]
        terms = {
            path: terms_of(case.arrays[path], self.ranks, spread, rng, nudged)
            for path in self._summed_paths(case)
        }
        for rank in range(self.ranks):
            yield case.with_arrays({path: terms[path][rank] for path in terms}).copied()

    def _in_pieces(
        self,
        subject: Subject,
        cases: Iterator[Case],
        signature: Signature,
        scales: dict[str, float],
    ) -> Outcome:
        """Notes in `scales` how large the partial sums are, since their rounding errors remain."""
        spread = {**signature.inputs, **signature.outputs}
        by_rank = []
        try:
            for rank, own in enumerate(cases):
                share = Share(signature, rank, self.ranks)
                results = subject.by_output(run_piece(subject.op, share, **own.arguments))
                by_rank.append(_matrices(results | _updated(own, share)))
            whole = {}
            for path in by_rank[0]:
                sbp, pieces = spread[own.parameter(path).name], [each[path] for each in by_rank]
                whole[path] = _joined(path, pieces, sbp)
                if sbp == Partial("sum") and is_inexact(whole[path]) and whole[path].size:
                    sizes = np.abs(widened(np.stack(pieces)))
                    if np.isinf(sizes).any():
                        raise Skip("a partial sum is infinite")
                    drift = 1 if _is_half(whole[path]) else _DRIFT
                    scales.setdefault(path, drift * float(np.nan_to_num(sizes).max()))
        except Skip:
            raise
        except Exception as error:
            return error
        return whole

    def _cut(self, case: Case, signature: Signature) -> tuple[str, int]:
        """An axis that is cut, in words, and its length."""
        name, axis = next(
            (name, sbp.axis) for name, sbp in signature.inputs.items() if isinstance(sbp, Split)
        )
        argument, _, index = name.partition("[")
        value = case.arguments[argument]
        return f"axis {axis} of {name}", shape_of(value[int(index[:-1])] if index else value)[axis]

    def _description(self, case: Case, signature: Signature) -> str:
        if not self.rule.summed:
            axis, length = self._cut(case, signature)
            lengths = (len(stretch(range(length), rank, self.ranks)) for rank in range(self.ranks))
            return f"{axis} cut into {' + '.join(map(str, lengths))}"
        cases = list(self._cases(case))
        return " and ".join(
            f"{path} = {' + '.join(_brief(each.arrays[path]) for each in cases)}"
            for path in self._summed_paths(case)
        )


def _in_one(subject: Subject, case: Case) -> Outcome:
    case = case.copied()
    try:
        return _matrices(subject.by_output(subject.op(**case.arguments)) | _updated(case, None))
    except Exception as error:
        return error


def _updated(case: Case, share: Share | None) -> dict[str, Any]:
    """The `inout` arguments, or a rank's pieces of them."""
    found = {}
    for name in (arg.name for arg in case.entry.args if arg.inout):
        value = found[name] = case.arguments[name]
        if share and isinstance(sbp := share.signature.inputs.get(name), Split):
            held = stretch(range(shape_of(value)[sbp.axis]), share.position, share.ranks)
            found[name] = take_piece(value, sbp.axis, held)
    return found


def _matrices(results: dict[str, Any]) -> Arrays:
    """A `SelectedRows` is sharded as the matrix that it stands for."""

    def dense(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(dense, value))
        return value.to_dense() if isinstance(value, SelectedRows) else value

    return arrays_in({name: dense(value) for name, value in results.items()})


def _joined(path: str, pieces: list[NDArray], sbp: Sbp) -> NDArray:
    if _is_structure(path) or not isinstance(sbp, Split | Partial):
        if not all(np.array_equal(pieces[0], piece, equal_nan=True) for piece in pieces):
            raise ValueError(f"the ranks disagree on {path}")
        return pieces[0]
    if isinstance(sbp, Split):
        return np.concatenate(pieces, sbp.axis)
    terms = [widened(piece) if _is_half(piece) else piece for piece in pieces]
    return np.asarray(reduce(_COMBINE[sbp.op], terms)).astype(pieces[0].dtype)


def _is_structure(path: str) -> bool:
    return path.endswith((".rows", ".offsets"))


def _is_half(array: NDArray) -> bool:
    return is_inexact(array) and array.itemsize == 2


def _brief(array: NDArray) -> str:
    shown = widened(array) if is_inexact(array) else array
    text = np.array2string(shown, threshold=8, separator=", ", formatter={"all": "{:g}".format})
    return " ".join(text.split())
