"""What a generated package tells the runtime about an op."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from .formulas import Tree


@dataclass(frozen=True)
class Formula:
    text: str
    tree: Tree


@dataclass(frozen=True)
class TypeVariable:
    name: str
    dtypes: tuple[str, ...]
    of: str | None = None
    follows: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Array:
    element: str  # a type variable or a dtype
    dims: tuple[str, ...] = ()  # names, and keys of `Entry.formulas`
    batched: bool = False

    def __str__(self) -> str:
        return f"{self.element}[{', '.join(('...',) * self.batched + self.dims)}]"


@dataclass(frozen=True)
class Record:
    kind: Literal["SelectedRows", "LoDTensor"]
    fields: Mapping[str, Array]
    extent: str  # the height; or the number of sequences

    def __str__(self) -> str:
        data = self.fields["value" if self.kind == "SelectedRows" else "values"]
        return f"{self.kind}[{data}, {self.extent}]"


@dataclass(frozen=True)
class Attribute:
    kind: Literal["int", "float", "bool", "enum"]
    choices: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"enum({', '.join(self.choices)})" if self.choices else self.kind


@dataclass(frozen=True)
class Parameter:
    """An argument or an output."""

    name: str
    type: Array | Record | Attribute
    inout: bool = False
    default: Any = inspect.Parameter.empty

    @property
    def height(self) -> str | None:
        """The size that a `SelectedRows` carries beside its arrays."""
        if isinstance(self.type, Record) and self.type.kind == "SelectedRows":
            return self.type.extent
        return None


@dataclass(frozen=True)
class Operand:
    """One array of a call."""

    name: str  # `x`, or `grad.rows`
    type: Array
    parameter: Parameter
    field: str | None
    is_output: bool

    @property
    def written(self) -> bool:
        return self.is_output or self.parameter.inout


@dataclass(frozen=True)
class Detail:
    """A value that a kernel leaves for a failure's message."""

    index: int
    kind: Literal["int64", "uint64", "float32", "float64", "bool", "enum"]
    format_spec: str = ""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Failure:
    exception: str  # a built-in one
    message: tuple[str | Detail, ...]


@dataclass(frozen=True)
class Kernel:
    """A compiled body."""

    first: int  # where its variants start in the op's extension
    slots: tuple[str, ...]  # the scalars that it receives, in order
    elementwise: bool = False
    in_place: bool = False
    splits_loops: bool = False
    bounded: bool = False
    zeroed: tuple[str, ...] = ()
    any_stride: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An op, or one of its overloads."""

    types: tuple[TypeVariable, ...] = ()
    args: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()
    result: type[Any] | None = None  # the named tuple of several outputs
    sizes: tuple[str, ...] = ()  # the names that the arguments' shapes bind
    formulas: Mapping[str, Tree] = field(default_factory=dict)  # dimensions, by their text
    lets: Mapping[str, Formula] = field(default_factory=dict)
    requires: tuple[Formula, ...] = ()
    dynamic: Mapping[str, Formula] = field(default_factory=dict)
    # Which of `axis`, `keepdims` and `out` a call may pass. With `keepdims`, several axes too.
    options: tuple[str, ...] = ()
    body: Kernel

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The arrays of a call, in the order that a kernel receives them."""
        found = []
        for index, parameter in enumerate(self.args + self.outputs):
            name, is_output = parameter.name, index >= len(self.args)
            if isinstance(parameter.type, Array):
                found.append(Operand(name, parameter.type, parameter, None, is_output))
            elif isinstance(parameter.type, Record):
                for part, array in parameter.type.fields.items():
                    found.append(Operand(f"{name}.{part}", array, parameter, part, is_output))
        return tuple(found)

    @cached_property
    def attributes(self) -> Mapping[str, Attribute]:
        return {arg.name: arg.type for arg in self.args if isinstance(arg.type, Attribute)}

    @cached_property
    def signature(self) -> inspect.Signature:
        defaults = {"axis": -1, "keepdims": False, "out": None}
        slot = inspect.Parameter
        return inspect.Signature(
            [slot(arg.name, slot.POSITIONAL_OR_KEYWORD, default=arg.default) for arg in self.args]
            + [slot(name, slot.KEYWORD_ONLY, default=defaults[name]) for name in self.options]
        )

    def measurement(self, dim: str) -> str:
        """The name under which the size found for an argument's dimension is kept."""
        return dim if dim in self.sizes else f"|{dim}|"

    def dtypes(self, element: str) -> tuple[str, ...]:
        """What an array declared with this element type may hold."""
        return next((each.dtypes for each in self.types if each.name == element), (element,))


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    digest: str  # in the file name of the op's extension
    file: str  # the table's own
    entries: tuple[Entry, ...]
