"""Plans every variant of an op, and sums up what they ask of the runtime."""

from dataclasses import dataclass

from opforge_gen.diagnostics import DefinitionError, Diagnostic, Span
from opforge_gen.kernel.compile import code_of, compile_kernel
from opforge_gen.kernel.entry import is_elementwise
from opforge_gen.kernel.tree import Fail
from opforge_gen.kernel.walk import statements
from opforge_gen.plan.contract import Contract, Detail, Failure
from opforge_gen.plan.nodes import VariantPlan
from opforge_gen.plan.variant import plan_variant
from opforge_gen.spec.model import Entry, Library, Op


@dataclass(frozen=True)
class EntryPlan:
    entry: Entry
    variants: tuple[VariantPlan, ...]
    contract: Contract

    def status(self, fail: Fail) -> int:
        return self.contract.failures.index(_failure(fail, self.entry.span)) + 1


@dataclass(frozen=True)
class OpPlan:
    name: str
    entries: tuple[EntryPlan, ...]

    @property
    def contracts(self) -> tuple[Contract, ...]:
        return tuple(entry.contract for entry in self.entries)


def plan_op(op: Op, library: Library) -> OpPlan:
    plans: list[EntryPlan] = []
    mistakes: list[Diagnostic] = []
    for entry in op.entries:
        try:
            plans.append(_plan_entry(entry, library))
        except DefinitionError as error:
            mistakes += error.diagnostics
        except RecursionError:
            cause = "with its helpers inlined, this kernel is nested too deeply"
            fix = "name the parts of long expressions, and replace long chains of `if` with a loop"
            mistakes.append(Diagnostic(code_of(entry).span, cause, fix))
    if len(plans) < len(op.entries):
        raise DefinitionError(mistakes)
    return OpPlan(op.name, tuple(plans))


def _plan_entry(entry: Entry, library: Library) -> EntryPlan:
    planned = [
        plan_variant(compile_kernel(entry, dtypes, library), tuple(dtypes.values()))
        for dtypes in entry.variants
    ]
    variants = tuple(variant for variant, _ in planned)
    needs = [need for _, need in planned]
    failures = dict.fromkeys(
        _failure(statement, entry.span)
        for variant in variants
        for function in variant.functions
        for statement in statements(function.body)
        if isinstance(statement, Fail)
    )
    reads_ahead = any(operand.type.dims for operand in entry.operands)
    contract = Contract(
        tuple(failures),
        elementwise=is_elementwise(entry),
        in_place=entry.batched and not reads_ahead and not any(need.repeats for need in needs),
        splits_loops=any(variant.tasks for variant in variants),
        bounded=all(need.bounded for need in needs),
        zeroed=frozenset().union(*(need.zeroed for need in needs)),
        any_stride=frozenset.intersection(*(need.any_stride for need in needs)),
    )
    return EntryPlan(entry, variants, contract)


def _failure(fail: Fail, otherwise: Span) -> Failure:
    values = enumerate(fail.values)
    message: list[str | Detail] = []
    for part in fail.message:
        if isinstance(part, str):
            message.append(part)
            continue
        index, value = next(values)
        kind = "enum" if part.choices else value.type.dtype
        message.append(Detail(index, kind, part.format_spec, part.choices))
    return Failure(fail.exception, tuple(message), fail.span or otherwise)
