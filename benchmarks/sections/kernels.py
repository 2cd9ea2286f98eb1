"""Library ops and users' kernels, beside the fastest peer of each case."""

from collections.abc import Iterator

import torch

from benchmarks.agreement import require_agreement
from benchmarks.cases import find_op, library_ops_without_a_case, selected_cases
from benchmarks.cases.case import Case
from benchmarks.copy_limit import copy_calls
from benchmarks.peers import peer_calls
from benchmarks.report import Ratio, Row, Seconds, Table, summarise, with_progress
from benchmarks.settings import Settings
from benchmarks.timing import time_calls

LEGEND = (
    "float32. The ratio is the fastest peer's time over ours. The copy limit is the time to move "
    "as many bytes between existing arrays. Faults are minor page faults in a call, for opforge "
    "and the fastest peer. A disturbed side had to wait for a CPU, so its time may be too long."
)


def run(settings: Settings) -> Iterator[Table]:
    cases = selected_cases(settings)
    overall: dict[str, float] = {}
    by_size: list[Row] = []
    for size in settings.sizes:
        title = f"Kernels on {size:,} elements"
        measured = {
            case.name: _measure(case, size, settings) for case in with_progress(cases, title)
        }
        ratios = {name: ratio for name, (ratio, _) in measured.items()}
        rows = [row for _, row in measured.values()]
        summary = summarise(ratios) | {
            "Disturbed cases": sum(bool(row["Disturbed"]) for row in rows)
        }
        yield Table(title, LEGEND, rows, summary)
        overall |= {f"{name} on {size:,}": ratio for name, ratio in ratios.items()}
        by_size.append(
            {"Elements": size} | {key: summary[key] for key in summary if key != "Losses"}
        )
    missing = {"Library ops without a case": ", ".join(library_ops_without_a_case()) or "none"}
    legend = f"Against the fastest of: {', '.join(settings.peers)}."
    yield Table("Kernels overall", legend, by_size, summarise(overall) | missing)


@torch.inference_mode()
def _measure(case: Case, size: int, settings: Settings) -> tuple[Ratio, Row]:
    call = case.call(find_op(case.op), size)
    results = call.results()
    peers = dict(peer_calls(case, settings.peers, call.arguments, results))
    require_agreement(f"{case.name} on {size:,} elements", results, peers)
    copies = copy_calls([*call.arguments, *results])

    timings = time_calls({"opforge": call, **peers, **copies})
    ours = timings["opforge"]
    fastest = min(peers, key=timings.__getitem__)
    ratio = Ratio(timings[fastest].seconds / ours.seconds)
    best_forms: dict[str, Seconds] = {}
    for name in peers:
        peer, seconds = name.partition(" #")[0], timings[name].seconds
        best_forms[peer] = min(seconds, best_forms.get(peer, seconds))
    return ratio, {
        "Case": case.name,
        "Ratio": ratio,
        "Fastest peer": fastest,
        "Copy limit": min(timings[name].seconds for name in copies),
        "opforge": ours.seconds,
        **best_forms,
        "Our faults": round(ours.faults),
        "Peer's faults": round(timings[fastest].faults),
        "Disturbed": ", ".join(name for name, timing in timings.items() if timing.disturbed),
    }
