"""A call to try, and what comes of it."""

import ast
import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import CodeType
from typing import Any, Self, TypeAlias

import numpy as np

from opforge import LoDTensor, SelectedRows
from opforge.arrays import NDArray
from opforge.dtypes import KINDS, Kind, dtype_named, name_of
from opforge_gen.spec.model import ArrayType, Entry, ListType, Parameter, RecordType

# Arrays go by their path: `x`, `grad.rows`, `parts[2]`, or `grad.dense` for the whole matrix.
Arrays: TypeAlias = dict[str, NDArray]
Outcome: TypeAlias = Arrays | Exception
Run: TypeAlias = Callable[["Case"], Outcome]

FIELDS = {SelectedRows: ("rows", "value"), LoDTensor: ("values", "offsets")}
_UNDECLARED = ArrayType("float64", batched=False, dims=())  # of an array that `Any` holds


class Skip(Exception):
    """Something cannot be tried. Skips are counted by `reason`, with one `example` of each."""

    def __init__(self, reason: str, example: str = "") -> None:
        super().__init__(reason, example)
        self.reason, self.example = reason, example


@dataclass(frozen=True, eq=False)
class Case:
    entry: Entry
    dtypes: Mapping[str, str]  # of the type variables
    batch: tuple[int, ...]
    sizes: Mapping[str, int]  # derived ones too, and the bounds of dynamic ones
    arguments: Mapping[str, Any]
    mood: str  # see `draw.values.MOODS`
    free: frozenset[str]  # the paths of arrays that stay valid when their values are rearranged

    @cached_property
    def arrays(self) -> Arrays:
        return arrays_in(self.arguments)

    @cached_property
    def weight(self) -> int:
        return sum(array.size for array in self.arrays.values())

    @property
    def count(self) -> int:
        """The number of batch elements."""
        return math.prod(self.batch)

    @property
    def dtypes_by_name(self) -> dict[str, Any]:
        """The type variables, as `reference` and `samples` see them."""
        return {variable: dtype_named(name).type for variable, name in self.dtypes.items()}

    def dtype(self, type_: ArrayType) -> np.dtype[Any]:
        return dtype_named(self.dtypes.get(type_.element, type_.element))

    def size(self, formula: str) -> int:
        return int(evaluate(formula, {**self.arguments, **self.sizes}))

    def core_shape(self, type_: ArrayType) -> tuple[int, ...]:
        return tuple(self.size(dim.text) for dim in type_.dims)

    def parameter(self, path: str) -> Parameter:
        name = path.partition(".")[0].partition("[")[0]
        return next(each for each in self.entry.args + self.entry.outputs if each.name == name)

    def type_of(self, path: str) -> ArrayType:
        field = path.partition(".")[2]
        types = array_types(self.parameter(path))
        return types["value" if field == "dense" else field] if types else _UNDECLARED

    def mapped(self, change: Callable[[str, NDArray], NDArray]) -> Self:
        """The case with `change(path, array)` for each array."""
        changed = {name: map_arrays(name, value, change) for name, value in self.arguments.items()}
        return replace(self, arguments=changed)

    def with_arrays(self, arrays: Arrays) -> Self:
        return self.mapped(lambda path, array: arrays.get(path, array))

    def copied(self) -> Self:
        return self.mapped(lambda _, array: array.copy())

    def broadcast(self) -> Self:
        """The case with the whole batch in each batched array."""

        def widen(path: str, array: NDArray) -> NDArray:
            type_ = self.type_of(path)
            core = array.shape[array.ndim - len(type_.dims) :]
            return np.broadcast_to(array, self.batch + core) if type_.batched else array

        return self.mapped(widen)

    def element(self, index: tuple[int, ...]) -> Self:
        """One batch element of a broadcast case."""
        at: Any = (*index, ...)
        alone = self.mapped(lambda path, x: x[at] if self.type_of(path).batched else x)
        return replace(alone, batch=())


def evaluate(formula: str, names: Mapping[str, Any]) -> Any:
    """A formula of sizes and attributes, which the front end has validated."""
    return eval(_compiled(formula), {}, names)


@cache
def _compiled(formula: str) -> CodeType:
    return compile(parse_formula(formula), "<formula>", "eval")


def parse_formula(formula: str) -> ast.Expression:
    """`len(xs)` and `sum(k)` become names, under which a case has them among its sizes."""
    tree: ast.Expression = _ListCalls().visit(ast.parse(formula, mode="eval"))
    return ast.fix_missing_locations(tree)


class _ListCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        if ast.unparse(node.func) in ("len", "sum"):
            return ast.Name(ast.unparse(node), ast.Load())
        return self.generic_visit(node)


def array_types(parameter: Parameter) -> dict[str, ArrayType]:
    """By field name, which is empty for a plain array."""
    found: dict[str, ArrayType] = {}
    for type_ in item_types(parameter):
        found |= dict(type_.fields) if isinstance(type_, RecordType) else {"": type_}
    return found


def item_types(parameter: Parameter) -> tuple[ArrayType | RecordType, ...]:
    """What a parameter holds, or what its items may if it is a list."""
    if isinstance(parameter.type, ListType):
        return parameter.type.items
    return (parameter.type,) if isinstance(parameter.type, ArrayType | RecordType) else ()


def results_of(entry: Entry) -> tuple[Parameter, ...]:
    return (*entry.outputs, *(arg for arg in entry.args if arg.inout))


def map_arrays(path: str, value: Any, change: Callable[[str, NDArray], NDArray]) -> Any:
    if isinstance(value, np.ndarray):
        return change(path, value)
    if isinstance(value, list):
        return [map_arrays(f"{path}[{at}]", item, change) for at, item in enumerate(value)]
    if type(value) in FIELDS:
        value = copy.copy(value)
        for field in FIELDS[type(value)]:
            setattr(value, field, change(f"{path}.{field}", getattr(value, field)))
    return value


def arrays_in(values: Mapping[str, Any]) -> Arrays:
    found: Arrays = {}
    for name, value in values.items():
        map_arrays(name, value, found.setdefault)
    return found


def is_inexact(array: NDArray) -> bool:
    return KINDS.get(name_of(array.dtype), Kind.FLOAT) >= Kind.FLOAT


def epsilon(dtype: np.dtype[Any]) -> float:
    return 2**-7 if name_of(dtype) == "bfloat16" else float(np.finfo(dtype).eps)


def widened(array: NDArray) -> NDArray:
    """Floats as float64, and complex numbers as complex128."""
    return array.astype(complex if array.dtype.kind == "c" else float)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
