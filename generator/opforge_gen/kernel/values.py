"""What a name can stand for while a body is lowered, besides a plain scalar."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from opforge_gen.kernel.tree import Element, Expr, Local, Variable
from opforge_gen.kernel.types import Scalar


@dataclass(frozen=True)
class Row:
    """A whole array, or a row of one."""

    element: Element


@dataclass(frozen=True)
class Maybe:
    """A scalar that is only there when `present`: an optional one, or a doubtful local."""

    value: Variable
    present: Variable
    check: Literal["given", "assigned"]


@dataclass(frozen=True)
class Choice:
    """An enum attribute."""

    position: Variable
    choices: tuple[str, ...]
    present: Variable | None


@dataclass(frozen=True)
class Total:
    """A scalar output that sums over the batch."""

    local: Local


@dataclass(frozen=True)
class Record:
    fields: Mapping[str, Row]


Value = Expr | Row | Maybe | Choice | Total | Record | Scalar | str | tuple["Value", ...] | None


def describe(value: Value) -> str:
    match value:
        case Row(element):
            return f"an array of {element.rank} dimension{'s' * (element.rank != 1)}"
        case Choice():
            return "an enum"
        case Record(fields):
            return f"a container with the fields {' and '.join(fields)}"
        case Scalar():
            return "a dtype"
        case str():
            return "a string"
        case tuple():
            return f"a tuple of {len(value)}"
        case None:
            return "None"
    return "a number"
