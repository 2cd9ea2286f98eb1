"""A kernel as a tree. Expressions have no effects: whatever can fail or write is a statement."""

from dataclasses import dataclass, field
from typing import Any, Literal

from opforge_gen.diagnostics import Span
from opforge_gen.kernel.types import BOOL, COMPLEX, FLOAT, INT, UINT64, Scalar


class Expr:
    type: Scalar


@dataclass(frozen=True)
class Const(Expr):
    value: Any  # a Python number of the same kind as `type`
    type: Scalar


@dataclass(eq=False)
class Variable(Expr):
    name: str
    type: Scalar = BOOL  # the bottom of promotion, from which inference climbs
    declared: bool = False
    origin: "Local | None" = None


@dataclass(eq=False)
class Local(Variable):
    """A name that may be assigned often. `flow` turns it into one variable per set of uses."""


@dataclass(frozen=True)
class Use(Expr):
    local: Local
    span: Span


@dataclass(frozen=True)
class Apply(Expr):
    op: str
    args: tuple[Expr, ...]
    type: Scalar = BOOL
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Cast(Expr):
    value: Expr
    type: Scalar
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Identity(Expr):
    """What a reduction starts from, in the type that its variable turns out to have."""

    op: str


@dataclass(eq=False)
class Array:
    """Memory: an operand, scratch, or an alias that points into one of its `sources`."""

    name: str
    element: Scalar
    role: Literal["input", "inout", "output", "accumulator", "scratch", "alias", "lanes"]
    batched: bool = False  # the first index is the batch element
    holds_scalars: bool = False  # an operand without core dimensions
    present: Variable | None = None  # false when an optional argument is None
    sources: list["Array"] = field(default_factory=list)

    def roots(self) -> list["Array"]:
        reached = [self]
        for array in reached:
            reached.extend(source for source in array.sources if source not in reached)
        return [array for array in reached if array.role != "alias"]


@dataclass(frozen=True)
class Element(Expr):
    """An element of an array or, with fewer indices than dimensions, a row."""

    array: Array
    indices: tuple[Expr, ...]
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    span: Span | None = field(default=None, compare=False)
    # The axes whose index is in range on every iteration of the innermost loop, whichever branches
    # that iteration takes. None while the array may be None.
    inside: frozenset[int] | None = field(default=None, compare=False)

    @property
    def type(self) -> Scalar:  # type: ignore[override]
        return self.array.element

    @property
    def safe(self) -> bool:
        return self.inside is not None and self.inside.issuperset(range(len(self.indices)))

    @property
    def rank(self) -> int:
        return len(self.shape) - len(self.indices)


@dataclass(frozen=True)
class Stmt:
    span: Span | None = field(default=None, compare=False, kw_only=True)


Block = tuple[Stmt, ...]


@dataclass(frozen=True)
class Assign(Stmt):
    target: Variable
    value: Expr


@dataclass(frozen=True)
class Store(Stmt):
    target: Element
    value: Expr


@dataclass(frozen=True)
class Evaluate(Stmt):
    """An expression whose value is dropped, though its checks are not."""

    value: Expr


@dataclass(frozen=True)
class If(Stmt):
    condition: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class For(Stmt):
    counter: Variable
    start: Expr
    stop: Expr
    step: Expr
    body: Block
    parallel: bool = False  # written as `prange`
    separate: tuple[Array, ...] = ()  # aliases that overlap nothing else which it uses
    rare: bool = False  # has too few iterations to be worth tuning
    # What the body assigns and a later iteration, or the code after the loop, reads.
    carried: tuple[Variable, ...] = ()


@dataclass(frozen=True)
class While(Stmt):
    """Repeats until a `Break`."""

    body: Block
    carried: tuple[Variable, ...] = ()


@dataclass(frozen=True)
class Break(Stmt):
    pass


class Label:
    """The end of a `Region`."""


@dataclass(frozen=True)
class Region(Stmt):
    """The body of a function or a loop, which `return` or `continue` leaves early."""

    label: Label
    body: Block


@dataclass(frozen=True)
class Leave(Stmt):
    label: Label


@dataclass(frozen=True)
class Placeholder:
    """Where a message shows the next of its values."""

    format_spec: str = ""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fail(Stmt):
    exception: str
    message: tuple[str | Placeholder, ...]
    values: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Allocate(Stmt):
    """Uninitialised, contiguous scratch."""

    array: Array
    shape: tuple[Expr, ...]


@dataclass(frozen=True)
class Clear(Stmt):
    """Fills an array or a row with zeros."""

    target: Element


@dataclass(frozen=True)
class Sort(Stmt):
    target: Element
    length: Expr


@dataclass(frozen=True)
class Rank(Stmt):
    """Fills `target` with the indices that would sort `keys`, stably."""

    target: Element
    keys: Element
    length: Expr


@dataclass(frozen=True)
class Point(Stmt):
    """Points an alias at an array or a row."""

    alias: Array
    row: Element


@dataclass(frozen=True)
class Report(Stmt):
    """Hands a dynamic size to the runtime."""

    position: int
    size: Expr


@dataclass(frozen=True)
class Kernel:
    """One variant of a body."""

    wholes: tuple[Element, ...]  # the part of each operand that one batch element sees
    inputs: tuple[tuple[Variable, "Origin"], ...]
    assumptions: Block  # what InferMeta has established; never run
    element: Variable  # counts the loop over the batch, which an op without one runs once
    body: Block


@dataclass(frozen=True)
class Origin:
    """Where in the frame a variable's value comes from."""

    field: Literal["size", "value", "has_value", "has_data", "step", "stride", "count"]
    index: int = 0


def constant(value: complex) -> Const:
    if isinstance(value, bool):
        return Const(value, BOOL)
    if isinstance(value, int):
        return Const(value, INT if value <= INT.limits[1] else UINT64)
    return Const(value, FLOAT if isinstance(value, float) else COMPLEX)


WHOLE_ARRAY_STATEMENTS = (Allocate, Clear, Sort, Rank, Point)
ZERO, ONE, TRUE, FALSE = constant(0), constant(1), constant(True), constant(False)
