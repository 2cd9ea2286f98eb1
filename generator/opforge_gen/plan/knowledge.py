"""What is known about a kernel's integers at one point in it.

Arithmetic wraps, so a variable's linear form equals its value only modulo 2**64. That is enough
to prove an index in range. To learn from a comparison, the form must first be shown to fit.
"""

from dataclasses import dataclass, field, replace

from opforge_gen.kernel.operators import COMPARISONS
from opforge_gen.kernel.tree import Apply, Cast, Const, Expr, Variable
from opforge_gen.kernel.types import BOOL, INT64
from opforge_gen.plan.prover import Atom, Facts, Linear, contradicts, equal, proves

LOW, HIGH = INT64.limits
_MAX_CLAUSES = 6  # the work of deciding a chain of `and` and `or` grows with the cube of this


def is_tracked(expr: Expr) -> bool:
    return expr.type.kind in ("int", "bool") and expr.type.dtype != "uint64"


def unknown(low: int = LOW, high: int = HIGH) -> Linear:
    return Linear.of(Atom(max(low, LOW), min(high, HIGH)))


def one_of(*cases: tuple[Facts, Linear]) -> Linear:
    """A value that equals one of several, each under its own conditions."""
    atom = Atom(
        max(LOW, min(value.low for _, value in cases)),
        min(HIGH, max(value.high for _, value in cases)),
    )
    atom.cases = tuple(facts + equal(Linear.of(atom), value) for facts, value in cases)
    return Linear.of(atom)


@dataclass(frozen=True)
class Knowledge:
    values: dict[Variable, Linear]
    facts: Facts = ()
    # The same operation on the same operands is the same unknown, wherever it appears.
    results: dict[tuple[object, ...], Linear] = field(default_factory=dict)

    def given(self, condition: Expr, truth: bool) -> "Knowledge":
        return self.with_facts(self._implied(condition, truth))

    def with_facts(self, facts: Facts) -> "Knowledge":
        return replace(self, values=dict(self.values), facts=self.facts + facts)

    def proves(self, *goals: Linear) -> bool:
        return all(proves(self.facts, goal) for goal in goals)

    def in_range(self, index: Linear, size: Linear) -> bool:
        return self.proves(index, size - index - 1)

    def exact(self, expr: Expr) -> Linear:
        return self.fitted(self.form(expr))

    def fitted(self, form: Linear) -> Linear:
        if self.proves(form - LOW, form * -1 + HIGH):
            return form
        return self.results.setdefault(("wrap", form), unknown())

    def form(self, expr: Expr) -> Linear:
        match expr:
            case _ if not is_tracked(expr):
                return unknown()
            case Const():
                return Linear((), int(expr.value))
            case Variable():
                return self.values.setdefault(expr, unknown(*expr.type.limits))
            case Cast(value) if expr.type.dtype == "int64" and is_tracked(value):
                return self.form(value)
            case Apply("select", (condition, *arms)):
                return one_of(*(self._arm(condition, i == 0, arm) for i, arm in enumerate(arms)))
            case Apply() | Cast() if expr.type == BOOL:
                cases = ((self._implied(expr, bool(n)), Linear((), n)) for n in (0, 1))
                return one_of(*cases)
            case Apply():
                return self._operation(expr)
        return unknown(*expr.type.limits)

    def _arm(self, condition: Expr, truth: bool, arm: Expr) -> tuple[Facts, Linear]:
        facts = self._implied(condition, truth)
        return facts, self.with_facts(facts).exact(arm)

    def _operation(self, expr: Apply) -> Linear:
        forms = [self.form(arg) for arg in expr.args]
        match expr.op, forms:
            case "add", [a, b]:
                return a + b
            case "subtract", [a, b]:
                return a - b
            case "negate", [a]:
                return a * -1
            case "multiply", [a, Linear((), scale)] | [Linear((), scale), a]:
                return a * scale
            case "shift_left", [a, Linear((), bits)] if 0 <= bits < 63:
                return a * (1 << bits)
        operands = [self.fitted(form) for form in forms]
        key = (expr.op, *operands)
        if key not in self.results:
            self.results[key] = _nonlinear(expr.op, operands)
        return self.results[key]

    def _difference(self, condition: Apply) -> Linear | None:
        left, right = condition.args
        return self.exact(left) - self.exact(right) if is_tracked(left) else None

    def _implied(self, condition: Expr, truth: bool) -> Facts:
        match condition:
            case Variable():
                form = self.form(condition)
                holds = equal(form, Linear((), int(truth)))
                cases = [case for atom, _ in form.terms for case in atom.cases]
                possible = [case for case in cases if not contradicts(holds + case)]
                return holds + possible[0] if len(possible) == 1 else holds
            case Cast(value) if is_tracked(value):
                return self._implied(Apply("==", (value, Const(0, value.type))), not truth)
            case Apply("not", (inner,)):
                return self._implied(inner, not truth)
            case Apply("and" | "or" as op, (left, right)) if truth == (op == "and"):
                first = self._implied(left, truth)
                return first + self.with_facts(first)._implied(right, truth)
            case Apply("outside", (index, size)) if not truth:
                return self.exact(index), self.exact(size) - self.exact(index) - 1
            case Apply(op) if op in COMPARISONS:
                if (gap := self._difference(condition)) is None:
                    return ()
                if op != "==":
                    return (_ordering(op, gap, truth),)
                if truth:
                    return gap, gap * -1
                return tuple(side - 1 for side in (gap, gap * -1) if self.proves(side))
        return ()

    def decide(self, condition: Expr) -> bool | None:
        match condition:
            case Const(value):
                return bool(value)
            case Variable():
                return self.decide(Apply(">", (condition, Const(0, INT64))))
            case Apply("not", (inner,)):
                return None if (truth := self.decide(inner)) is None else not truth
            case Apply("and" | "or" as op, (left, right)) if _clauses(condition) <= _MAX_CLAUSES:
                decisive = op == "or"
                if (first := self.decide(left)) == decisive:
                    return decisive
                second = self.given(left, not decisive).decide(right)
                return second if second == decisive or first is not None else None
            case Apply("outside", (index, size)):
                limit = self.exact(size)
                form = self.form(index)
                if self.in_range(form, limit) or self.in_range(self.fitted(form), limit):
                    return False
            case Apply(op) if op in COMPARISONS:
                if (gap := self._difference(condition)) is None:
                    return None
                if op == "==":
                    if self.proves(gap - 1) or self.proves(gap * -1 - 1):
                        return False
                    return self.proves(gap, gap * -1) or None
                for truth in (True, False):
                    if self.proves(_ordering(op, gap, truth)):
                        return truth
        return None


