"""The frozen model of a set of definitions. Everything in it has been validated."""

import ast
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from opforge_gen.diagnostics import Source, Span

BATCH = "..."


@dataclass(frozen=True)
class Formula:
    """An expression of sizes and attributes: a dimension, a `let`, a bound or a condition."""

    text: str  # `ast.unparse(tree)`, so equal formulas have equal text
    tree: ast.expr  # positioned in `span.source`
    span: Span


@dataclass(frozen=True)
class Code:
    """Python statements."""

    text: str
    statements: tuple[ast.stmt, ...]  # positioned in `source`; see `Span.of`
    source: Source
    span: Span


@dataclass(frozen=True)
class TypeVariable:
    name: str
    dtypes: tuple[str, ...]  # NumPy names, groups expanded
    span: Span
    of: str | None = None  # the variable that this one follows
    follows: tuple[tuple[str, str], ...] = ()  # every dtype of `of`, and this one's for it


@dataclass(frozen=True)
class ArrayType:
    element: str  # a type variable or a NumPy dtype name
    batched: bool
    dims: tuple[Formula, ...]  # the core dimensions


@dataclass(frozen=True)
class RecordType:
    """`SelectedRows` or `LoDTensor`: arrays under field names, and sizes beside them."""

    kind: Literal["SelectedRows", "LoDTensor"]
    fields: tuple[tuple[str, ArrayType], ...]  # rows, value; or values, offsets
    extent: Formula  # the height; or the number of sequences


@dataclass(frozen=True)
class ListType:
    item: ArrayType | RecordType
    alternative: ArrayType | RecordType | None = None  # in `list[item | alternative]`
    varying: tuple[str, ...] = ()  # the sizes that may differ from item to item

    @property
    def items(self) -> tuple[ArrayType | RecordType, ...]:
        return (self.item, self.alternative) if self.alternative else (self.item,)


@dataclass(frozen=True)
class AttributeType:
    kind: Literal["int", "float", "bool", "enum", "str", "Group", "Channel", "Any"]
    choices: tuple[str, ...] = ()


Type = ArrayType | RecordType | ListType | AttributeType


def arrays_of(held: Type) -> tuple[ArrayType, ...]:
    match held:
        case ArrayType():
            return (held,)
        case RecordType():
            return tuple(array for _, array in held.fields)
        case ListType():
            return tuple(array for item in held.items for array in arrays_of(item))
    return ()


@dataclass(frozen=True)
class Parameter:
    """An argument or an output."""

    name: str
    type: Type
    span: Span
    inout: bool = False
    has_default: bool = False
    default: bool | int | float | str | None = None

    @property
    def optional(self) -> bool:
        return self.has_default and self.default is None


@dataclass(frozen=True)
class Operand:
    """One array that a compiled body receives."""

    name: str  # `x`, or `grad.rows`
    type: ArrayType
    role: Literal["input", "inout", "output"]
    parameter: Parameter


@dataclass(frozen=True)
class KernelBody:
    code: Code


@dataclass(frozen=True)
class PythonBody:
    code: Code
    context: str = ""  # the text of the file that the code was taken from
    function: str = ""  # the code's text, made to return the outputs
    # The function's parameters are the arguments, then these two.
    uses: tuple[str, ...] = ()  # of `Entry.constants`
    zeroed: tuple[str, ...] = ()  # the outputs that it fills in rather than makes
    ops: tuple[str, ...] = ()  # of the package, that it calls
    provided: tuple[str, ...] = ()  # `np`, and what else it needs imported


@dataclass(frozen=True)
class CythonBody:
    text: str
    span: Span
    preamble: str = ""
    include_dirs: tuple[Path, ...] = ()  # absolute, as `sources` are
    libraries: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    lines: tuple[Span, ...] = ()  # where each of `text.split("\n")` is, without its indentation
    preamble_lines: tuple[Span, ...] = ()  # likewise


@dataclass(frozen=True)
class DerivedBody:
    """The gradient of `forward`, for `backward: auto`.

    Its entry takes `grad_<output>` for some of the outputs of `forward`, and all its arguments. It
    gives a batched `grad_<argument>` for some of those.
    """

    forward: "Entry"


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None
    atol: float | None


@dataclass(frozen=True)
class Parallel:
    split: tuple[tuple[str, Span], ...] = ()
    reduce: tuple[tuple[str, Literal["sum", "max", "min"], Span], ...] = ()
    linear: tuple[tuple[tuple[str, ...], Span], ...] = ()
    uses_offset: bool = False


@dataclass(frozen=True)
class Gradient:
    """An expression that gives the gradients of some array arguments, in their order."""

    inputs: tuple[str, ...]
    expression: Formula
    written: str  # the expression as its author spelled it


@dataclass(frozen=True)
class Backward:
    span: Span
    auto: bool = False
    gradients: tuple[Gradient, ...] = ()  # for `auto`, a call of the hidden op
    uses: tuple[str, ...] = ()  # arguments, outputs, `grad_<output>` and `Entry.constants`
    ops: tuple[str, ...] = ()  # of the package, that it calls
    provided: tuple[str, ...] = ()  # what else it needs imported


