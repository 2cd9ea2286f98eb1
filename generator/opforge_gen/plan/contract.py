"""What the runtime has to know about a compiled body."""

from dataclasses import dataclass

from opforge_gen.diagnostics import Span


@dataclass(frozen=True)
class Detail:
    """A value from `Frame.details` within a message."""

    index: int
    kind: str  # "enum", or the dtype that the value was computed in
    format_spec: str = ""
    choices: tuple[str, ...] = ()  # the names of an enum's values


@dataclass(frozen=True)
class Failure:
    exception: str  # the name of a built-in exception
    message: tuple[str | Detail, ...]  # the runtime puts the op's name in front
    span: Span


@dataclass(frozen=True)
class Contract:
    failures: tuple[Failure, ...]  # a kernel returns a position here, plus one
    elementwise: bool  # no batched operand has core dimensions, and each needs a step of 1
    in_place: bool  # an output may be the very same memory as an input
    splits_loops: bool  # the kernel calls `Host.split`
    bounded: bool  # `Kernel.cost` is no guess: no loop's length depends on data
    zeroed: frozenset[str]  # the outputs that must arrive filled with zeros
    any_stride: frozenset[str]  # the operands whose last core stride need not be 1
