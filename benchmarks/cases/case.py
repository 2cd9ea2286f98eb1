"""One computation, as opforge and each of its peers spell it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from benchmarks.inputs import Draw
from benchmarks.timing import Call

Form = Callable[..., Any]


@dataclass(frozen=True)
class Subject:
    """What a row of a table is about."""

    op: str
    variant: str = field(default="", kw_only=True)

    @property
    def name(self) -> str:
        return f"{self.op} ({self.variant})" if self.variant else self.op


AnyCase = TypeVar("AnyCase", bound=Subject)


@dataclass(frozen=True)
class Case(Subject):
    """A peer has several forms where the fastest depends on the size. All are timed."""

    inputs: Callable[[Draw], Sequence[object]]
    numpy: Form | list[Form] = field(default_factory=list)
    torch: Form | list[Form] = field(default_factory=list)  # also given to torch.compile
    numba: Form | list[Form] = field(default_factory=list)  # further parameters are outputs to fill
    keywords: Mapping[str, object] = field(default_factory=dict)  # for opforge alone

    def call(self, op: Form, size: int) -> Call:
        return Call(op, self.inputs(Draw(size)), self.keywords)
