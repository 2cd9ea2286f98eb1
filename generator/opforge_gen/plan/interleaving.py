"""Rewrites one iteration of an outer loop as a group of them that run in lockstep.

The inner loops move outside, each stretch of straight code between them becomes a loop over the
lanes, and a variable that outlives its stretch becomes an array with one element per lane.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from opforge_gen.kernel.exits import remove_regions
from opforge_gen.kernel.operators import apply
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Assign,
    Block,
    Break,
    Element,
    Expr,
    Fail,
    For,
    If,
    Label,
    Leave,
    Region,
    Stmt,
    Store,
    Variable,
    While,
)
from opforge_gen.kernel.types import BOOL
from opforge_gen.kernel.walk import (
    all_expressions,
    assigned,
    breaks,
    contains,
    expressions,
    map_blocks,
    reads,
    replace_breaks,
    rewrite,
    rewrite_expressions,
    statements,
    variables_in,
)
from opforge_gen.plan.lanes import Trips, count_up, lane_array
from opforge_gen.plan.lockstep import Lockstep, is_uniform, varying_in
from opforge_gen.plan.nodes import Poll, Reserve, Spend
from opforge_gen.plan.summation import each_time, in_blocks, sums_of


@dataclass(frozen=True)
class _Stretch(Stmt):
    """Straight code that every lane runs."""

    body: Block


def interleave(
    lockstep: Lockstep, first: Expr, width: Expr, plan: Callable[[Block], Block]
) -> Block:
    """Iterations `first` to `first + width`. `plan` shapes each loop over the lanes."""
    loop, capacity = lockstep.loop, lockstep.width
    body = rewrite(rewrite(loop.body, _numbered_from_zero), _with_accurate_sums)
    arranger = _Arranger(varying_in(replace(loop, body=body)))
    arranged = arranger.block(body, TRUE)
    shared = {loop.counter, *loop.carried, *arranger.shared}
    stretches = [statement for statement in statements(arranged) if isinstance(statement, _Stretch)]
    own = dict.fromkeys(v for each in stretches for v in assigned(each.body) if v not in shared)
    homes = Counter(variable for each in stretches for variable in _mentioned(each.body))
    repeated = {v for s in statements(arranged) if isinstance(s, For | While) for v in s.carried}
    arrays = {
        variable: lane_array(variable)
        for variable in own
        if homes[variable] > 1 or variable in repeated
    }

    def over_lanes(statement: Stmt) -> Block:
        if not isinstance(statement, _Stretch):
            return (statement,)
        lane, body = count_up("lane", ZERO, width), statement.body
        position = Trips(loop, width).position(apply("add", first, lane.counter))
        kept = {
            variable: Element(
                arrays[variable], (lane.counter,), (capacity,), (ONE,), inside=frozenset({0})
            )
            for variable in _mentioned(body)
            if variable in arrays
        }
        loads = [
            Assign(variable, place)
            for variable, place in kept.items()
            if not _starts_afresh(variable, body)
        ]
        stores = [Store(kept[v], v) for v in kept if v in assigned(body)]
        body = rewrite_expressions(body, lambda expr: position if expr is loop.counter else expr)
        carried = tuple(
            variable for variable in dict.fromkeys(assigned(body)) if variable in shared
        )
        return plan(
            (replace(lane, body=(*loads, *body, *stores), carried=carried, span=loop.span),)
        )

    reserves = [Reserve(array, (capacity,)) for array in arrays.values()]
    return (*reserves, *rewrite(arranged, over_lanes))


def _mentioned(block: Block) -> list[Variable]:
    read = [expr for expr in all_expressions(block) if isinstance(expr, Variable)]
    return list(dict.fromkeys([*read, *assigned(block)]))


def _starts_afresh(variable: Variable, block: Block) -> bool:
    first = next(statement for statement in block if variable in _mentioned((statement,)))
    return isinstance(first, Assign) and variable not in variables_in(first.value)


def _numbered_from_zero(loop: Stmt) -> Block:
    if not isinstance(loop, For) or (loop.start, loop.step) == (ZERO, ONE):
        return (loop,)
    trips = Trips(loop, apply("range_length", *expressions(loop)))
    position = trips.position(loop.counter)
    body = rewrite_expressions(loop.body, lambda expr: position if expr is loop.counter else expr)
    return (replace(loop, start=ZERO, stop=trips.count, step=ONE, body=body),)


def _unproved(block: Block) -> Block:
    """What was proved for the lanes that run says nothing of the idle ones."""
    return rewrite_expressions(
        block, lambda expr: replace(expr, inside=None) if isinstance(expr, Element) else expr
    )


def _with_accurate_sums(loop: Stmt) -> Block:
    if isinstance(loop, For) and not breaks(loop.body):
        return in_blocks(sums_of(loop), Trips(loop, loop.stop))
    if not isinstance(loop, For | While):
        return (loop,)
    totals = sums_of(loop)
    carried = (*loop.carried, *(variable for total in totals for variable in total.state))
    return each_time(totals, lambda end: replace(loop, body=(*loop.body, *end), carried=carried))


class _Arranger:
    """Separates the control flow that all lanes share from the stretches, which masks guard."""

    def __init__(self, varying: set[Variable]) -> None:
        self.varying = varying
        self.shared: list[Variable] = []  # one for all lanes, though a stretch assigns it

    def block(self, block: Block, mask: Expr) -> Block:
        arranged: list[Stmt] = []
        for statement in block:
            for step in self._statement(statement, mask):
                if isinstance(step, _Stretch) and arranged and isinstance(arranged[-1], _Stretch):
                    arranged[-1] = _Stretch(arranged[-1].body + step.body)
                else:
                    arranged.append(step)
        return tuple(arranged)

    def _statement(self, statement: Stmt, mask: Expr) -> Block:
        match statement:
            case Assign(target) if target not in self.varying:
                return (statement,)
            case Fail() if mask == TRUE:
                return (statement,)
            case If(condition) if is_uniform(self.varying, condition):
                return (map_blocks(statement, lambda arm: self.block(arm, mask)),)
            case If() if contains((statement,), For, While):
                return self._branch(statement, mask)
            case For() | While() if isinstance(statement, While) or breaks(statement.body):
                return self._until_all_leave(statement, mask)
            case For():
                body = self.block(statement.body, mask)
                if contains(body, For, While) or not reads(statement.body):
                    body = (*body, Poll())
                trips = apply("range_length", *expressions(statement))
                return self._if_any(mask, (replace(statement, body=body), Spend(trips)))
        if mask == TRUE:
            return (_Stretch((statement,)),)
        return (_Stretch((If(mask, _unproved((statement,))),)),)

    def _mask(self, name: str) -> Variable:
        mask = Variable(name, BOOL)
        self.varying.add(mask)
        return mask

    def _branch(self, branch: If, mask: Expr) -> Block:
        taken, other = self._mask("taken"), self._mask("not_taken")
        decide = (Assign(taken, branch.condition), Assign(other, apply("not", taken)))
        return (
            _Stretch((Assign(taken, FALSE), Assign(other, FALSE))),
            *self.block(decide, mask),
            *self.block(branch.then, taken),
            *self.block(branch.otherwise, other),
        )

    def _any(self, mask: Expr) -> tuple[Stmt, _Stretch, Variable]:
        """A reset, a stretch, and the variable that then says whether any lane's mask is set."""
        found = Variable("busy", BOOL)
        self.shared.append(found)
        return Assign(found, FALSE), _Stretch((Assign(found, apply("bit_or", found, mask)),)), found

    def _if_any(self, mask: Expr, block: Block) -> Block:
        if mask == TRUE:
            return block
        reset, test, found = self._any(mask)
        return (reset, test, If(found, block))

    def _until_all_leave(self, loop: For | While, mask: Expr) -> Block:
        running, end = self._mask("running"), Label()
        leaving = replace_breaks(loop.body, (Assign(running, FALSE), Leave(end)))
        body = remove_regions((Region(end, leaving),))
        self.varying.update(set(assigned(body)) - set(assigned(loop.body)))
        reset, test, found = self._any(running)
        *steps, last = self.block((If(running, _unproved(body)),), TRUE)
        ending = [_Stretch(last.body + test.body)] if isinstance(last, _Stretch) else [last, test]
        whole = (reset, *steps, *ending, If(apply("not", found), (Break(),)), Poll())
        repeat = replace(loop, body=whole, carried=(*loop.carried, running))
        return (_Stretch((Assign(running, mask),)), repeat)
