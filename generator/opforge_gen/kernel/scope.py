"""The state of lowering: the names of one body, and the statements emitted so far."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from opforge_gen.diagnostics import DefinitionError, Diagnostic, Span
from opforge_gen.kernel import names
from opforge_gen.kernel.mistakes import FollowOnError, MistakeError
from opforge_gen.kernel.tree import (
    FALSE,
    ONE,
    TRUE,
    Apply,
    Array,
    Assign,
    Cast,
    Const,
    Element,
    Evaluate,
    Expr,
    Identity,
    Label,
    Local,
    Point,
    Stmt,
    Use,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL, INT, Scalar
from opforge_gen.kernel.values import Maybe, Row, Total, Value, describe
from opforge_gen.kernel.walk import map_operands
from opforge_gen.spec.model import Code, Library

MAX_STATEMENTS = 5000  # after helpers are inlined

Key = tuple[Span, str]  # a body, and a name in it


class RestartError(Exception):
    """Lowering has added to its `Hints`, and must begin again."""


@dataclass
class Hints:
    """What earlier attempts at lowering found out."""

    aliases: set[Key] = field(default_factory=set)  # the array that it names varies at run time
    doubtful: set[Key] = field(default_factory=set)  # it may be read before it is assigned


@dataclass
class Unit:
    """What a kernel shares with the helpers that are inlined into it."""

    library: Library
    hints: Hints
    lower_body: Callable[["Scope", Sequence[ast.stmt]], None]
    pieces: dict[Expr, tuple[Expr, Expr]] = field(default_factory=dict)  # offset and extent
    output: list[Stmt] = field(default_factory=list)
    mistakes: list[Diagnostic] = field(default_factory=list)
    abandoned: bool = False  # a statement was dropped
    keys: dict[Local, Key] = field(default_factory=dict)
    alias_sizes: dict[Local, Array] = field(default_factory=dict)
    emitted: int = 0


class Scope:
    def __init__(self, unit: Unit, code: Code, callers: tuple[str, ...] = ()) -> None:
        self.unit = unit
        self.code = code
        self.callers = callers  # the helpers being inlined, outermost first
        self.bindings: dict[str, Value] = {}
        self.fixed: dict[str, tuple[str, str]] = {}  # why a name cannot be assigned, and a fix
        self.annotations: dict[str, Scalar] = {}
        self.assigned = set(names.assigned_names(code.statements))
        self.unsettled: set[str] = set()  # bound differently on paths that meet here
        self.poisoned: set[str] = set()
        self.end = Label()
        self.loops: list[Label] = []
        self.results: tuple[Local, ...] | None = None
        self.span = code.span  # of the statement being lowered

    def locate(self, node: ast.stmt | ast.expr) -> Span:
        return Span.of(self.code.source, node)

    def mistake(self, node: ast.stmt | ast.expr, cause: str, suggestion: str) -> MistakeError:
        return MistakeError(self.locate(node), cause, suggestion)

    def emit(self, *statements: Stmt) -> None:
        self.unit.emitted += len(statements)
        if self.unit.emitted > MAX_STATEMENTS:
            cause = f"with its helpers inlined, this kernel has over {MAX_STATEMENTS} statements"
            raise DefinitionError([Diagnostic(self.span, cause, "use a loop, or split the op")])
        self.unit.output.extend(replace(made, span=made.span or self.span) for made in statements)

    @contextmanager
    def collecting(self) -> Iterator[list[Stmt]]:
        outer, self.unit.output = self.unit.output, []
        try:
            yield self.unit.output
        finally:
            self.unit.output = outer

    @contextmanager
    def recovering(self, *nodes: ast.AST) -> Iterator[None]:
        """Records a mistake, and silences later uses of what `nodes` would have assigned."""
        try:
            yield
        except (MistakeError, FollowOnError) as error:
            if isinstance(error, MistakeError):
                self.unit.mistakes.append(error.diagnostic)
            self.unit.abandoned = True
            self.poisoned.update(set(names.assigned_names(nodes)) - set(self.fixed))

    @contextmanager
    def hiding(self, name: str, value: Value) -> Iterator[None]:
        """Binds a name within a generator only."""
        outer = self.bindings, self.poisoned, self.unsettled
        self.bindings = self.bindings | {name: value}
        self.poisoned, self.unsettled = self.poisoned - {name}, self.unsettled - {name}
        try:
            yield
        finally:
            self.bindings, self.poisoned, self.unsettled = outer

    def temporary(self, name: str, value: Expr) -> Expr:
        """`value` as it is now, whatever is assigned later."""
        if isinstance(value, Const | Variable):
            return value
        variable = Variable(name)
        self.emit(Assign(variable, value))
        return variable

    def use(self, variable: Variable, span: Span | None = None) -> Expr:
        return Use(variable, span or self.span) if isinstance(variable, Local) else variable

    def is_bound(self, name: str) -> bool:
        return name in self.bindings or name in self.poisoned

    def lookup(self, node: ast.Name) -> Value:
        name, span = node.id, self.locate(node)
        if name in self.poisoned:
            raise FollowOnError
        if name in self.unsettled:
            return self._settle(node)
        if name in self.bindings:
            value = self.bindings[name]
            if isinstance(value, Row) and value.element.array.role == "alias":
                return Row(map_operands(value.element, lambda part: _moved(part, span)))
            return self.use(value, span) if isinstance(value, Variable) else value
        if name in self.assigned:
            raise MistakeError(
                span, f"`{name}` is used before it is assigned", "give it a value above this line"
            )
        if name in names.CONSTANTS:
            return constant(names.CONSTANTS[name])
        if name in names.CASTS:
            return names.CASTS[name]
        if name in names.BUILT_IN or name in self.unit.library.functions:
            raise MistakeError(span, f"`{name}` is not a value", f"call it, as in `{name}(...)`")
        raise MistakeError(span, f"`{name}` is not defined", self.suggest(name))

    def suggest(self, name: str) -> str:
        return names.suggest_name(name, [*self.bindings, *self.unit.library.functions])

    def _settle(self, node: ast.Name) -> Value:
        if not isinstance(self.bindings.get(node.id), Row):
            raise self.mistake(
                node,
                f"what `{node.id}` stands for depends on the path taken to this line",
                "only numbers and arrays can be reassigned in a branch or a loop",
            )
        self.unit.hints.aliases.add((self.code.span, node.id))
        raise RestartError

    def unsettle(self, nodes: Iterable[ast.AST]) -> None:
        """Paths meet here, and `nodes` ran on only some of them."""
        for name in names.assigned_names(nodes):
            held = self.bindings.get(name, TRUE)
            if not isinstance(held, Expr | Maybe | Total) and not self._is_alias(name):
                self.unsettled.add(name)

    def _is_alias(self, name: str) -> bool:
        return (self.code.span, name) in self.unit.hints.aliases

    def local(self, name: str, type_: Scalar | None = None) -> Local:
        made = Local(name, type_ or BOOL, declared=type_ is not None)
        self.unit.keys[made] = (self.code.span, name)
        return made

    def declare_doubtful(self) -> None:
        """Gives each name that may be read unassigned a flag, which its reads then test."""
        for name in sorted(self.assigned - set(self.bindings)):
            if (self.code.span, name) in self.unit.hints.doubtful:
                value, present = self.local(name), Local(f"has_{name}")
                self.emit(Assign(value, Identity("add")), Assign(present, FALSE))
                self.bindings[name] = Maybe(value, present, "assigned")

    def parameter(self, name: str, value: Value) -> None:
        """Binds an argument; a copy of it, if the body assigns to that name."""
        if isinstance(value, Maybe) and name in self.assigned:
            copy = Maybe(self.local(name), Local(f"has_{name}"), value.check)
            self.emit(Assign(copy.value, self.use(value.value)))
            self.emit(Assign(copy.present, self.use(value.present)))
            self.bindings[name] = copy
        elif name in self.assigned and isinstance(value, Expr | Row):
            self.assign(name, value, self.span)
        else:
            self.bindings[name] = self.freeze(name, value)

    def freeze(self, name: str, value: Value) -> Value:
        """`value` as it is now, whatever is assigned later."""
        match value:
            case Expr():
                return self.temporary(name, value)
            case tuple():
                return tuple(self.freeze(name, item) for item in value)
            case Row(element):
                element = map_operands(element, lambda part: self.temporary(f"{name}_at", part))
                if element.array.role == "alias":
                    copy = Array(name, element.type, "alias", sources=[element.array])
                    self.emit(Point(copy, replace(element, indices=())))
                    element = replace(element, array=copy)
                return Row(element)
        return value

    def scalar(self, value: Value, span: Span) -> Expr:
        match value:
            case Expr():
                return value
            case Maybe():
                parts = (self.use(value.value, span), self.use(value.present, span))
                return Apply(value.check, parts, span=span)
            case Total(local):
                raise MistakeError(
                    span,
                    f"`{local.name}` has no `...`, so it is a sum over the batch",
                    "only add to it with `+=`, or give it a batch",
                )
        fix = "index it, one element at a time" if isinstance(value, Row) else "use a number here"
        raise MistakeError(span, f"this is {describe(value)}, where a number is needed", fix)

    def assign(self, name: str, value: Value, span: Span) -> None:
        if name in self.fixed:
            raise MistakeError(span, *self.fixed[name])
        held = self.bindings.get(name)
        is_number = isinstance(value, Expr | Maybe | Total)
        if isinstance(held, Total):
            self.scalar(held, span)
        if name in self.bindings and is_number != isinstance(held, Expr | Maybe):
            raise MistakeError(
                span,
                f"`{name}` is {describe(held)} elsewhere, and {describe(value)} here",
                "use a new name",
            )
        if is_number:
            self._assign_number(name, self.scalar(value, span), span)
        elif isinstance(value, Row) and self._is_alias(name):
            self._point(name, value.element, span)
        else:
            self.bindings[name] = self.freeze(name, value)
            self.unsettled.discard(name)

    def _assign_number(self, name: str, value: Expr, span: Span) -> None:
        held = self.bindings.get(name)
        target = held.value if isinstance(held, Maybe) else held
        if not isinstance(target, Local):
            target = self.bindings[name] = self.local(name)
        if name in self.annotations:
            value = Cast(value, self.annotations[name], span)
            target.type, target.declared = self.annotations[name].widened, True
        self.emit(Assign(target, value))
        if isinstance(held, Maybe):
            # An `inout` that is None has nowhere to keep a value.
            is_own = isinstance(held.present, Local)
            self.emit(Assign(held.present, TRUE) if is_own else Evaluate(self.scalar(held, span)))

    def _point(self, name: str, row: Element, span: Span) -> None:
        held = self.bindings.get(name)
        if not isinstance(held, Row):
            alias = Array(name, row.type, "alias")
            sizes = [Local(name, INT, declared=True) for _ in range(row.rank)]
            steps = [Local(f"{name}_stride", INT, declared=True) for _ in range(row.rank - 1)]
            self.unit.alias_sizes.update(dict.fromkeys(sizes, alias))
            shape, strides = tuple(map(self.use, sizes)), (*map(self.use, steps), ONE)
            held = self.bindings[name] = Row(Element(alias, (), shape, strides))
        if (held.element.rank, held.element.type) != (row.rank, row.type):
            raise MistakeError(
                span,
                f"`{name}` is {describe(held)} of {held.element.type} elsewhere, "
                f"and {describe(Row(row))} of {row.type} here",
                "use a new name",
            )
        held.element.array.sources.append(row.array)
        self.emit(Point(held.element.array, row))
        parts = row.shape[-row.rank :] + row.strides[-row.rank :]
        for own, part in zip(held.element.shape + held.element.strides, parts, strict=True):
            if isinstance(own, Use):
                self.emit(Assign(own.local, part))


def _moved(expr: Expr, span: Span) -> Expr:
    return Use(expr.local, span) if isinstance(expr, Use) else expr
