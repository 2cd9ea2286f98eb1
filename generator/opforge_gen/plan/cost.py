"""Estimates running time, from which the runtime decides on threads and on releasing the GIL."""

from collections import Counter
from collections.abc import Callable

from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ZERO,
    Apply,
    Assign,
    Block,
    Const,
    Element,
    Expr,
    Fail,
    For,
    If,
    Rank,
    Sort,
    Stmt,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.types import FLOAT
from opforge_gen.kernel.walk import assigned, contains, expressions, subexpressions, substitute
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.nodes import Zero
from opforge_gen.plan.search import search_test
from opforge_gen.plan.specialise import is_innermost

# Nanoseconds per 32-bit lane of a vector loop.
_OPERATION = 0.02
_ACCESS = 0.05
_DIVISION = 0.15
_SCALAR_SLOWDOWN = 5
_SORTING = 6.0
_HIT_RATE = 0.1  # the share of a search's iterations that do more than a vector test
_LOOP_OVERHEAD = 2.0
_GUESSED_TRIPS = 16  # where data decides
_MAX_FORMULA_SIZE = 48


class Estimator:
    """Costs as formulas of the variables that are `known` where the estimate is made."""

    def __init__(self, loop: For, known: Callable[[Variable], bool]) -> None:
        self.known = known
        self.changing = Counter(assigned(loop.body))
        self.values: dict[Variable, Expr] = {}
        self.guessed = False
        self.per_iteration = self._iteration(loop)

    def _iteration(self, loop: For) -> Expr:
        start, stop = self._formula(loop.start), self._formula(loop.stop)
        if start is not None and stop is not None:
            self.values[loop.counter] = apply(
                "floor_divide", apply("add", start, stop), constant(2)
            )
        facts = LoopFacts(loop)
        vector = is_innermost(loop) and not contains(loop.body, Fail) and not facts.obstacle
        each = self._block(loop.body, 1 if vector else _SCALAR_SLOWDOWN)
        if facts.obstacle and not facts.reductions and search_test(facts):
            return apply("multiply", each, constant(_HIT_RATE))
        return each

    def _formula(self, expr: Expr) -> Expr | None:
        expr = substitute(expr, self.values)
        parts = list(subexpressions(expr))
        usable = len(parts) <= _MAX_FORMULA_SIZE and all(
            part.type.kind != "float"
            and not isinstance(part, Element)
            and (not isinstance(part, Variable) or self.known(part))
            for part in parts
        )
        return expr if usable else None

    def _times(self, count: Expr | None, each: Expr) -> Expr:
        count = None if count is None else self._formula(count)
        if count is None:
            self.guessed, count = True, constant(_GUESSED_TRIPS)
        if not isinstance(count, Const):
            count = apply("max", count, ZERO)
        return apply("multiply", convert(count, FLOAT), each)

    def _block(self, block: Block, slowdown: int) -> Expr:
        fixed = 0.0
        total: Expr | None = None
        for statement in block:
            fixed += slowdown * sum(map(_weight, subexpressions(*_computed(statement))))
            fixed += _LOOP_OVERHEAD * isinstance(statement, For | While)
            match self._nested(statement, slowdown):
                case Const(value):
                    fixed += value
                case Expr() as part:
                    total = part if total is None else apply("add", total, part)
        rounded = constant(round(fixed, 2))
        return rounded if total is None else apply("add", total, rounded)

    def _branch(self, branch: If, slowdown: int) -> Expr:
        first, second = (self._block(arm, slowdown) for arm in (branch.then, branch.otherwise))
        if isinstance(first, Const) and isinstance(second, Const):
            return max(first, second, key=lambda arm: arm.value)
        if (condition := self._formula(branch.condition)) is not None:
            return apply("select", condition, first, second)
        return apply("max", first, second)

    def _nested(self, statement: Stmt, slowdown: int) -> Expr | None:
        match statement:
            case Assign(target, value) if self.changing[target] == 1:
                if (formula := self._formula(value)) is not None:
                    self.values[target] = formula
            case If():
                return self._branch(statement, slowdown)
            case For(_, start, stop, step):
                return self._times(
                    apply("range_length", start, stop, step), self._iteration(statement)
                )
            case While(body):
                return self._times(None, self._block(body, _SCALAR_SLOWDOWN))
            case Sort(length=length) | Rank(length=length):
                return self._times(length, constant(_SORTING))
            case Zero(_, length):
                return self._times(length, constant(_ACCESS))
        return None


def _computed(statement: Stmt) -> list[Expr]:
    return [] if isinstance(statement, Fail) else expressions(statement)


def _weight(expr: Expr) -> float:
    lanes = max(expr.type.bits, 8) / 32
    if isinstance(expr, Element):
        return _ACCESS * lanes
    if not isinstance(expr, Apply):
        return 0
    if expr.op in FUNCTIONS:
        return FUNCTIONS[expr.op].cost * lanes
    return lanes * (_DIVISION if expr.op in ("divide", "floor_divide", "modulo") else _OPERATION)
