"""Whether the iterations of an outer loop can run in lockstep, one in each lane of a vector.

That pays where the inner loops vectorise badly: they are short, depend on their own earlier
iterations, or step across memory while the outer loop steps along it.
"""

from collections import Counter
from dataclasses import dataclass, replace

from opforge_gen.kernel.operators import all_of, apply
from opforge_gen.kernel.tree import (
    ONE,
    TRUE,
    WHOLE_ARRAY_STATEMENTS,
    ZERO,
    Assign,
    Block,
    Const,
    Expr,
    Fail,
    For,
    If,
    Store,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.walk import (
    all_expressions,
    assigned,
    breaks,
    contains,
    expressions,
    reads,
    reads_memory,
    rewrite_expressions,
    statements,
    subexpressions,
    variables_in,
    writes,
)
from opforge_gen.plan.dependence import LoopFacts
from opforge_gen.plan.hoisting import has_far_arguments
from opforge_gen.plan.lanes import LANES, VECTOR
from opforge_gen.plan.reductions import find_reductions
from opforge_gen.plan.specialise import is_innermost

# Inner loops shorter than these gain, if the lanes must gather; or if they may be few.
_SHORT_WHEN_STRIDED = constant(12)
_SHORT_IN_A_BATCH = constant(256)
_BATCH_LANES = constant(64)
_JAMMED = constant(4)


@dataclass(frozen=True)
class Lockstep:
    loop: For  # with its indices written out in terms of counters
    pays: Expr
    width: Const
    # The runtime cuts a batch anywhere. Where lanes round differently from the plain loop, the
    # last group must then be a narrower one.
    narrows: bool
    repeatable: bool  # running an iteration twice does no harm
    is_contiguous: bool = False  # neighbouring lanes touch neighbouring elements
    jams: bool = False  # the iterations stay scalars, and the inner loops are vectorised as ever


def varying_in(loop: For) -> set[Variable]:
    """The variables that may differ from lane to lane."""
    inner = [each for each in statements(loop.body) if isinstance(each, For)]
    changing = Counter(assigned((loop,)))
    varying = set(changing) - {each.counter for each in inner}
    if _diverges(varying, loop.body):
        return varying
    # What every lane computes alike from its inputs, such as a row number, is computed once.
    written = LoopFacts(loop).written
    carried = {variable for each in (loop, *inner) for variable in each.carried}
    for statement in (step for each in (loop, *inner) for step in each.body):
        if isinstance(statement, Assign) and changing[statement.target] == 1:
            sources = {root for load in reads((statement,)) for root in load.array.roots()}
            is_alike = varying.isdisjoint(variables_in(statement.value))
            if is_alike and written.isdisjoint(sources) and statement.target not in carried:
                varying.discard(statement.target)
    return varying


def is_uniform(varying: set[Variable], *exprs: Expr) -> bool:
    return varying.isdisjoint(variables_in(*exprs)) and not any(map(reads_memory, exprs))


def find_lockstep(loop: For, is_batch: bool) -> Lockstep | None:
    facts = LoopFacts(loop)
    inner = [s for s in statements(loop.body) if isinstance(s, For | While)]
    if not is_batch and _adds_rows(facts):
        return Lockstep(loop, TRUE, _JAMMED, narrows=False, repeatable=False, jams=True)
    if not inner or facts.obstacle or not _can_restart(facts, is_batch):
        return None
    if contains(loop.body, *WHOLE_ARRAY_STATEMENTS) or any(
        map(has_far_arguments, all_expressions(loop.body))
    ):
        return None
    if any(
        reduction.variable in assigned(each.body)
        for each in inner
        for reduction in facts.reductions
    ):
        return None
    counted = [each for each in inner if isinstance(each, For)]
    varying = varying_in(loop)

    def write_out(expr: Expr) -> Expr:
        value = facts.resolve(expr) if isinstance(expr, Variable) else expr
        plain = varying.isdisjoint(set(variables_in(value)) - {loop.counter})
        return value if plain and not reads_memory(value) else expr

    found = Lockstep(
        replace(loop, body=rewrite_expressions(loop.body, write_out)),
        TRUE,
        LANES,
        is_batch,
        _is_repeatable(facts),
    )
    counted = [s for s in statements(found.loop.body) if isinstance(s, For)]
    if any(each.parallel or not is_uniform(varying, *expressions(each)) for each in counted):
        return None
    contiguous = _walks_along(LoopFacts(found.loop, fixed=set(assigned(loop.body)) - varying))
    if contiguous is None and is_batch and _is_search(found.loop):
        return found
    if contiguous is None or (not contiguous and _diverges(varying, found.loop.body)):
        return None
    if contiguous and not is_batch:
        # With more to keep in each lane, fewer lanes fill the registers.
        return replace(found, width=VECTOR) if any(each.carried[1:] for each in inner) else found
    nested = (find_lockstep(each, is_batch=False) for each in counted)
    if not contiguous and any(better and better.pays == TRUE for better in nested):
        return None
    rivals = [each for each in counted if is_innermost(each)]
    shares = not is_batch and all(_shares_a_stream(each, loop.counter) for each in rivals)
    if not contiguous and (shares or all(map(_is_recurrence, counted))):
        return replace(found, width=_JAMMED, narrows=False, jams=True)
    if is_batch:
        if not contiguous:
            return None  # the runtime lays short rows side by side, for the kernel's other form
        found = replace(found, width=_BATCH_LANES, is_contiguous=True)
    if contiguous:
        rivals = [each for each in rivals if not LoopFacts(each).obstacle]
    counts = [apply("range_length", *expressions(each)) for each in rivals]
    if not set(assigned(loop.body)).isdisjoint(variables_in(*counts)):
        return None
    limit = _SHORT_IN_A_BATCH if contiguous else _SHORT_WHEN_STRIDED
    tests = dict.fromkeys(apply("<", count, limit) for count in counts)
    return replace(found, pays=all_of(*tests))


def _adds_rows(facts: LoopFacts) -> bool:
    """Each iteration updates the same row in one vector loop, so a few can share a pass over it."""
    match facts.loop.body:
        case (*steps, For() as row) if is_innermost(row) and not facts.loop.parallel:
            pass
        case _:
            return False
    own = LoopFacts(row)
    if facts.loop.carried or row.carried or own.obstacle or not own.writes or writes(tuple(steps)):
        return False
    if breaks(facts.loop.body) or contains(facts.loop.body, While, *WHOLE_ARRAY_STATEMENTS):
        return False
    place = own.writes[0]
    stores = [step.value for step in row.body if isinstance(step, Store)]
    updates = [load for load in facts.reads if not facts.written.isdisjoint(load.array.roots())]
    bounds_and_row = (*expressions(row), *place.indices[:-1])
    return (
        own.writes == updates == [place]
        and place in subexpressions(*stores)
        and place.indices[-1] is row.counter
        and not contains(tuple(steps), For)
        and all(facts.is_invariant(part) and not reads_memory(part) for part in bounds_and_row)
        and (
            place.array.role in ("output", "scratch", "accumulator")
            or not contains(facts.loop.body, Fail)
        )
    )


def _shares_a_stream(loop: For, outer: Variable) -> bool:
    """A reduction over data that all iterations of the outer loop read, and could load once."""
    shared = (variables_in(*element.indices) for element in reads(loop.body))
    is_shared = any(loop.counter in names and outer not in names for names in shared)
    return is_shared and len(find_reductions(loop)) == 1 and not contains(loop.body, Fail)


def _is_search(loop: For) -> bool:
    """Its loads wait for each other, as in a bisection, and those of other lanes fill the gaps."""
    inner = [each for each in statements(loop.body) if isinstance(each, For | While)]
    return all(isinstance(each, While) and not contains(each.body, Fail, Store) for each in inner)


def _is_recurrence(loop: For) -> bool:
    """It waits for its own results, so several can overlap."""
    is_float = (variable.type.kind == "float" for variable in loop.carried)
    return any(is_float) and not find_reductions(loop) and not contains(loop.body, If)


def _reads_no_result(facts: LoopFacts) -> bool:
    read = {root for element in facts.reads for root in element.array.roots()}
    return facts.written.isdisjoint(read)


def _is_repeatable(facts: LoopFacts) -> bool:
    return _reads_no_result(facts) and not facts.reductions


def _can_restart(facts: LoopFacts, is_batch: bool) -> bool:
    """After a failure the lanes run again one by one, to find the first that fails."""
    read = {root for element in facts.reads for root in element.array.roots()}
    # A batch element writes or clears all of its outputs before it reads them.
    fresh = {root for root in facts.written if is_batch and root.batched and root.role == "output"}
    keeps_nothing = all(root.role != "inout" and root not in read for root in facts.written - fresh)
    return keeps_nothing or not contains(facts.loop.body, Fail)


def _walks_along(facts: LoopFacts) -> bool | None:
    """Whether neighbouring lanes touch neighbouring elements; None if data decides which."""
    along = facts.loop.step == ONE
    for element in facts.reads + facts.writes:
        for index, stride in zip(element.indices, element.strides, strict=True):
            if (slope := facts.slope(index)) is None:
                return None
            along &= slope == ZERO or (slope, stride) == (ONE, ONE)
    return along


def _diverges(varying: set[Variable], block: Block) -> bool:
    """Whether some lanes can be idle while a loop runs."""
    return any(
        isinstance(statement, While)
        or (isinstance(statement, For) and breaks(statement.body))
        or (
            isinstance(statement, If)
            and contains((statement,), For, While)
            and not is_uniform(varying, statement.condition)
        )
        for statement in statements(block)
    )
