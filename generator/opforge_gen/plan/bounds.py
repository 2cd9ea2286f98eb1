"""Removes the checks and branches whose outcome can be proved."""

from dataclasses import replace

from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    Apply,
    Assign,
    Block,
    Break,
    Const,
    Element,
    Expr,
    For,
    If,
    Kernel,
    Stmt,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.walk import (
    assigned,
    falls_through,
    map_expressions,
    map_operands,
)
from opforge_gen.plan.invariants import Invariant, guess_invariants
from opforge_gen.plan.knowledge import Knowledge, is_tracked, one_of, unknown
from opforge_gen.plan.prover import Atom, Facts, Linear

MAX_SIZE = 2**48  # the runtime refuses more
_MAX_RETRIES = 40  # of loop bodies, which would otherwise multiply with nesting


def remove_proved_checks(kernel: Kernel) -> Kernel:
    sizes = {
        variable: unknown(0, MAX_SIZE)
        for variable, origin in kernel.inputs
        if origin.field in ("size", "count")
    }
    values = {
        variable: unknown(*variable.type.limits)
        for variable, _ in kernel.inputs
        if is_tracked(variable)
    }
    analysis = _Analysis(Knowledge(values | sizes))
    for assumption in kernel.assumptions:
        analysis.block((assumption,))
        if isinstance(assumption, Assign) and assumption.target in sizes:
            size = analysis.known.exact(assumption.target)
            analysis.known = analysis.known.with_facts((size, size * -1 + MAX_SIZE))
    for variable, origin in kernel.inputs:
        if origin.field == "size":
            analysis.sizes.setdefault(analysis.known.form(variable), variable)
    return replace(kernel, body=analysis.block(kernel.body))


