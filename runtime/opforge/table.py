"""What a generated package tells the runtime about an op."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from .containers import LoDTensor, SelectedRows
from .formulas import Tree
from .meta import LoDTensorMeta, SelectedRowsMeta

BATCH = "..."
RECORDS = {
    "SelectedRows": (SelectedRows, SelectedRowsMeta),
    "LoDTensor": (LoDTensor, LoDTensorMeta),
}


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

    @property
    def data_field(self) -> str:
        return "value" if self.kind == "SelectedRows" else "values"

    def __str__(self) -> str:
        return f"{self.kind}[{self.fields[self.data_field]}, {self.extent}]"


@dataclass(frozen=True)
class List:
    items: tuple[Array | Record, ...]  # what an item may be
    varying: tuple[str, ...] = ()  # the dimensions that may differ from item to item

    def choose(self, item: object) -> int:
        """Which of `items` a value is, or comes closest to being."""
        ranks = [
            2 * isinstance(item, RECORDS[each.kind]) if isinstance(each, Record) else 1
            for each in self.items
        ]
        return ranks.index(max(ranks))

    def type_of(self, index: int, item: object) -> Array | Record:
        """The type of one item, with dimensions of its own for those that vary."""

        def own(array: Array) -> Array:
            dims = (f"{dim}[{index}]" if dim in self.varying else dim for dim in array.dims)
            return replace(array, dims=tuple(dims))

        chosen = self.items[self.choose(item)]
        if isinstance(chosen, Array):
            return own(chosen)
        return replace(chosen, fields={name: own(array) for name, array in chosen.fields.items()})

    def __str__(self) -> str:
        return f"list[{' | '.join(map(str, self.items))}]"


@dataclass(frozen=True)
class Attribute:
    kind: Literal["int", "float", "bool", "enum", "str", "Group", "Channel", "Any"]
    choices: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"enum({', '.join(self.choices)})" if self.choices else self.kind


@dataclass(frozen=True)
class Parameter:
    """An argument or an output."""

    name: str
    type: Array | Record | List | Attribute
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


def arrays_of(declared: Array | Record | List | Attribute) -> list[Array]:
    if isinstance(declared, List):
        return [array for item in declared.items for array in arrays_of(item)]
    if isinstance(declared, Record):
        return list(declared.fields.values())
    return [declared] if isinstance(declared, Array) else []


def dims_of(parameter: Parameter) -> list[str]:
    """The dimensions that have one value in a call."""
    if isinstance(parameter.type, List):
        items = [replace(parameter, type=item) for item in parameter.type.items]
        return [dim for item in items for dim in dims_of(item) if dim not in parameter.type.varying]
    dims = [dim for array in arrays_of(parameter.type) for dim in array.dims]
    return dims + ([parameter.height] if parameter.height else [])


def operands_of(parameter: Parameter, is_output: bool) -> list[Operand]:
    """None for a list, whose length only a call shows."""
    name, declared = parameter.name, parameter.type
    if isinstance(declared, Record):
        fields = declared.fields.items()
        return [Operand(f"{name}.{key}", each, parameter, key, is_output) for key, each in fields]
    if isinstance(declared, Array):
        return [Operand(name, declared, parameter, None, is_output)]
    return []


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


@dataclass(frozen=True)
class Python:
    """A `python` body. Its function takes the arguments, then `uses`, then `zeroed`."""

    function: Callable[..., Any]
    uses: tuple[str, ...] = ()  # sizes and type variables
    zeroed: tuple[str, ...] = ()  # the outputs that it fills in


@dataclass(frozen=True)
class Backward:
    """A function of the package's ops, so it works on whatever they work on.

    It takes `uses` with their core dimensions last, and returns a tuple with a gradient for each
    of `inputs`, which is not yet summed over the dimensions that the input was broadcast along.
    """

    function: Callable[..., tuple[Any, ...]]
    inputs: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()  # arguments, outputs, `grad_<output>`, sizes and type variables
    auto: bool = False


@dataclass(frozen=True)
class Parallel:
    """The sharding rules, that of a kernel's batch among them."""

    split: tuple[str, ...] = ()  # sizes, and `BATCH`
    reduce: Mapping[str, Literal["sum", "max", "min"]] = field(default_factory=dict)
    linear: tuple[tuple[str, ...], ...] = ()
    uses_offset: bool = False

    @property
    def dims(self) -> list[str]:
        """The sizes that may be cut."""
        return [dim for dim in (*self.split, *self.reduce) if dim != BATCH]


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
    parallel: Parallel = Parallel()
    body: Kernel | Python
    backward: Backward | None = None

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The arrays of a call, in the order that a kernel receives them."""
        inputs = [each for arg in self.args for each in operands_of(arg, is_output=False)]
        outputs = [each for output in self.outputs for each in operands_of(output, is_output=True)]
        return (*inputs, *outputs)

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
