"""Times opforge beside its peers, and tabulates the ratios."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import torch

from benchmarks.agreement import require_agreement
from benchmarks.cases.case import AnyCase
from benchmarks.report import Ratio, Row, Seconds, Table, summarise, with_progress
from benchmarks.timing import Call, time_calls

_LEGEND = (
    "The ratio is the fastest peer's time over ours. Faults are minor page faults in a call, for "
    "opforge and the fastest peer. A disturbed side had to wait for a CPU, so its time may be too "
    "long."
)


@dataclass(frozen=True)
class Sides:
    ours: Call
    peers: Mapping[str, Call]
    copies: Mapping[str, Call] = field(default_factory=dict)  # for the copy limit


def compare(
    title: str,
    legend: str,
    cases: Sequence[AnyCase],
    sizes: Sequence[int],
    sides_of: Callable[[AnyCase, int], Sides],
) -> Iterator[Table]:
    """A table for each size, and one that sums them up."""
    if not cases:
        return
    overall: dict[str, float] = {}
    by_size: list[Row] = []
    for size in sizes:
        heading = f"{title}: {size:,} elements"
        ratios: dict[str, float] = {}
        rows: list[Row] = []
        for case in with_progress(cases, heading):
            label = f"{case.name} on {size:,}"
            with torch.inference_mode():
                ratio, row = _measure(label, sides_of(case, size))
            ratios[case.name] = overall[label] = ratio
            rows.append({"Case": case.name, "Ratio": ratio, **row})
        disturbed = sum(bool(row["Disturbed"]) for row in rows)
        summary = summarise(ratios) | {"Disturbed cases": disturbed}
        yield Table(heading, f"{legend} {_LEGEND}", rows, summary)
        by_size.append(
            {"Elements": size} | {key: summary[key] for key in summary if key != "Losses"}
        )
    yield Table(f"{title}: overall", legend, by_size, summarise(overall))


def _measure(label: str, sides: Sides) -> tuple[Ratio, Row]:
    require_agreement(label, sides.ours.results(), sides.peers)
    timings = time_calls({"opforge": sides.ours, **sides.peers, **sides.copies})
    ours = timings["opforge"]
    fastest = min(sides.peers, key=timings.__getitem__)
    best_forms: dict[str, Seconds] = {}
    for name, timing in timings.items():
        side = "Copy limit" if name in sides.copies else name.partition(" #")[0]
        best_forms[side] = min(timing.seconds, best_forms.get(side, timing.seconds))
    return Ratio(timings[fastest].seconds / ours.seconds), {
        "Fastest peer": fastest,
        **best_forms,
        "Our faults": round(ours.faults),
        "Peer's faults": round(timings[fastest].faults),
        "Disturbed": ", ".join(name for name, timing in timings.items() if timing.disturbed),
    }
