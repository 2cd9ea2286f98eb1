"""One computation, as opforge and each of its peers spell it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarks.inputs import Draw
from benchmarks.timing import Call

Form = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    """A peer has several forms where the fastest depends on the size. All are timed."""

    op: str
    inputs: Callable[[Draw], Sequence[object]]
    numpy: Form | list[Form]
    torch: Form | list[Form]  # also given to torch.compile
    numba: Form | list[Form]  # parameters past the inputs are outputs to fill
    keywords: Mapping[str, object] = field(default_factory=dict)  # for opforge alone
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.op} ({self.variant})" if self.variant else self.op

    def call(self, op: Form, size: int) -> Call:
        return Call(op, self.inputs(Draw(size)), self.keywords)
