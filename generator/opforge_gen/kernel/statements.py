"""Lowers Python statements."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from opforge_gen.kernel import names
from opforge_gen.kernel.calls import counter_name, dtype_of, lower_range, vector_to_sort
from opforge_gen.kernel.expressions import BINARY, Expressions
from opforge_gen.kernel.mistakes import did_you_mean
from opforge_gen.kernel.scope import Scope
from opforge_gen.kernel.scratch import sort_in_place
from opforge_gen.kernel.tree import (
    ONE,
    TRUE,
    ZERO,
    Apply,
    Assign,
    Block,
    Break,
    Element,
    Evaluate,
    Expr,
    Fail,
    For,
    If,
    Label,
    Leave,
    Local,
    Placeholder,
    Region,
    Store,
    Variable,
    While,
)
from opforge_gen.kernel.types import INT
from opforge_gen.kernel.values import Choice, Maybe, Row, Total, Value, describe
from opforge_gen.kernel.walk import writes

MAX_DETAILS = 16  # as in abi.pxd


def lower_body(scope: Scope, nodes: Sequence[ast.stmt]) -> None:
    lower = _Statements(scope)
    for node in nodes:
        scope.span = scope.locate(node)
        with scope.recovering(node):
            lower.statement(node)


class _Statements:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.lower = Expressions(scope)

    def block(self, nodes: Sequence[ast.stmt]) -> Block:
        span = self.scope.span
        with self.scope.collecting() as body:
            lower_body(self.scope, nodes)
        self.scope.span = span
        return tuple(body)

    def statement(self, node: ast.stmt) -> None:
        scope = self.scope
        match node:
            case ast.Assign():
                value = self.lower.value(node.value)
                if isinstance(value, Maybe | Total):
                    value = scope.scalar(value, scope.locate(node.value))
                if len(node.targets) > 1 or not isinstance(node.targets[0], ast.Name):
                    value = self._hold(value, node.targets)
                for target in node.targets:
                    self._assign(target, value)
            case ast.AugAssign() if type(node.op) in BINARY:
                self._update(node)
            case ast.AnnAssign(target=ast.Name() as target):
                self._annotate(node, target)
            case ast.If():
                self._branch(node)
            case ast.For(orelse=[]):
                self._for(node)
            case ast.While(orelse=[]):
                self._while(node)
            case ast.For() | ast.While():
                raise scope.mistake(node.orelse[0], "a loop cannot have an `else`", "use a flag")
            case ast.Break() | ast.Continue():
                if not scope.loops:
                    raise scope.mistake(node, "this is outside any loop", "use `return`")
                scope.emit(Break() if isinstance(node, ast.Break) else Leave(scope.loops[-1]))
            case ast.Return():
                self._return(node)
            case ast.Raise():
                self._raise(node)
            case ast.Assert():
                condition = self.lower.condition(node.test)
                with scope.collecting() as failure:
                    text = node.msg or ast.Constant(f"{ast.unparse(node.test)} is false")
                    scope.emit(self._failure("AssertionError", text))
                scope.emit(If(Apply("not", (condition,)), tuple(failure)))
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Expr(ast.Call(ast.Name("sort")) as call) if (
                "sort" not in scope.unit.library.functions
            ):
                sort_in_place(scope, vector_to_sort(self.lower, call))
            case ast.Expr():
                self._discard(node.value)
            case _:
                raise scope.mistake(
                    node,
                    "a kernel cannot use this kind of statement",
                    "it has assignments, `for`, `while`, `if`, `return` and `raise`; "
                    "a helper is a `function` entry",
                )

    def _hold(self, value: Value, targets: list[ast.expr]) -> Value:
        """The right side is evaluated before any target, which may change what it reads."""
        alone = len(targets) == 1 and isinstance(targets[0], ast.Subscript)
        if alone and not any(isinstance(part, ast.Call) for part in ast.walk(targets[0])):
            return value
        if isinstance(value, tuple):
            return tuple(self._hold(item, []) for item in value)
        if not isinstance(value, Row | Choice | str | None):
            value = self.scope.scalar(value, self.scope.span)
        return self.scope.freeze("held", value)

    def _discard(self, node: ast.expr) -> None:
        value = self.lower.value(node)
        if not isinstance(node, ast.Call):
            raise self.scope.mistake(node, "this value is never used", "assign it to an output")
        if isinstance(value, Expr):
            self.scope.emit(Evaluate(value))

    def _assign(self, target: ast.expr, value: Value) -> None:
        scope, span = self.scope, self.scope.locate(target)
        match target:
            case ast.Name():
                if isinstance(value, Row) and value.element.array.name == "scratch":
                    value.element.array.name = target.id
                scope.assign(target.id, value, span)
            case ast.Tuple() | ast.List():
                if not isinstance(value, tuple) or len(value) != len(target.elts):
                    raise scope.mistake(
                        target,
                        f"{describe(value)} cannot be unpacked into {len(target.elts)} targets",
                        "give one value for each target",
                    )
                for part, item in zip(target.elts, value, strict=True):
                    self._assign(part, item)
            case _:
                scope.emit(Store(self._element(target), scope.scalar(value, scope.span)))

    def _element(self, target: ast.expr) -> Element:
        element = self.lower.value(target)
        if not isinstance(element, Element):
            raise self.scope.mistake(
                target,
                f"this is {describe(element)}, and cannot be assigned",
                "assign one element at a time, in a loop",
            )
        return element

    def _update(self, node: ast.AugAssign) -> None:
        scope, op = self.scope, BINARY[type(node.op)]
        if isinstance(node.target, ast.Name):
            held = scope.lookup(node.target)
            if isinstance(held, Total) and op in ("add", "subtract"):
                parts = (scope.use(held.local), self.lower.number(node.value))
                scope.emit(Assign(held.local, Apply(op, parts, span=scope.span)))
            else:
                parts = (self.lower.number(node.target), self.lower.number(node.value))
                self._assign(node.target, Apply(op, parts, span=scope.span))
            return
        element = self._element(node.target)
        with scope.collecting() as effects:
            value = self.lower.number(node.value)
        old: Expr = element
        changed = {root for target in writes(tuple(effects)) for root in target.array.roots()}
        if not changed.isdisjoint(element.array.roots()):
            old = scope.temporary("old", element)
        scope.unit.output.extend(effects)
        scope.emit(Store(element, Apply(op, (old, value), span=scope.span)))

    def _annotate(self, node: ast.AnnAssign, target: ast.Name) -> None:
        dtype = dtype_of(self.lower, node.annotation)
        if self.scope.annotations.setdefault(target.id, dtype) != dtype:
            raise self.scope.mistake(
                node.annotation,
                f"`{target.id}` is already declared as {self.scope.annotations[target.id]}",
                "use a new name",
            )
        if node.value is not None:
            self._assign(target, self.lower.number(node.value))

    def _branch(self, node: ast.If) -> None:
        scope = self.scope
        condition: Expr = TRUE
        with scope.recovering():
            condition = self.lower.condition(node.test)
        then = self.block(node.body)
        scope.unsettle(node.body)
        otherwise = self.block(node.orelse)
        scope.unsettle([node])
        scope.emit(If(condition, then, otherwise))

    def _loop_body(self, node: ast.For | ast.While) -> Region:
        self.scope.loops.append(Label())
        body = self.block(node.body)
        self.scope.unsettle(node.body)
        return Region(self.scope.loops.pop(), body)

    def _for(self, node: ast.For) -> None:
        scope = self.scope
        loop = For(Variable("step", INT, declared=True), ZERO, ONE, ONE, ())
        with scope.recovering(node.target):
            loop.counter.name = counter_name(scope, node.target)
            loop = lower_range(self.lower, node.iter, loop.counter)
        scope.unsettle(node.body)
        with scope.collecting() as head, scope.recovering(node.target):
            if isinstance(node.target, ast.Name):
                self._assign(node.target, loop.counter)
        scope.emit(replace(loop, body=(*head, self._loop_body(node))))

    def _while(self, node: ast.While) -> None:
        scope = self.scope
        scope.unsettle(node.body)
        with scope.collecting() as head, scope.recovering():
            if not (isinstance(node.test, ast.Constant) and node.test.value):
                scope.emit(If(Apply("not", (self.lower.condition(node.test),)), (Break(),)))
        scope.emit(While((*head, self._loop_body(node))))

    def _return(self, node: ast.Return) -> None:
        scope = self.scope
        value = None if node.value is None else self.lower.value(node.value)
        if node.value is not None and value is not None:
            if not scope.callers:
                raise scope.mistake(
                    node.value, "a kernel returns nothing", "assign the result to an output"
                )
            items = value if isinstance(value, tuple) else (value,)
            if scope.results is None:
                scope.results = tuple(Local(f"{scope.callers[-1]}_result") for _ in items)
            if len(items) != len(scope.results):
                raise scope.mistake(
                    node.value,
                    f"an earlier `return` gives {len(scope.results)} values, not {len(items)}",
                    "return as many on every path",
                )
            for result, item in zip(scope.results, items, strict=True):
                scope.emit(Assign(result, scope.scalar(item, scope.locate(node.value))))
        scope.emit(Leave(scope.end))

    def _raise(self, node: ast.Raise) -> None:
        usage = 'write `raise ValueError("what went wrong")`'
        message: ast.expr | None = None
        match node:
            case ast.Raise(ast.Name() as kind, None):
                pass
            case ast.Raise(ast.Call(ast.Name() as kind, [] | [_] as args, []), None):
                message = next(iter(args), None)
            case _:
                raise self.scope.mistake(node, "this is not an exception with one message", usage)
        if kind.id not in names.EXCEPTIONS:
            raise self.scope.mistake(
                kind,
                f"`{kind.id}` is not a built-in exception",
                did_you_mean(kind.id, names.EXCEPTIONS, usage),
            )
        self.scope.emit(self._failure(kind.id, message or ast.Constant(kind.id)))

    def _failure(self, exception: str, text: ast.expr) -> Fail:
        message: list[str | Placeholder] = []
        values: list[Expr] = []
        for part in text.values if isinstance(text, ast.JoinedStr) else [text]:
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                message.append(part.value)
                continue
            if not isinstance(part, ast.FormattedValue):
                raise self.scope.mistake(
                    text, "a message is a string or an f-string", 'write `f"found {x}"`'
                )
            value, spec = self.lower.value(part.value), self._format_spec(text, part)
            if isinstance(value, str):
                message.append(value)
            elif isinstance(value, Choice):
                message.append(Placeholder(spec, value.choices))
                values.append(value.position)
            else:
                message.append(Placeholder(spec))
                values.append(self.scope.scalar(value, self.scope.locate(part.value)))
        if len(values) > MAX_DETAILS:
            raise self.scope.mistake(
                text, f"a message shows at most {MAX_DETAILS} values", "leave some out"
            )
        return Fail(exception, tuple(message), tuple(values))

    def _format_spec(self, text: ast.expr, part: ast.FormattedValue) -> str:
        match part.format_spec:
            case None | ast.JoinedStr([]):
                return ""
            case ast.JoinedStr([ast.Constant(str(spec))]):
                return spec
        raise self.scope.mistake(text, "a format must be literal", "write it out, as in `{x:.3f}`")
