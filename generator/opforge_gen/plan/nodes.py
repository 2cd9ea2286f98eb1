"""The statements that only a plan has, and the functions that it ends in."""

from dataclasses import dataclass

from opforge_gen.diagnostics import Span
from opforge_gen.kernel.tree import (
    Allocate,
    Array,
    Block,
    Clear,
    Element,
    Expr,
    Origin,
    Stmt,
    Variable,
)


@dataclass(frozen=True)
class Spend(Stmt):
    """Counts iterations towards the next `Poll`."""

    iterations: Expr


@dataclass(frozen=True)
class Poll(Stmt):
    """Counts one iteration and, every so many, lets the runtime stop the call."""


@dataclass(frozen=True)
class Reserve(Allocate):
    """A small array on the stack. Its shape is one constant."""


@dataclass(frozen=True)
class Borrow(Allocate):
    """Scratch from the runtime. Its shape is one length, which is negative if it overflowed."""

    site: int


@dataclass(frozen=True)
class Zero(Clear):
    """Clears contiguous memory."""

    length: Expr


@dataclass(frozen=True)
class Move(Stmt):
    """Copies a group of neighbouring elements."""

    target: Element
    source: Element
    count: Expr


class Widen(Move):
    """From float16 to float32."""


class Narrow(Move):
    """From float32 to float16."""


class Stream(Move):
    """Past the cache, if the runtime says that the output is too large to stay there."""


@dataclass(frozen=True)
class Prefetch(Stmt):
    row: Element
    length: Expr


@dataclass(frozen=True)
class Function:
    body: Block
    variables: tuple[Variable, ...]  # its own
    arrays: tuple[Array, ...]  # the scratch and aliases that it points itself
    reserved: tuple[Reserve, ...]
    captured: tuple[Variable, ...]  # read from outside
    captured_arrays: tuple[Array, ...]
    polls: bool


@dataclass(frozen=True, eq=False)
class Task:
    """Iterations `first` to `last` of a loop, as a function that any thread can run."""

    span: Span | None
    first: Variable
    last: Variable
    function: Function
    totals: tuple[Variable, ...]  # what it hands back
    others: tuple[Variable, ...]  # the totals of the next chunk, as `merge` names them
    merge: Block


@dataclass(frozen=True)
class Split(Stmt):
    task: Task
    count: Expr
    cost: Expr


@dataclass(frozen=True)
class VariantPlan:
    dtypes: tuple[str, ...]
    function: Function
    across: Function | None  # as `Kernel.across` in the ABI
    tasks: tuple[Task, ...]
    operands: tuple[Array, ...]
    scalars: int  # as `Kernel.scalars` in the ABI
    origins: dict[Variable, Origin]
    cost: Expr
    cost_inputs: tuple[Variable, ...]

    @property
    def functions(self) -> list[Function]:
        own = (self.function, self.across, *(task.function for task in self.tasks))
        return [function for function in own if function]

    @property
    def count(self) -> Variable:
        return next(
            variable for variable, origin in self.origins.items() if origin.field == "count"
        )
