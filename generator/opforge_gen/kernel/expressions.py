"""Lowers Python expressions. What has effects is emitted as statements that run first."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from opforge_gen.kernel import calls
from opforge_gen.kernel.literals import integer_literal
from opforge_gen.kernel.mistakes import did_you_mean
from opforge_gen.kernel.scope import Scope
from opforge_gen.kernel.tree import (
    FALSE,
    Apply,
    Assign,
    Cast,
    Evaluate,
    Expr,
    If,
    Local,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL, INT, UINT64
from opforge_gen.kernel.values import Choice, Maybe, Record, Row, Value, describe
from opforge_gen.kernel.walk import reads_memory, writes

BINARY: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "modulo",
    ast.Pow: "pow",
    ast.LShift: "shift_left",
    ast.RShift: "shift_right",
    ast.BitAnd: "bit_and",
    ast.BitOr: "bit_or",
    ast.BitXor: "bit_xor",
}
_UNARY = {ast.USub: "negate", ast.UAdd: "positive", ast.Invert: "invert", ast.Not: "not"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}
_UNSUPPORTED: dict[type[ast.expr], tuple[str, str]] = {
    ast.Constant: ("this literal", "use a number that a float64 can hold"),
    ast.List: ("lists", "use a tuple, or scratch from `zeros(shape, dtype)`"),
    ast.ListComp: ("lists", "drop the brackets inside `sum`, `min` or `max`, or write a loop"),
    ast.Slice: ("slices", "loop over the indices; `x[i]` is a whole row"),
    ast.Lambda: ("lambdas", "write a `function` entry"),
    ast.GeneratorExp: ("generators outside `sum`, `min` and `max`", "write a loop"),
    ast.JoinedStr: ("f-strings outside `raise`", "move it into the `raise`"),
    ast.NamedExpr: ("`:=`", "assign on a line of its own"),
}


def _any_of(tests: list[Expr]) -> Expr:
    """Balanced, so that a long tuple is not a deep tree."""
    half = len(tests) // 2
    if not half:
        return tests[0] if tests else FALSE
    return Apply("or", (_any_of(tests[:half]), _any_of(tests[half:])))


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def number(self, node: ast.expr) -> Expr:
        return self.scope.scalar(self.value(node), self.scope.locate(node))

    def condition(self, node: ast.expr) -> Expr:
        if isinstance(node, ast.BoolOp):  # only the truth of each side matters here
            return self._short_circuit(node, self.condition)
        return Cast(self.number(node), BOOL, self.scope.locate(node))

    def values(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """Left to right: a helper that writes an array does not change what was read before."""
        found: list[Value] = []
        for node in nodes:
            with self.scope.collecting() as effects:
                value = self.value(node)
            if writes(tuple(effects)):
                found = [self.scope.freeze("earlier", earlier) for earlier in found]
            self.scope.unit.output.extend(effects)
            found.append(value)
        return found

    def numbers(self, nodes: Sequence[ast.expr]) -> tuple[Expr, ...]:
        return tuple(
            self.scope.scalar(value, self.scope.locate(node))
            for node, value in zip(nodes, self.values(nodes), strict=True)
        )

    def value(self, node: ast.expr) -> Value:
        span = self.scope.locate(node)
        if (whole := integer_literal(node)) is not None:
            return constant(whole if INT.limits[0] <= whole <= UINT64.limits[1] else float(whole))
        match node:
            case ast.Constant(bool() | float() | complex() as number):
                return constant(number)
            case ast.Constant(str() | None as word):
                return word
            case ast.Name():
                return self.scope.lookup(node)
            case ast.Tuple():
                return tuple(self.values(node.elts))
            case ast.BinOp() if type(node.op) in BINARY:
                return Apply(
                    BINARY[type(node.op)], self.numbers([node.left, node.right]), span=span
                )
            case ast.UnaryOp():
                lower = self.condition if isinstance(node.op, ast.Not) else self.number
                return Apply(_UNARY[type(node.op)], (lower(node.operand),), span=span)
            case ast.BoolOp():
                return self._short_circuit(node, self.number)
            case ast.IfExp():
                arms = (partial(self.number, arm) for arm in (node.body, node.orelse))
                return self._choose(node, self.condition(node.test), *arms)
            case ast.Compare():
                return self._compare(node, self.value(node.left), 0)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Call():
                return calls.lower_call(self, node)
        what, fix = _UNSUPPORTED.get(type(node), ("this kind of expression", "use plain loops"))
        raise self.scope.mistake(node, f"a kernel cannot use {what}", fix)

    def _choose(
        self, node: ast.expr, condition: Expr, then: Callable[[], Expr], other: Callable[[], Expr]
    ) -> Expr:
        with self.scope.collecting() as then_effects:
            first = then()
        with self.scope.collecting() as other_effects:
            second = other()
        if not then_effects and not other_effects:
            return Apply("select", (condition, first, second), span=self.scope.locate(node))
        chosen, span = Local("chosen"), self.scope.span
        self.scope.emit(
            If(
                condition,
                (*then_effects, Assign(chosen, first, span=span)),
                (*other_effects, Assign(chosen, second, span=span)),
            )
        )
        return self.scope.use(chosen)

    def _short_circuit(self, node: ast.BoolOp, lower: Callable[[ast.expr], Expr]) -> Expr:
        is_and = isinstance(node.op, ast.And)
        result = lower(node.values[0])
        for operand in node.values[1:]:
            result = self._join(node, is_and, result, partial(lower, operand))
        return result

    def _join(self, node: ast.expr, is_and: bool, left: Expr, right: Callable[[], Expr]) -> Expr:
        with self.scope.collecting() as effects:
            value = right()
        if not effects:
            return Apply("and" if is_and else "or", (left, value), span=self.scope.locate(node))
        result, span = Local("chosen"), self.scope.span
        rest = (*effects, Assign(result, value, span=span))
        so_far = Cast(self.scope.use(result), BOOL)
        self.scope.emit(Assign(result, left))
        self.scope.emit(If(so_far if is_and else Apply("not", (so_far,)), rest))
        return self.scope.use(result)

    def _compare(self, node: ast.Compare, left: Value, position: int) -> Expr:
        op, operand = node.ops[position], node.comparators[position]
        if isinstance(op, ast.In | ast.NotIn) and isinstance(operand, ast.List | ast.Set):
            operand = ast.copy_location(ast.Tuple(operand.elts, ast.Load()), operand)
        with self.scope.collecting() as effects:
            right = self.value(operand)
        if effects and isinstance(left, Expr) and reads_memory(left):
            left = self.scope.temporary("left", left)
        self.scope.unit.output.extend(effects)
        test = self._test(node, op, left, right)
        if position + 1 == len(node.ops):
            return test
        return self._join(node, True, test, lambda: self._compare(node, right, position + 1))

    def _test(self, node: ast.Compare, op: ast.cmpop, left: Value, right: Value) -> Expr:
        span = self.scope.locate(node)
        if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn):
            opposite = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}[type(op)]()
            return Apply("not", (self._test(node, opposite, left, right),), span=span)
        if isinstance(op, ast.Is):
            if right is not None:
                raise self.scope.mistake(node, "`is` only tests for None", "use `==`")
            return Apply("not", (self._presence(left),), span=span)
        if isinstance(op, ast.In):
            if not isinstance(right, tuple):
                raise self.scope.mistake(node, "`in` needs a tuple", "write `x in (a, b)`")
            return _any_of([self._test(node, ast.Eq(), left, item) for item in right])
        if isinstance(op, ast.Eq) and (isinstance(left, str) or isinstance(right, str)):
            if isinstance(right, str):
                return self._is_choice(node, left, right)
            return self._test(node, op, right, left)
        sides = (self.scope.scalar(left, span), self.scope.scalar(right, span))
        return Apply(_COMPARISONS[type(op)], sides, span=span)

    def _presence(self, value: Value) -> Expr:
        present: Variable | None = None
        if isinstance(value, Record):
            value = next(iter(value.fields.values()))
        if isinstance(value, Row):
            present = value.element.array.present
        elif isinstance(value, Choice) or (isinstance(value, Maybe) and value.check == "given"):
            present = value.present
        return constant(value is not None) if present is None else self.scope.use(present)

    def _is_choice(self, node: ast.Compare, value: Value, text: str) -> Expr:
        if isinstance(value, str):
            return constant(value == text)
        if not isinstance(value, Choice):
            raise self.scope.mistake(
                node, f"{describe(value)} is compared with a string", "only an enum has names"
            )
        if text not in value.choices:
            raise self.scope.mistake(
                node,
                f"`{text}` is not one of the choices of `{value.position.name}`",
                did_you_mean(text, value.choices, f"use one of {', '.join(value.choices)}"),
            )
        test = Apply("==", (value.position, constant(value.choices.index(text))))
        return Apply("and", (self._presence(value), test))

    def _subscript(self, node: ast.Subscript) -> Value:
        base = self.value(node.value)
        nodes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if isinstance(base, tuple):
            return self._item(node, base)
        if not isinstance(base, Row):
            raise self.scope.mistake(
                node.value,
                f"this is {describe(base)}, and cannot be indexed",
                "an argument with no core dimensions is a scalar; declare one, as in `T[..., n]`",
            )
        if len(nodes) > base.element.rank:
            raise self.scope.mistake(
                node,
                f"{describe(base)} is given {len(nodes)} indices",
                "index the core dimensions only: the kernel runs once per batch element",
            )
        indices: tuple[Expr, ...] = tuple(
            Apply("index", (index,), span=self.scope.locate(place))
            for place, index in zip(nodes, self.numbers(nodes), strict=True)
        )
        # Read once, so that the value which is checked is the one which is used.
        indices = tuple(self.scope.temporary("at", i) if reads_memory(i) else i for i in indices)
        element = replace(
            base.element, indices=base.element.indices + indices, span=self.scope.locate(node)
        )
        if element.rank == 0:
            return element
        self.scope.emit(Evaluate(element))
        return Row(element)

    def _item(self, node: ast.Subscript, items: tuple[Value, ...]) -> Value:
        try:
            return items[int(ast.literal_eval(node.slice))]
        except (ValueError, TypeError, IndexError):
            raise self.scope.mistake(
                node.slice,
                f"a tuple of {len(items)} needs a literal index below {len(items)}",
                "to index by a variable, use an array",
            ) from None

    def _attribute(self, node: ast.Attribute) -> Value:
        base = self.value(node.value)
        known: dict[str, Value] = {}
        if isinstance(base, Expr | Maybe) and node.attr in ("real", "imag"):
            span = self.scope.locate(node)
            return Apply(node.attr, (self.scope.scalar(base, span),), span=span)
        if isinstance(base, Record):
            known = dict(base.fields)
        elif isinstance(base, Row):
            shape = base.element.shape[len(base.element.indices) :]
            known = {"shape": shape, "dtype": base.element.type}
        if node.attr not in known:
            others = f"it has {' and '.join(known)}" if known else "use a function instead"
            raise self.scope.mistake(
                node,
                f"{describe(base)} has no `.{node.attr}`",
                did_you_mean(node.attr, known, others),
            )
        return known[node.attr]
