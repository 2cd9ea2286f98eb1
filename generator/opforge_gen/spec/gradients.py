"""Checks `backward` against the whole package, and adds the ops that `auto` stands for."""

import ast
from dataclasses import replace

from opforge_gen.diagnostics import Span
from opforge_gen.spec.dtypes import GROUPS
from opforge_gen.spec.limits import MAX_OPERANDS
from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted, suggest
from opforge_gen.spec.model import (
    Backward,
    DerivedBody,
    Entry,
    Formula,
    Gradient,
    KernelBody,
    Parameter,
    TypeVariable,
    arrays_of,
)
from opforge_gen.spec.op_calls import Ops, check_op_calls

PROVIDED = ("LoDTensor", "SelectedRows")
_BUILTINS = ("abs", "bool", "float", "int", "len", "max", "min", "range", "zip")
_REAL = (*GROUPS["half"], *GROUPS["floating"])
_INEXACT = (*_REAL, *GROUPS["complex"])


def link_backward(entry: Entry, backward: Backward, ops: Ops, mistakes: Mistakes) -> Backward:
    _check_free(entry, entry.outputs, backward.span)
    grads = [f"grad_{output.name}" for output in entry.outputs]
    local = [*(each.name for each in entry.args + entry.outputs), *grads, *entry.constants]
    visible = {name: entries for name, entries in ops.items() if name not in local}
    mentioned: set[str] = set()
    for gradient in backward.gradients:
        expression = gradient.expression
        for arg in entry.args:
            if arg.name in gradient.inputs and not _may_hold(entry, arg, _INEXACT):
                cause = f"{quoted(arg.name)} is never a float, so it has no gradient"
                mistakes.add(expression.span, cause, "leave it out of `backward`")
        mentioned |= _check_names(expression, local, visible, mistakes)
        _check_count(gradient, visible, mistakes)
    return replace(
        backward,
        uses=tuple(name for name in local if name in mentioned),
        ops=tuple(sorted(mentioned & visible.keys())),
        provided=tuple(sorted(mentioned.intersection(PROVIDED) - {*local, *visible})),
    )


def derive(entry: Entry, span: Span) -> tuple[Backward, Entry]:
    """For `auto`: the entry of the hidden op, and the `backward` that calls it."""
    _check_derivable(entry, span)
    inputs = [arg for arg in entry.args if _may_hold(entry, arg, _REAL)]
    outputs = [output for output in entry.outputs if _may_hold(entry, output, _REAL)]
    if not inputs or not outputs:
        cause = f"this op has no float {'output' if inputs else 'argument'} to differentiate"
        raise Mistake(span, cause, "remove `backward`")
    _check_free(entry, (*inputs, *outputs), span)
    grads = tuple(Parameter(f"grad_{each.name}", each.type, each.span) for each in outputs)
    results = tuple(
        Parameter(f"grad_{arg.name}", replace(array, batched=entry.batched), arg.span)
        for arg in inputs
        for array in arrays_of(arg.type)
    )
    hidden = Entry(
        name=f"_{entry.name}_grad",
        overload=entry.overload,
        doc="",
        span=entry.span,
        types=_real_types(entry, {each.element for p in inputs for each in arrays_of(p.type)}),
        args=grads + entry.args,
        outputs=results,
        sizes=entry.sizes,
        lets=entry.lets,
        requires=entry.requires,
        dynamic=(),
        body=DerivedBody(entry),
    )
    if len(hidden.operands) > MAX_OPERANDS:
        cause = f"with their gradients, this op has more than {MAX_OPERANDS} arrays"
        raise Mistake(span, cause, "split the op, or write its gradients out")
    uses = tuple(arg.name for arg in hidden.args)
    text = f"{hidden.name}({', '.join(uses)})"
    call = Formula(text, ast.parse(text, mode="eval").body, span)
    gradient = Gradient(tuple(arg.name for arg in inputs), call, text)
    return Backward(span, True, (gradient,), uses, (hidden.name,)), hidden


def _may_hold(entry: Entry, parameter: Parameter, dtypes: tuple[str, ...]) -> bool:
    listed = {variable.name: variable.dtypes for variable in entry.types}
    return any(
        dtype in dtypes
        for array in arrays_of(parameter.type)
        for dtype in listed.get(array.element, (array.element,))
    )


