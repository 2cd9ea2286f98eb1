"""Picks the signatures that leave the fewest bytes to move."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..refusal import Refusal
from ..sbp import Partial, Split
from ..signatures import Signature
from .itineraries import Step, bytes_moved, gathered_bytes, itinerary
from .layout import Layout, Spread, mixes_reductions, shown

GATHER_LIMIT = 64 << 20  # bytes that a gather may leave on a rank unasked


class Choice(NamedTuple):
    signatures: tuple[Signature, ...]  # one for each mesh axis
    steps: dict[str, tuple[Step, ...]]  # by input

    def spread_of(self, output: str) -> Spread:
        return tuple(signature.outputs[output] for signature in self.signatures)


def choose(
    signatures: Sequence[Signature], inputs: Mapping[str, Layout], fixed: Collection[str] = ()
) -> Choice:
    """Ties go to the fewest steps, then to the first listed. `fixed` inputs stay as they are."""
    choices = [each for each in _choices(signatures, inputs) if not any(map(each.steps.get, fixed))]
    if not choices:
        held = " and ".join(f"{name} as {shown(inputs[name].spread)}" for name in fixed)
        reason = f"no signature updates {held}, and what is updated in place is never resharded"
        raise Refusal(ValueError, f"{reason}; see .parallel, and convert with .to()")

    def cost(choice: Choice) -> tuple[bool, int, int]:
        pairs = [(inputs[name], steps) for name, steps in choice.steps.items()]
        return (
            any(gathered_bytes(*pair) > GATHER_LIMIT for pair in pairs),
            sum(bytes_moved(*pair) for pair in pairs),
            sum(map(len, choice.steps.values())),
        )

    best = min(choices, key=cost)
    for name, steps in best.steps.items():
        check_gather(name, inputs[name], steps)
    return best


def check_gather(name: str, layout: Layout, steps: tuple[Step, ...]) -> None:
    if (size := gathered_bytes(layout, steps)) > GATHER_LIMIT:
        raise Refusal(
            ValueError,
            f"{name} is {shown(layout.spread)}, and gathering it would put {size / 2**20:.1f} MiB "
            f"on each rank, above the limit of {GATHER_LIMIT >> 20} MiB; if that is meant, "
            f"convert it first with .to({shown(steps[-1].after)})",
        )


def _choices(signatures: Sequence[Signature], inputs: Mapping[str, Layout]) -> Iterator[Choice]:
    mesh = next(iter(inputs.values())).mesh
    by_axis = [
        [each for each in signatures if each.rule != "linear" or _passes_sums(each, inputs, axis)]
        for axis in range(mesh.ndim)
    ]
    for chosen in itertools.product(*by_axis):
        results = (tuple(each.outputs[name] for each in chosen) for name in chosen[0].outputs)
        if not any(map(mixes_reductions, results)):
            steps = {
                name: itinerary(layout, tuple(each.inputs[name] for each in chosen))
                for name, layout in inputs.items()
            }
            yield Choice(chosen, steps)


def _passes_sums(signature: Signature, inputs: Mapping[str, Layout], axis: int) -> bool:
    """Filling moves nothing, but it is a last resort: only a constant joins a partial sum."""
    summed = [
        inputs[name].spread[axis] for name, sbp in signature.inputs.items() if sbp == Partial()
    ]
    return Partial() in summed and not any(isinstance(sbp, Split) for sbp in summed)
