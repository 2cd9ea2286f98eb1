"""Finds the scalars that a loop only accumulates, and keeps their running totals."""

from collections.abc import Iterator
from dataclasses import dataclass

from opforge_gen.kernel.operators import apply, convert, identity
from opforge_gen.kernel.tree import (
    Apply,
    Assign,
    Block,
    Cast,
    Expr,
    For,
    If,
    Variable,
    While,
)
from opforge_gen.kernel.types import FLOAT32, FLOAT64
from opforge_gen.kernel.walk import assigned, blocks, expressions, variables_in

_ASSOCIATIVE = ("add", "min", "max", "and", "or", "bit_and", "bit_or", "bit_xor")
# `if x > best: best = x`. Unlike `max` and `min`, these pass over NaN.
_RECORDS = {"greatest": ("max", ">"), "least": ("min", "<")}


@dataclass(frozen=True)
class Reduction:
    variable: Variable
    op: str

    @property
    def rounds(self) -> bool:
        """Whether the order of its terms changes the result."""
        return self.op == "add" and self.variable.type.kind == "float"

    @property
    def identity(self) -> Expr:
        return identity(_RECORDS.get(self.op, (self.op,))[0], self.variable.type)

    def combine(self, first: Expr, second: Expr) -> Expr:
        if self.op in _RECORDS:
            return apply("select", apply(_RECORDS[self.op][1], second, first), second, first)
        return convert(apply(self.op, first, second), first.type)


class Total:
    """The terms of a reduction so far. A sum keeps more digits than its variable has."""

    def __init__(self, reduction: Reduction, suffix: str = "so_far") -> None:
        self.reduction = reduction
        variable = reduction.variable
        type_ = FLOAT64 if reduction.rounds else variable.type
        self.value = Variable(f"{variable.name}_{suffix}", type_)
        self.error: Variable | None = None
        if reduction.rounds and variable.type != FLOAT32:
            self.error = Variable(f"{self.value.name}_error", FLOAT64)

    @property
    def state(self) -> tuple[Variable, ...]:
        return (self.value,) if self.error is None else (self.value, self.error)

    def start(self, value: Expr) -> Block:
        zero = [Assign(error, identity("add", FLOAT64)) for error in self.state[1:]]
        return (Assign(self.value, convert(value, self.value.type)), *zero)

    def add(self, term: Expr) -> Block:
        term = convert(term, self.value.type)
        update = Assign(self.value, self.reduction.combine(self.value, term))
        if self.error is None:
            return (update,)
        lost = Apply("rounding_error", (self.value, term), FLOAT64)
        return (Assign(self.error, apply("add", self.error, lost)), update)

    def merge(self, other: "Total") -> Block:
        if self.error is None or other.error is None:
            return self.add(other.value)
        return (*self.add(other.value), Assign(self.error, apply("add", self.error, other.error)))

    @property
    def result(self) -> Expr:
        value = self.value if self.error is None else Apply("corrected", self.state, FLOAT64)
        return convert(value, self.reduction.variable.type)


def find_reductions(loop: For | While) -> list[Reduction]:
    changed = set(assigned(loop.body))
    found = []
    for variable in loop.carried:
        ops = set(_updates(loop.body, variable)) if variable in changed else set()
        if len(ops) == 1 and (op := ops.pop()):
            found.append(Reduction(variable, op))
    return found


def _updates(block: Block, variable: Variable) -> Iterator[str]:
    """The operator of each accumulation, and "" for any other use of the variable."""
    for statement in block:
        match statement:
            case If(condition, (Assign(target, value),), ()) if (
                target is variable and variable in variables_in(condition)
            ):
                yield _record(condition, value, variable)
            case Assign(target, value) if target is variable:
                yield _accumulation(value, variable)
            case _:
                if variable in variables_in(*expressions(statement)):
                    yield ""
                for inner in blocks(statement):
                    yield from _updates(inner, variable)


def _bare(expr: Expr) -> Expr:
    """Without the casts that keep order and sums: between floats, or from a weak type."""
    while isinstance(expr, Cast) and (
        expr.type.dtype == expr.value.type.dtype
        or (expr.type.kind == expr.value.type.kind == "float" and expr.type.bits >= 32)
    ):
        expr = expr.value
    return expr


def _accumulation(value: Expr, variable: Variable) -> str:
    match _bare(value):
        case Apply("select", (condition, then, otherwise)) if _bare(otherwise) is variable:
            if variable in variables_in(condition):
                return _record(condition, then, variable)
            return _accumulation(then, variable)
        case Apply(op, (left, right)) if op in (*_ASSOCIATIVE, "subtract"):
            if op != "subtract" and variable in variables_in(right):
                left, right = right, left
            op = "add" if op == "subtract" else op
            if variable not in variables_in(right) and (
                _bare(left) is variable or _accumulation(left, variable) == op
            ):
                return op
    return ""


def _record(condition: Expr, value: Expr, variable: Variable) -> str:
    if isinstance(condition, Apply) and condition.op in ("<", "<=", ">", ">="):
        sides = tuple(map(_bare, condition.args))
        rising = condition.op.startswith(">")
        if variable not in variables_in(value):
            if sides == (_bare(value), variable):
                return "greatest" if rising else "least"
            if sides == (variable, _bare(value)):
                return "least" if rising else "greatest"
    return ""