def _check_free(entry: Entry, parameters: tuple[Parameter, ...], span: Span) -> None:
    taken = {*(each.name for each in entry.args + entry.outputs), *entry.constants}
    for parameter in parameters:
        if (name := f"grad_{parameter.name}") in taken:
            cause = f"{quoted(name)} is declared, but `backward` needs the name for a gradient"
            raise Mistake(span, cause, f"rename {quoted(name)} or {quoted(parameter.name)}")


def _check_names(expression: Formula, local: list[str], ops: Ops, mistakes: Mistakes) -> set[str]:
    """Returns the names that the expression takes from outside itself."""
    source, nodes = expression.span.source, list(ast.walk(expression.tree))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    known = [*local, *ops, *PROVIDED, *_BUILTINS]
    for node in nodes:
        match node:
            case ast.Name(name) if name not in known and name not in bound:
                advice = "use the package's ops, the arguments, the outputs and `grad_<output>`"
                advice = suggest(name, known, advice)
                if name == "np":
                    advice = "move the NumPy code into an op with a `python` body, and call that"
                cause = f"{quoted(name)} is not defined in `backward`"
                mistakes.add(Span.of(source, node), cause, advice)
            case ast.Call(ast.Name(name) as callee) if name in local and name not in bound:
                cause = f"{quoted(name)} is declared by this op, so it cannot be called here"
                mistakes.add(Span.of(source, callee), cause, "rename it, or the op that it hides")
            case ast.Lambda() | ast.NamedExpr() | ast.Await() | ast.Yield() | ast.YieldFrom():
                cause = f"{quoted(ast.unparse(node))} is not allowed in `backward`"
                raise Mistake(Span.of(source, node), cause, "move it into an op, and call that")
    check_op_calls(nodes, source, {name: ops[name] for name in ops.keys() - bound}, mistakes)
    return {name.id for name in names}


def _check_count(gradient: Gradient, ops: Ops, mistakes: Mistakes) -> None:
    wanted = len(gradient.inputs)
    match gradient.expression.tree:
        case ast.Call(ast.Name(name)) if ops.get(name):
            if any(not arrays_of(each.type) for entry in ops[name] for each in entry.outputs):
                return  # `Any` may be a tuple
            counts = [len(entry.outputs) for entry in ops[name]]
        case ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
            counts = [len(items)]
        case ast.Name() | ast.BinOp() | ast.UnaryOp() | ast.Constant():
            counts = [1]
        case _:
            return
    if wanted not in counts:
        mistakes.add(
            gradient.expression.span,
            f"this gives {counts[0]} value{'s' * (counts[0] != 1)} "
            f"for {wanted} argument{'s' * (wanted != 1)}",
            "list an argument for each value, as in `x, y: ...`, or pick one with `[0]`",
        )


def _check_derivable(entry: Entry, span: Span) -> None:
    advice = "write the gradients out, as in `x: my_grad(x, grad_y)`"
    if not isinstance(entry.body, KernelBody):
        raise Mistake(span, "`auto` can differentiate only a `kernel` body", advice)
    for parameter in entry.args + entry.outputs:
        if parameter.inout:
            problem = "is `inout`"
        elif any(array.dims for array in arrays_of(parameter.type)):
            problem = "has core dimensions"
        else:
            continue
        cause = f"`auto` cannot differentiate this op, because {quoted(parameter.name)} {problem}"
        raise Mistake(span, cause, advice, (parameter.span, "declared here"))


def _real_types(entry: Entry, differentiated: set[str]) -> tuple[TypeVariable, ...]:
    """The variables of differentiated arguments keep only their floats."""
    kept: dict[str, TypeVariable] = {}
    for variable in entry.types:
        if variable.of is not None:
            follows = tuple(
                rule for rule in variable.follows if rule[0] in kept[variable.of].dtypes
            )
            dtypes = tuple(dict.fromkeys(dtype for _, dtype in follows))
            variable = replace(variable, dtypes=dtypes, follows=follows)
        elif variable.name in differentiated:
            variable = replace(variable, dtypes=tuple(d for d in variable.dtypes if d in _REAL))
        kept[variable.name] = variable
    return tuple(kept.values())
