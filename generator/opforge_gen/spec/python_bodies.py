"""Settles what each name in a `python` body means, and how the body gives its results."""

import ast
import builtins
import symtable
import warnings
from dataclasses import replace

from opforge_gen.diagnostics import Span
from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted, suggest
from opforge_gen.spec.model import ArrayType, Code, Entry, Parameter, PythonBody
from opforge_gen.spec.op_calls import Ops, check_op_calls
from opforge_gen.spec.python_text import indented, own_nodes, returning, returning_expression

PROVIDED = ("np", "opforge", "LoDTensor", "SelectedRows")
_OF_PIECES = ("offset", "extent")
_BUILTINS = frozenset(dir(builtins)) | {"__file__"}


def link_python(entry: Entry, body: PythonBody, ops: Ops, mistakes: Mistakes) -> PythonBody:
    code = body.code
    _check_function(code)
    nodes = [node for statement in code.statements for node in ast.walk(statement)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    mentioned = {name.id for name in names}
    [function] = _symbols(f"def body():\n{indented(code.text)}").get_children()
    local = {symbol.get_name() for symbol in function.get_symbols() if symbol.is_local()}
    zeroed = [
        output.name
        for output in entry.outputs
        if _can_start_at_zero(entry, output) and _is_updated(output.name, nodes, local)
    ]
    uses = [name for name in entry.constants if name in mentioned]
    free = _globals(function) - {*(arg.name for arg in entry.args), *uses, *zeroed}

    try:
        context = _symbols(body.context)
    except SyntaxError as error:
        raise _invalid(code, error) from None
    defined = {symbol.get_name() for symbol in context.get_symbols() if symbol.is_local()}
    # An op named after a builtin may well be written with that builtin.
    visible = {name: ops[name] for name in ops if name != entry.name or name not in _BUILTINS}
    offered = {*visible, *PROVIDED, *_OF_PIECES} - defined
    if "import *" not in body.context:
        known = offered | defined | _BUILTINS
        for name in free - known:
            first = next((node for node in names if node.id == name), None)
            span = Span.of(code.source, first) if first else code.span
            mistakes.add(span, *_undefined(name, entry, sorted(offered | defined | local)))
    called = {name: visible[name] for name in (free & visible.keys()) - defined}
    check_op_calls(nodes, code.source, called, mistakes)

    _check_pieces(entry, code, nodes, (free & {*_OF_PIECES}) - defined - visible.keys())
    needed = sorted((free | _globals(context)) & offered)
    text = _with_results(entry, code, {*local, *zeroed})
    return replace(
        body,
        function=text,
        uses=tuple(uses),
        zeroed=tuple(zeroed),
        ops=tuple(name for name in needed if name in visible),
        provided=tuple(name for name in needed if name not in visible),
    )


def _check_function(code: Code) -> None:
    """Finds what parses, yet cannot be the body of a plain function."""
    for statement in code.statements:
        for node in own_nodes(statement):
            if isinstance(node, ast.Yield | ast.YieldFrom):
                span = Span.of(code.source, node)
                raise Mistake(span, "a `python` body cannot yield", "`return` the outputs")
    module = ast.parse("def body(): pass")
    vars(module.body[0]).update(body=list(code.statements))
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(module, "<body>", "exec")
    except SyntaxError as error:
        raise _invalid(code, error) from None


def _check_pieces(entry: Entry, code: Code, nodes: list[ast.AST], functions: set[str]) -> None:
    for node in nodes:
        match node:
            case ast.Call(ast.Name(name), arguments) if name in functions:
                if ", ".join(map(ast.unparse, arguments)) not in entry.constants:
                    cause = f"`{name}` takes the name of a dimension"
                    raise Mistake(Span.of(code.source, node), cause, f"write `{name}(n)`")


def _invalid(code: Code, error: SyntaxError) -> Mistake:
    line, column = error.lineno or code.span.line, error.offset or 1
    span = Span(code.source, line, column, line, column + 1)
    return Mistake(span, f"invalid Python: {error.msg}", "correct the syntax")


def _symbols(text: str) -> symtable.SymbolTable:
    with warnings.catch_warnings(action="ignore"):
        return symtable.symtable(text, "<body>", "exec")


def _globals(scope: symtable.SymbolTable) -> set[str]:
    found = {each.get_name() for each in scope.get_symbols() if each.is_global()}
    return found.union(*map(_globals, scope.get_children()))


def _can_start_at_zero(entry: Entry, output: Parameter) -> bool:
    dynamic = dict(entry.dynamic)
    return isinstance(output.type, ArrayType) and not any(
        dim.text in dynamic for dim in output.type.dims
    )


def _is_updated(name: str, nodes: list[ast.AST], local: set[str]) -> bool:
    """Whether the body works on an array of this name, and never makes one."""
    augmented = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    mentions = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
    stores = [node for node in mentions if isinstance(node.ctx, ast.Store)]
    if stores:
        return all(node in augmented for node in stores)
    is_parameter = any(isinstance(node, ast.arg) and node.arg == name for node in nodes)
    return bool(mentions) and name not in local and not is_parameter


def _undefined(name: str, entry: Entry, others: list[str]) -> tuple[str, str]:
    if name in entry.sizes:
        return f"{quoted(name)} differs from item to item", "read it from each item's shape"
    if name in dict(entry.dynamic):
        return f"{quoted(name)} is known only from the results", "work it out, and assign it"
    if name in (output.name for output in entry.outputs):
        return f"the output {quoted(name)} is never assigned", f"write `{name} = ...` first"
    known = [*(arg.name for arg in entry.args), *entry.constants, *others]
    advice = "use the arguments, the sizes, `np` and the package's ops, or import it"
    return f"{quoted(name)} is not defined", suggest(name, known, advice)


def _with_results(entry: Entry, code: Code, assigned: set[str]) -> str:
    names = [output.name for output in entry.outputs]
    missing = [name for name in names if name not in assigned]
    own = [node for statement in code.statements for node in own_nodes(statement)]
    if not names:
        return code.text.rstrip()
    if not missing:
        return returning(code.text, ", ".join(names))
    if any(isinstance(node, ast.Return) and node.value for node in own):
        return code.text.rstrip()
    if len(code.statements) == 1 and isinstance(code.statements[0], ast.Expr):
        return returning_expression(code.text).rstrip()
    if isinstance(code.statements[-1], ast.Raise):
        return code.text.rstrip()
    raise Mistake(
        Span.of(code.source, code.statements[-1]),
        f"this body gives no value for the output {quoted(missing[0])}",
        f"assign `{missing[0]}`, or end with `return`",
    )