class _Analysis:
    def __init__(self, known: Knowledge) -> None:
        self.known = known
        self.sizes: dict[Linear, Expr] = {}
        # The facts on entering an iteration of the innermost loop, and the atoms that it had.
        self.entry: tuple[Knowledge, int] | None = None
        self.exits: list[Knowledge] = []  # at each `Break` of the innermost loop
        self.retries = _MAX_RETRIES

    def block(self, block: Block) -> Block:
        result: list[Stmt] = []
        for statement in block:
            made = self._statement(statement)
            result += made
            if not falls_through(made):
                break
        return tuple(result)

    def _statement(self, statement: Stmt) -> Block:
        if isinstance(statement, For | While):
            return (self.loop(statement),)
        if isinstance(statement, If):
            return self._branch(statement)
        if isinstance(statement, Break):
            self.exits.append(self.known)
        simpler = map_expressions(statement, self._simplify)
        if isinstance(statement, Assign) and is_tracked(statement.target):
            self.known.values[statement.target] = self.known.form(statement.value)
        return (simpler,)

    def _simplify(self, expr: Expr) -> Expr:
        if isinstance(expr, Apply) and expr.op in ("select", "and", "or"):
            condition, *arms = expr.args
            truth = self.known.decide(condition)
            first = self._simplify(condition) if truth is None else constant(truth)
            return apply(expr.op, first, *map(self._simplify, arms))
        if isinstance(expr, Variable) and expr.type.kind == "int" and is_tracked(expr):
            form = self.known.form(expr)
            return expr if form.terms else Const(expr.type.wrap(form.constant), expr.type)
        expr = map_operands(expr, self._simplify)
        if isinstance(expr, Apply) and expr.op == "outside":
            return replace(expr, args=(expr.args[0], self._as_size(expr.args[1])))
        if isinstance(expr, Element):
            shape = tuple(map(self._as_size, expr.shape))
            return replace(expr, shape=shape, inside=self._axes_inside(expr))
        return expr

    def _as_size(self, expr: Expr) -> Expr:
        """One spelling for equal sizes, so that later passes can compare them."""
        if not is_tracked(expr):
            return expr
        form = self.known.form(expr)
        if not form.terms and self.known.fitted(form) == form:
            return constant(form.constant)
        return self.sizes.get(form, expr)

    def _axes_inside(self, element: Element) -> frozenset[int] | None:
        if self.entry is None:
            return None
        known, newest = self.entry
        if element.array.present is not None and not known.decide(element.array.present):
            return None

        def is_inside(axis: int) -> bool:
            index = self.known.form(element.indices[axis])
            size = self.known.exact(element.shape[axis])
            is_old = all(atom.serial < newest for atom, _ in index.terms + size.terms)
            return is_old and known.in_range(index, size)

        return frozenset(filter(is_inside, range(len(element.indices))))

    def _branch(self, branch: If) -> Block:
        outer = self.known
        truth = outer.decide(branch.condition)
        if truth is not None:
            return self.block(branch.then if truth else branch.otherwise)
        condition = self._simplify(branch.condition)
        arms: list[Block] = []
        ends: list[Knowledge] = []
        for taken, arm in ((True, branch.then), (False, branch.otherwise)):
            self.known = outer.given(branch.condition, taken)
            arms.append(self.block(arm))
            if falls_through(arms[-1]):
                ends.append(self.known)
        self.known = ends[0] if len(ends) == 1 else _join(outer, ends, assigned((branch,)))
        if not any(arms):
            return ()
        return (replace(branch, condition=condition, then=arms[0], otherwise=arms[1]),)

    def loop(self, loop: For | While) -> Stmt:
        outer, entry, exits = self.known, self.entry, self.exits
        inside, trips = outer.with_facts(()), Linear()
        if isinstance(loop, For):
            counter, facts = _counter(loop, outer)
            inside, trips = outer.with_facts(facts), counter - outer.exact(loop.start)
            inside.values[loop.counter] = counter
            loop = map_expressions(loop, lambda bound: self._as_size(self._simplify(bound)))
        changing = assigned(loop.body)
        invariants = guess_invariants(loop, outer) if self.retries else []
        while True:  # until every guess that the body may assume is one that it also keeps
            self.known = _given(_forget(inside.with_facts(()), changing), invariants, trips)
            self.entry, self.exits = (self.known.with_facts(()), Atom(0, 0).serial), []
            body = self.block(loop.body)
            end = [self.known] if falls_through(body) else []
            kept = _kept(invariants, end, trips + 1)
            if kept == invariants:
                break
            self.retries = max(self.retries - 1, 0)
            invariants = kept if self.retries else []
        lasting = _kept([each for each in invariants if not each.per_trip], self.exits, trips)
        self.known = _given(_forget(outer, changing), lasting, trips)
        self.entry, self.exits = entry, exits
        return replace(loop, body=body)


def _given(known: Knowledge, invariants: list[Invariant], trips: Linear) -> Knowledge:
    return known.with_facts(tuple(each.slack(known, trips) for each in invariants))


def _kept(invariants: list[Invariant], states: list[Knowledge], trips: Linear) -> list[Invariant]:
    return [
        each for each in invariants if all(end.proves(each.slack(end, trips)) for end in states)
    ]


def _forget(known: Knowledge, variables: list[Variable]) -> Knowledge:
    for variable in filter(is_tracked, variables):
        known.values[variable] = unknown(*variable.type.limits)
    return known


def _counter(loop: For, known: Knowledge) -> tuple[Linear, Facts]:
    start, stop, step = map(known.exact, (loop.start, loop.stop, loop.step))
    if known.proves(step):
        low, high = start, stop - 1
    elif known.proves(step * -1):
        low, high = stop + 1, start
    else:
        return unknown(), ()
    counter = unknown(low.low, max(low.low, high.high))
    return counter, (counter - low, high - counter)


def _join(outer: Knowledge, ends: list[Knowledge], changed: list[Variable]) -> Knowledge:
    joined = outer.with_facts(())
    for variable in dict.fromkeys(filter(is_tracked, changed)) if ends else ():
        cases = [(end.facts[len(outer.facts) :], end.exact(variable)) for end in ends]
        same = cases[0][1] == cases[1][1]
        joined.values[variable] = cases[0][1] if same else one_of(*cases)
    return joined
