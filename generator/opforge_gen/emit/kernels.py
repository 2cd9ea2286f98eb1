"""Renders the plan of an op as one Cython module."""

from collections import defaultdict
from typing import Any

from opforge_gen.diagnostics import Span
from opforge_gen.emit.environment import environment
from opforge_gen.emit.syntax import CALLABLE_NAMES, Speller, c_type, element_type, pointer_type
from opforge_gen.kernel.tree import ONE, ZERO, Stmt
from opforge_gen.plan.nodes import VariantPlan
from opforge_gen.plan.op import OpPlan


class _Marker:
    """Says where a statement comes from, unless the one before came from the same line."""

    def __init__(self) -> None:
        self._last = ""

    def __call__(self, span: Span | None) -> str:
        if span is None:
            return ""
        # A file's name may hold anything, and the comment must stay one line.
        place = f"{ascii(span.source.name)[1:-1]}:{span.line}"
        repeated, self._last = place == self._last, place
        return "" if repeated else place


def _kind(statement: Stmt) -> str:
    return type(statement).__name__


def module_context(plan: OpPlan) -> dict[str, Any]:
    """What the module's template needs. `functions` is in the order of the kernel table."""
    imports: defaultdict[str, set[str]] = defaultdict(set)
    functions: dict[str, str] = {}
    plans: dict[str, VariantPlan] = {}
    for number, entry in enumerate(plan.entries, start=1):
        overload = [f"overload{number}"] if len(plan.entries) > 1 else []
        for variant in entry.variants:
            name = "_".join(["run", *overload, *variant.dtypes])
            tasks = {task: f"{name}_loop{n}" for n, task in enumerate(variant.tasks, start=1)}
            parts = ("", "_captured", "_totals", "_merge", "_body", "_in", "_out")
            taken = [*CALLABLE_NAMES, *(task + part for task in tasks.values() for part in parts)]
            plans[name] = variant
            speller = Speller(imports, taken)
            functions[name] = (
                environment()
                .get_template("kernel_variant.pyx.j2")
                .render(
                    name=name,
                    variant=variant,
                    tasks=tasks,
                    may_overlap=entry.contract.in_place,
                    status=entry.status,
                    spell=speller,
                    mark=_Marker(),
                    kind=_kind,
                    c_type=c_type,
                    element_type=element_type,
                    pointer_type=pointer_type,
                    ZERO=ZERO,
                    ONE=ONE,
                )
            )
    return {
        "op": plan.name,
        "imports": {module: sorted(imports[module]) for module in sorted(imports)},
        "functions": functions,
        "plans": plans,
    }


def render_kernels(plan: OpPlan) -> str:
    return environment().get_template("kernel_module.pyx.j2").render(module_context(plan))
