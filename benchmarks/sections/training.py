"""Embeddings, their gradients and the optimizers, beside torch's fastest form of each."""

from collections.abc import Iterator

import torch

from benchmarks.cases import find_op, selected
from benchmarks.cases.training import CASES, Batch, TrainingCase
from benchmarks.comparison import Sides, compare
from benchmarks.report import Table
from benchmarks.settings import SIZES, Settings

LEGEND = (
    "float32, with as many ids as the table has rows. Both sides merge the repeated rows of a "
    "sparse gradient that they make, and neither is given one that is merged."
)


def run(settings: Settings) -> Iterator[Table]:
    if "torch" in settings.peers:
        # Off already, but torch warns until it is told so.
        torch.sparse.check_sparse_tensor_invariants.disable()  # type: ignore[no-untyped-call]
        cases = selected(CASES, settings)
        yield from compare("Training", LEGEND, cases, settings.sizes or SIZES, _sides)


def _sides(case: TrainingCase, size: int) -> Sides:
    ours, *forms = case.calls(find_op(case.op), Batch(size))
    return Sides(ours, {f"torch #{number}": form for number, form in enumerate(forms, 1)})
