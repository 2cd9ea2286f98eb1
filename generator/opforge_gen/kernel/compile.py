"""From a body's Python to its typed tree, one pass after another."""

from collections.abc import Mapping
from dataclasses import replace

from opforge_gen.diagnostics import DefinitionError, Diagnostic
from opforge_gen.kernel.access import check_access
from opforge_gen.kernel.derivatives import resolve_derivatives
from opforge_gen.kernel.entry import EntryLowering
from opforge_gen.kernel.exits import remove_regions
from opforge_gen.kernel.flow import Flow, split_locals
from opforge_gen.kernel.functions import check_functions
from opforge_gen.kernel.guards import add_guards
from opforge_gen.kernel.inference import infer_types
from opforge_gen.kernel.mistakes import MistakeError
from opforge_gen.kernel.scope import Hints, RestartError, Unit
from opforge_gen.kernel.statements import lower_body
from opforge_gen.kernel.tree import Kernel
from opforge_gen.spec.model import Code, DerivedBody, Entry, KernelBody, Library


def code_of(entry: Entry) -> Code:
    body = entry.body.forward.body if isinstance(entry.body, DerivedBody) else entry.body
    assert isinstance(body, KernelBody)
    return body.code


def compile_kernel(entry: Entry, dtypes: Mapping[str, str], library: Library) -> Kernel:
    """The typed tree for one choice of dtypes, with every check in place."""
    hints = Hints()
    while True:
        unit = Unit(library, hints, lower_body)
        try:
            kernel = EntryLowering(unit, entry, code_of(entry), dtypes).lower()
            flow = split_locals(kernel.body)
            if not unit.abandoned:  # else a dropped statement may have assigned them
                _check_assigned(unit, flow)
            break
        except RestartError:
            continue
    unit.mistakes.extend(check_access(flow.block, unit.alias_sizes))
    block = infer_types(flow.block, unit.mistakes)
    if unit.mistakes or unit.abandoned:
        raise DefinitionError(unit.mistakes or check_functions(library))
    if isinstance(entry.body, DerivedBody):
        try:
            block = resolve_derivatives(block)
        except MistakeError as error:
            raise DefinitionError([error.diagnostic]) from None
    assumptions = infer_types(kernel.assumptions, [])
    return replace(kernel, assumptions=assumptions, body=add_guards(remove_regions(block)))


def _check_assigned(unit: Unit, flow: Flow) -> None:
    """A number that only some paths assign is tested at run time; the rest are mistakes."""
    keys = {unit.keys[use.local] for use in flow.doubtful if use.local in unit.keys}
    if not flow.unassigned and not keys <= unit.hints.doubtful:
        unit.hints.doubtful |= keys
        raise RestartError
    for use in flow.unassigned + [use for use in flow.doubtful if use.local not in unit.keys]:
        local = use.local
        if local in unit.keys or local in unit.alias_sizes:
            cause = f"`{local.name}` can be used before it is assigned"
            unit.mistakes.append(Diagnostic(use.span, cause, "give it a value on every path"))
        elif local.name.endswith("_result"):
            cause = f"`{local.name.removesuffix('_result')}` can end without returning a value"
            unit.mistakes.append(Diagnostic(use.span, cause, "end every path with a `return`"))
