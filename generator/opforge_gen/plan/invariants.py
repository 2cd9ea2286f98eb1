"""Guesses at what stays true of a loop's integers. `bounds` keeps the guesses that it can prove."""

from dataclasses import dataclass

from opforge_gen.kernel.tree import ONE, Apply, Assign, Block, For, Variable, While
from opforge_gen.kernel.walk import all_expressions, statements, variables_in
from opforge_gen.plan.knowledge import Knowledge, is_tracked
from opforge_gen.plan.prover import Linear

_MAX_VARIABLES = 4  # the guesses grow with the square of this


@dataclass(frozen=True)
class Invariant:
    """`sign * (variable - limit)` is at least 0."""

    variable: Variable
    sign: int
    limit: Linear
    per_trip: bool = False  # the limit grows by 1 with each iteration

    def slack(self, known: Knowledge, trips: Linear) -> Linear:
        limit = self.limit + trips if self.per_trip else self.limit
        return (known.exact(self.variable) - limit) * self.sign


def guess_invariants(loop: For | While, known: Knowledge) -> list[Invariant]:
    """Each holds before the first iteration."""
    checked = _checked_variables(loop.body)
    variables = [v for v in loop.carried if v in checked and v.type.kind == "int" and is_tracked(v)]
    starts = {variable: known.exact(variable) for variable in variables[:_MAX_VARIABLES]}
    guesses = [
        Invariant(variable, sign, limit)
        for variable in starts
        for limit in dict.fromkeys((Linear(), *starts.values()))
        for sign in (1, -1)
    ]
    if isinstance(loop, For) and loop.step == ONE:
        guesses += [Invariant(variable, -1, start, True) for variable, start in starts.items()]
    return [guess for guess in guesses if known.proves(guess.slack(known, Linear()))]


def _checked_variables(block: Block) -> set[Variable]:
    """Those on which an index check depends."""
    checks = [e for e in all_expressions(block) if isinstance(e, Apply) and e.op == "outside"]
    found = set(variables_in(*checks))
    for statement in reversed(list(statements(block))):
        if isinstance(statement, Assign) and statement.target in found:
            found.update(variables_in(statement.value))
    return found
