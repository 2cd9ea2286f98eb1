"""Renders the module of an op that has `cython` bodies, beside any `kernel` overloads."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opforge_gen.diagnostics import Span
from opforge_gen.emit.cython_body_arguments import (
    Argument,
    arguments_of,
    element_type,
    starts_in_memory,
    variable_of,
)
from opforge_gen.emit.cython_body_text import fitted
from opforge_gen.emit.environment import environment
from opforge_gen.emit.kernels import module_context
from opforge_gen.emit.literals import escaped
from opforge_gen.plan.contract import Contract
from opforge_gen.plan.op import OpPlan
from opforge_gen.spec.model import CythonBody, Entry, Op, PythonBody

_FUNCTION = re.compile(r"^(?=cdef (?!struct))", re.MULTILINE)


@dataclass(frozen=True)
class _Passage:
    """The author's text under a comment that says where it is from."""

    text: str
    lines: tuple[Span, ...]

    @classmethod
    def of(cls, text: str, lines: tuple[Span, ...], indent: str = "") -> "_Passage":
        comment = f"{indent}# {escaped(lines[0].source.name)}:{lines[0].line}"
        return cls(f"{comment}\n{text}\n", lines[: text.count("\n") + 1])


@dataclass(frozen=True)
class _Variant:
    name: str
    types: Mapping[str, str]  # the C type behind each type variable's name in the module
    arguments: tuple[Argument, ...]
    body: _Passage
    on_exit: str


def contract_of(entry: Entry) -> Contract:
    outputs = (operand for operand in entry.operands if operand.role == "output")
    return Contract(
        failures=(),
        elementwise=False,
        in_place=False,
        splits_loops=False,
        bounded=False,
        zeroed=frozenset(operand.name for operand in outputs if starts_in_memory(operand)),
        any_stride=frozenset(),
    )


def render_bodies(op: Op, plan: OpPlan) -> tuple[str, dict[int, Span]]:
    """The module, and the place in the definitions of each line that the author wrote."""
    context = module_context(plan)
    kernels = iter(context["functions"])
    preambles: dict[str, _Passage] = {}
    variants: dict[str, _Variant] = {}
    table: list[str] = []
    for number, entry in enumerate(op.entries, start=1):
        if isinstance(body := entry.body, CythonBody):
            if text := body.preamble.rstrip():
                preambles.setdefault(text, _Passage.of(text, body.preamble_lines))
            stem = f"{op.name}_overload{number}" if len(op.entries) > 1 else op.name
            for variant in _variants(entry, body, stem):
                variants[variant.name] = variant
                table.append(variant.name)
        elif not isinstance(body, PythonBody):
            table += [next(kernels) for _ in entry.variants]
    context |= {
        # Kernels expect C's division, and authors expect Cython's defaults.
        "functions": {
            name: _FUNCTION.sub("@cython.cdivision(True)\n", text)
            for name, text in context["functions"].items()
        },
        "preambles": preambles.values(),
        "types": {name: c for each in variants.values() for name, c in each.types.items()},
        "variants": variants,
        "table": table,
    }
    source = environment().get_template("cython_body_module.pyx.j2").render(context)
    passages = [*preambles.values(), *(variant.body for variant in variants.values())]
    return source, dict(_places(source, passages))


def _variants(entry: Entry, body: CythonBody, stem: str) -> Iterator[_Variant]:
    fields = {operand.name: variable_of(operand) for operand in entry.operands}
    for dtypes in entry.variants:
        aliases = {variable: f"{variable}__{dtype}" for variable, dtype in dtypes.items()}
        arguments = tuple(arguments_of(entry, dtypes))
        on_exit = "; ".join(f"{a.name}__out[0] = {a.stored}" for a in arguments if a.stored)
        yield _Variant(
            "__".join([stem, "_".join(dtypes.values()) or "body"]),
            {aliases[variable]: element_type(dtype) for variable, dtype in dtypes.items()},
            arguments,
            _Passage.of(fitted(body.text, fields | aliases, on_exit), body.lines, "    "),
            on_exit,
        )


def _places(source: str, passages: list[_Passage]) -> Iterator[tuple[int, Span]]:
    end = 0
    for passage in passages:
        start = source.index(passage.text, end)
        end = start + len(passage.text)
        yield from enumerate(passage.lines, start=source.count("\n", 0, start) + 2)
