"""How values and memory vary over a loop, and whether its iterations depend on each other."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from opforge_gen.diagnostics import Span
from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Allocate,
    Apply,
    Array,
    Assign,
    Cast,
    Const,
    Element,
    Expr,
    For,
    Point,
    Variable,
)
from opforge_gen.kernel.walk import (
    assigned,
    breaks,
    reads,
    statements,
    subexpressions,
    substitute,
    writes,
)
from opforge_gen.plan.reductions import Reduction, find_reductions

_MAX_RESOLVED_SIZE = 64  # nodes; definitions that build on each other could double at each step


@dataclass(frozen=True)
class Obstacle:
    """Why iterations must run in order."""

    span: Span | None
    cause: str
    suggestion: str


class LoopFacts:
    def __init__(self, loop: For, fixed: Collection[Variable] = ()) -> None:
        self.loop = loop
        self.changing = Counter(v for v in assigned((loop,)) if v not in fixed)
        self.reads = reads(loop.body)
        self.writes = writes(loop.body)
        self.written = {root for target in self.writes for root in target.array.roots()}
        self.repointed = {
            statement.alias if isinstance(statement, Point) else statement.array
            for statement in statements(loop.body)
            if isinstance(statement, Point | Allocate)
        }

    @cached_property
    def reductions(self) -> list[Reduction]:
        return find_reductions(self.loop)

    @cached_property
    def _definitions(self) -> dict[Variable, Expr]:
        found: dict[Variable, Expr] = {}
        for statement in statements(self.loop.body):
            if isinstance(statement, Assign) and statement.target.type.kind == "int":
                target, value = statement.target, substitute(statement.value, found)
                small = len(list(subexpressions(value))) <= _MAX_RESOLVED_SIZE
                if small and self.changing[target] == 1 and target not in self.loop.carried:
                    found[target] = value
        return found

    def resolve(self, expr: Expr) -> Expr:
        """`expr` with the integers that an iteration assigns once replaced by their values."""
        return substitute(expr, self._definitions)

    def is_invariant(self, expr: Expr) -> bool:
        """Whether it can be computed once, before a loop that runs at all."""
        return not any(map(self._varies, subexpressions(expr)))

    def _varies(self, part: Expr) -> bool:
        if isinstance(part, Element):
            stable = self.written.isdisjoint(part.array.roots())
            return not (part.safe and stable) or part.array in self.repointed
        return isinstance(part, Variable) and part in self.changing

    def slope(self, expr: Expr) -> Expr | None:
        """How much a resolved integer grows when the counter grows by 1, if that is constant."""
        if self.is_invariant(expr):
            return ZERO
        if expr is self.loop.counter:
            return ONE
        match expr:
            case Cast(value) if value.type.dtype == expr.type.dtype:
                return self.slope(value)
            case Apply("add" | "subtract" | "negate" as op, args):
                slopes = [slope for slope in map(self.slope, args) if slope is not None]
                return apply(op, *slopes) if len(slopes) == len(args) else None
            case Apply("multiply", args):
                for varying, scale in (args, args[::-1]):
                    if self.is_invariant(scale) and (slope := self.slope(varying)) is not None:
                        return apply("multiply", slope, scale)
        return None

    @cached_property
    def obstacle(self) -> Obstacle | None:
        loop = self.loop
        if breaks(loop.body):
            return Obstacle(loop.span, "it can be left early", "drop the `break` or `return`")
        reduced = {reduction.variable for reduction in self.reductions}
        for statement in statements(loop.body):
            if isinstance(statement, Assign) and statement.target in set(loop.carried) - reduced:
                return Obstacle(
                    statement.span,
                    f"`{statement.target.name}` keeps its value beyond one iteration",
                    "assign it before each use, or only accumulate it with `+=`, `min` or `max`",
                )
        for target in self.writes:
            for root in target.array.roots():
                if root not in self.repointed and not self._is_partitioned(root):
                    return Obstacle(
                        target.span,
                        f"iterations can share elements of `{root.name}`, which they write",
                        f"index every use of `{root.name}` by `{loop.counter.name}` on one axis",
                    )
        return None

    def _is_partitioned(self, array: Array) -> bool:
        accesses = [found for found in self.reads + self.writes if array in found.array.roots()]
        if any(access.array is not array for access in accesses):
            return False
        axes = zip(*(access.indices for access in accesses), strict=False)
        return any(self._separates([self.resolve(index) for index in axis]) for axis in axes)

    def _separates(self, indices: list[Expr]) -> bool:
        """Whether no two iterations agree on any of these, as with `2 * i` and `2 * i + 1`."""
        bases, offsets = zip(*map(_split_offset, indices), strict=True)
        slope, step = self.slope(bases[0]), self.loop.step
        if len(set(bases)) > 1 or not isinstance(slope, Const):
            return False
        stride = abs(slope.value * (step.value if isinstance(step, Const) else 1))
        return bool(max(offsets) - min(offsets) < stride)


def _split_offset(index: Expr) -> tuple[Expr, int]:
    match index:
        case Apply("add", (base, Const(int(offset))) | (Const(int(offset)), base)):
            return base, offset
        case Apply("subtract", (base, Const(int(offset)))):
            return base, -offset
    return index, 0