def _clauses(condition: Expr) -> int:
    if isinstance(condition, Apply) and condition.op in ("and", "or", "not"):
        return sum(map(_clauses, condition.args))
    return 1


def _ordering(op: str, gap: Linear, truth: bool) -> Linear:
    """`gap op 0`, or its opposite, as something that is at least 0."""
    holds = {"<": gap * -1 - 1, "<=": gap * -1, ">": gap - 1, ">=": gap}[op]
    return holds if truth else holds * -1 - 1


def _nonlinear(op: str, operands: list[Linear]) -> Linear:
    """An unknown whose cases hold for all operands, as it is shared between branches."""
    atom = Atom(LOW, HIGH)
    result = Linear.of(atom)
    match op, operands:
        case "min", [a, b]:
            return one_of(((b - a,), a), ((a - b,), b))
        case "max", [a, b]:
            return one_of(((a - b,), a), ((b - a,), b))
        case "abs", [a] if a.low > LOW:
            return one_of(((a,), a), ((a * -1,), a * -1))
        case "range_length", [start, stop, Linear((), 1 | -1 as step)]:
            span = (stop - start) * step
            if span.high <= HIGH:
                return one_of(((span,), span), ((span * -1,), Linear()))
        case "shift_right", [a, Linear((), bits)] if 0 <= bits < 63:
            return _nonlinear("floor_divide", [a, Linear((), 1 << bits)])
        case "floor_divide", [a, Linear((), divisor)] if divisor > 0:
            atom.low, atom.high = max(a.low, LOW) // divisor, min(a.high, HIGH) // divisor
            atom.cases = ((a - result * divisor, result * divisor + (divisor - 1) - a),)
        case "floor_divide", [a, b]:
            atom.cases = ((a, b - 1, result, a - result), (a * -1 - 1,), (b * -1,))
        case "modulo", [_, b]:
            atom.cases = ((b - 1, result, b - result - 1), (b * -1,))
        case "bit_and", [a, b]:
            atom.cases = (
                (b, result, b - result),
                (a, result, a - result, b * -1 - 1),
                (a * -1 - 1, b * -1 - 1),
            )
        case (("multiply" | "square"), [a, *rest]):
            b = rest[0] if rest else a
            corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
            if min(corners) >= LOW and max(corners) <= HIGH:
                atom.low, atom.high = min(corners), max(corners)
    return result
