"""Loops as numbered iterations, from which the plan cuts groups for the lanes of vectors."""

from dataclasses import dataclass, replace

from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Array,
    Assign,
    Block,
    Cast,
    Const,
    Element,
    Expr,
    For,
    Variable,
    constant,
)
from opforge_gen.kernel.types import FLOAT64, INT, Scalar
from opforge_gen.kernel.walk import rewrite_expressions, subexpressions
from opforge_gen.plan.dependence import LoopFacts

VECTOR = constant(8)  # of float32
LANE_NUMBER = Scalar("int32")  # int64 has no quick vector minimum
LANES = constant(32)  # four vectors in flight hide the latency of an addition


@dataclass(frozen=True)
class Trips:
    """A loop whose iterations are numbered from 0 to `count`."""

    loop: For
    count: Expr

    @property
    def is_short(self) -> bool:
        return isinstance(self.count, Const) and self.count.value < LANES.value

    def with_body(self, body: Block) -> "Trips":
        return replace(self, loop=replace(self.loop, body=body))

    def position(self, trip: Expr) -> Expr:
        return convert(apply("add", self.loop.start, apply("multiply", trip, self.loop.step)), INT)

    def body_at(self, trip: Expr, body: Block | None = None) -> Block:
        head = Assign(self.loop.counter, self.position(trip), span=self.loop.span)
        return (head, *(self.loop.body if body is None else body))

    def between(self, first: Expr, last: Expr) -> For:
        loop = self.loop
        if loop.step == ONE and (first, last) == (ZERO, self.count):
            return loop
        if (loop.start, loop.step) == (ZERO, ONE):
            return replace(loop, start=first, stop=last)
        trip = Variable(f"{loop.counter.name}_trip", INT)
        return replace(
            loop, counter=trip, start=first, stop=last, step=ONE, body=self.body_at(trip)
        )


def lane_array(variable: Variable) -> Array:
    return Array(f"{variable.name}_lanes", variable.type, "lanes")


def count_up(name: str, first: Expr, last: Expr, step: Expr = ONE) -> For:
    return For(Variable(name, INT), first, last, step, ())


def without_branches(expr: Expr) -> Expr:
    """Evaluates both sides of an `and` or an `or`, where that cannot read out of range."""
    if isinstance(expr, Apply) and expr.op in ("and", "or"):
        loads = (part for part in subexpressions(expr.args[1]) if isinstance(part, Element))
        if all(load.safe for load in loads):
            return replace(expr, op=f"bit_{expr.op}")
    return expr


def for_vectors(loop: For) -> For:
    facts = LoopFacts(loop)

    def change(expr: Expr) -> Expr:
        if not (isinstance(expr, Cast) and expr.type.kind == "float"):
            return without_branches(expr)
        source = expr.value
        narrow = isinstance(source, Cast) and source.value.type.bits < 64
        if source.type.dtype != "int64" or narrow or facts.is_invariant(source):
            return expr
        # Before AVX-512, no vector instruction converts an int64 to a float.
        return convert(Apply("int_to_double", (source,), FLOAT64), expr.type)

    return replace(loop, body=rewrite_expressions(loop.body, change))