@dataclass(frozen=True)
class Entry:
    """One `op` entry: an op, or one of its overloads."""

    name: str
    overload: str | None
    doc: str
    span: Span  # of the name
    types: tuple[TypeVariable, ...]
    args: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    sizes: tuple[str, ...]  # the names that the arguments' shapes bind
    lets: tuple[tuple[str, Formula], ...]  # each uses only earlier ones
    requires: tuple[Formula, ...]
    dynamic: tuple[tuple[str, Formula], ...]  # a size and its upper bound
    body: KernelBody | PythonBody | CythonBody | DerivedBody
    parallel: Parallel = Parallel()
    reference: Code | None = None  # always a function body: a lone expression gains `return`
    samples: tuple[tuple[str, Code], ...] = ()  # likewise
    tolerance: Tolerance | None = None
    backward: Backward | None = None

    @cached_property
    def attributes(self) -> tuple[Parameter, ...]:
        return tuple(arg for arg in self.args if isinstance(arg.type, AttributeType))

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        """The arrays of a call, in the order of `Frame.data`."""
        found: list[Operand] = []
        for index, parameter in enumerate(self.args + self.outputs):
            role: Literal["input", "inout", "output"] = "inout" if parameter.inout else "input"
            if index >= len(self.args):
                role = "output"
            if isinstance(parameter.type, ArrayType):
                found.append(Operand(parameter.name, parameter.type, role, parameter))
            elif isinstance(parameter.type, RecordType):
                found.extend(
                    Operand(f"{parameter.name}.{field}", array, role, parameter)
                    for field, array in parameter.type.fields
                )
        return tuple(found)

    @cached_property
    def batched(self) -> bool:
        return any(operand.type.batched for operand in self.operands)

    @cached_property
    def options(self) -> tuple[str, ...]:
        """The keywords that a call may pass beside the arguments."""
        written = [*self.outputs, *(arg for arg in self.args if arg.inout)]

        def rank(parameters: Iterable[Parameter]) -> int:
            arrays = [array for each in parameters for array in arrays_of(each.type)]
            return max((len(array.dims) for array in arrays if array.batched), default=0)

        options = []
        if rank(self.args + self.outputs) == 1:
            options += ["axis"] if rank(written) else ["axis", "keepdims"]
        dense = all(isinstance(output.type, ArrayType) for output in self.outputs)
        if self.outputs and dense and not self.dynamic:
            options.append("out")
        return tuple(options)

    @cached_property
    def constants(self) -> tuple[str, ...]:
        """The sizes and type variables that have one value before the body runs."""
        lists = [arg.type for arg in self.args if isinstance(arg.type, ListType)]
        sizes = [name for name in self.sizes if not any(name in each.varying for each in lists)]
        return (*sizes, *(name for name, _ in self.lets), *(each.name for each in self.types))

    @cached_property
    def cut_dims(self) -> tuple[str, ...]:
        """The sizes of which a body may be given a piece."""
        dims = [dim for dim, _ in self.parallel.split] + [dim for dim, _, _ in self.parallel.reduce]
        return tuple(dim for dim in dims if dim != BATCH)

    @cached_property
    def slots(self) -> tuple[str, ...]:
        """The scalars of a call, in the order of `Frame.values`.

        A dimension that is not a plain name, such as `3` or `n - 1`, has a slot under its text.
        """
        names = [*self.sizes, *(attribute.name for attribute in self.attributes)]
        names += [name for name, _ in self.lets + self.dynamic]
        names += [dim.text for operand in self.operands for dim in operand.type.dims]
        names += [f"{part}({dim})" for dim in self.cut_dims for part in ("offset", "extent")]
        return tuple(dict.fromkeys(names))

    @cached_property
    def variants(self) -> tuple[Mapping[str, str], ...]:
        """Every assignment of dtypes to the type variables, in the order of the kernel table."""
        free = [variable for variable in self.types if variable.of is None]
        found = []
        for dtypes in itertools.product(*(variable.dtypes for variable in free)):
            chosen = {variable.name: dtype for variable, dtype in zip(free, dtypes, strict=True)}
            for variable in self.types:  # a variable comes after the one it follows
                if variable.of is not None:
                    chosen[variable.name] = dict(variable.follows)[chosen[variable.of]]
            found.append(chosen)
        return tuple(found)


@dataclass(frozen=True)
class Function:
    """A helper that kernels call."""

    name: str
    args: tuple[str, ...]
    body: Code
    span: Span


@dataclass(frozen=True)
class Op:
    name: str
    entries: tuple[Entry, ...]

    @property
    def hidden(self) -> bool:
        """Whether the generator added the op, which users then neither see nor call."""
        return self.name.startswith("_")


@dataclass(frozen=True)
class Library:
    ops: tuple[Op, ...]  # sorted by name
    functions: Mapping[str, Function]
    broken: frozenset[str] = frozenset()  # the ops and functions of entries that were left out
