"""The modules that hold users' Python, as the pieces that `python_module.py.j2` arranges.

Each has users' names for its globals, so its own start with an underscore.
"""

from dataclasses import dataclass

from opforge_gen.diagnostics import Span
from opforge_gen.emit.literals import place, tuple_of
from opforge_gen.spec.model import Backward, Entry, Gradient, Op, PythonBody
from opforge_gen.spec.python_text import indented


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[str, ...]
    block: str  # indented
    place: str


@dataclass(frozen=True)
class PythonModule:
    name: str
    summary: str
    context: str
    provided: tuple[str, ...]
    ops: tuple[str, ...]
    functions: tuple[Function, ...]


def body_name(index: int) -> str:
    return f"_body_{index}"


def backward_name(index: int) -> str:
    return f"_backward_{index}"


def python_modules(op: Op) -> list[PythonModule]:
    """One for each `python` body, which may bring a file's globals, and one for the gradients."""
    modules = [
        _body_module(entry, entry.body, index)
        for index, entry in enumerate(op.entries)
        if isinstance(entry.body, PythonBody)
    ]
    rules = [(i, entry, entry.backward) for i, entry in enumerate(op.entries) if entry.backward]
    if rules:
        modules.append(
            PythonModule(
                f"_{op.name}_backward",
                f"The gradients of `{op.name}`.",
                "",
                tuple(sorted({name for _, _, backward in rules for name in backward.provided})),
                tuple(sorted({name for _, _, backward in rules for name in backward.ops})),
                tuple(_backward(*rule) for rule in rules),
            )
        )
    return modules


def differentiated(entry: Entry, backward: Backward) -> tuple[str, ...]:
    """The arguments that have a gradient, in their order."""
    named = {name for gradient in backward.gradients for name in gradient.inputs}
    return tuple(arg.name for arg in entry.args if arg.name in named)


def backward_parameters(entry: Entry, backward: Backward) -> tuple[str, ...]:
    named = differentiated(entry, backward)
    tested = [arg.name for arg in entry.args if arg.optional and arg.name in named]
    return tuple(dict.fromkeys([*backward.uses, *tested]))


def _body_module(entry: Entry, body: PythonBody, index: int) -> PythonModule:
    parameters = (*(arg.name for arg in entry.args), *body.uses, *body.zeroed)
    return PythonModule(
        f"_{entry.name}{body_name(index)}",
        f"The body of `{entry.name}`.",
        body.context.strip("\n"),
        body.provided,
        body.ops,
        (_function(body_name(index), parameters, body.function, body.code.span),),
    )


def _backward(index: int, entry: Entry, backward: Backward) -> Function:
    steps = [_assignment(entry, gradient) for gradient in backward.gradients]
    results = tuple_of([f"_d_{name}" for name in differentiated(entry, backward)])
    text = "\n".join([*steps, f"return {results}"])
    parameters = backward_parameters(entry, backward)
    return _function(backward_name(index), parameters, text, backward.span)


def _assignment(entry: Entry, gradient: Gradient) -> str:
    targets, value = [f"_d_{name}" for name in gradient.inputs], gradient.written
    assignment = f"{', '.join(targets)} = " + (f"(\n{value}\n)" if "\n" in value else value)
    if not all(arg.optional for arg in entry.args if arg.name in gradient.inputs):
        return assignment
    present = " or ".join(f"{name} is not None" for name in gradient.inputs)
    return f"{' = '.join(targets)} = None\nif {present}:\n{indented(assignment)}"


def _function(name: str, parameters: tuple[str, ...], text: str, span: Span) -> Function:
    return Function(name, parameters, indented(text), place(span))
