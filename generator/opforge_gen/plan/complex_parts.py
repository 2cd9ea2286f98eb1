"""Rewrites complex numbers as pairs of floats, which vectorise and reduce like any others."""

from dataclasses import replace

from opforge_gen.kernel.complex_maths import Pair, complex_operation
from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Allocate,
    Apply,
    Array,
    Assign,
    Block,
    Cast,
    Const,
    Element,
    Expr,
    For,
    If,
    Point,
    Stmt,
    Store,
    Variable,
    While,
    constant,
)
from opforge_gen.kernel.types import BOOL, INT
from opforge_gen.kernel.walk import map_blocks, map_expressions, map_operands, subexpressions
from opforge_gen.plan.nodes import Reserve, Zero

TWO = constant(2)


def split_complex(block: Block, floats: dict[Array, Array]) -> Block:
    """Adds to `floats` the array of floats that stands for each complex array."""
    return _Splitter(floats).block(block)


def _is_complex(expr: Expr) -> bool:
    return expr.type.kind == "complex"


class _Splitter:
    def __init__(self, floats: dict[Array, Array]) -> None:
        self.pairs: dict[Variable, tuple[Variable, Variable]] = {}
        self.floats = floats
        self.steps: list[Stmt] = []

    def block(self, block: Block) -> Block:
        outer, self.steps = self.steps, []
        for statement in block:
            first = len(self.steps)
            self._statement(map_blocks(statement, self.block))
            self.steps[first:] = [replace(s, span=statement.span) for s in self.steps[first:]]
        result, self.steps = tuple(self.steps), outer
        return result

    def _statement(self, statement: Stmt) -> None:
        match statement:
            case Assign(target, value) if _is_complex(target):
                parts = self._settled(self._pair(value), self._variables(target))
                self.steps += map(Assign, self._variables(target), parts)
                return
            case Store(target, value) if _is_complex(target):
                parts = self._pair(value)
                held = [self._hold(part) for part in parts]
                self.steps += map(Store, self._elements(target), held)
                return
            case Zero(target, length) if _is_complex(target):
                statement = replace(statement, length=apply("multiply", length, TWO))
            case Allocate(array, (length,)) if array.element.kind == "complex":
                doubled: Expr = Apply("checked_product", (length, TWO), INT)
                if isinstance(statement, Reserve):
                    doubled = apply("multiply", length, TWO)
                statement = replace(statement, array=self._floats(array), shape=(doubled,))
            case Point(alias) if alias.element.kind == "complex":
                statement = replace(statement, alias=self._floats(alias))
            case For(carried=carried) | While(carried=carried):
                kept = (self._variables(v) if _is_complex(v) else (v,) for v in carried)
                statement = replace(statement, carried=tuple(v for each in kept for v in each))
        self.steps.append(map_expressions(statement, self._real))

    def _settled(self, parts: Pair, targets: tuple[Variable, Variable]) -> Pair:
        """The imaginary part is computed first if it reads the real part's old value."""
        return (parts[0], self._copy(parts[1])) if targets[0] in subexpressions(parts[1]) else parts

    def _hold(self, value: Expr) -> Expr:
        return value if isinstance(value, Const | Variable) else self._copy(value)

    def _copy(self, value: Expr) -> Expr:
        held = Variable("part", value.type)
        self.steps.append(Assign(held, value))
        return held

    def _variables(self, variable: Variable) -> tuple[Variable, Variable]:
        real, imaginary = (
            Variable(f"{variable.name}_{s}", variable.type.real) for s in ("re", "im")
        )
        return self.pairs.setdefault(variable, (real, imaginary))

    def _floats(self, array: Array) -> Array:
        if array not in self.floats:
            made = self.floats[array] = replace(array, element=array.element.real, sources=[])
            made.sources += map(self._floats, array.sources)
        return self.floats[array]

    def _row(self, element: Element) -> Element:
        """The same place in an array of floats with one more axis, of size 2."""
        element = map_operands(element, self._real)
        strides = (*(apply("multiply", stride, TWO) for stride in element.strides), ONE)
        array = self._floats(element.array)
        return replace(element, array=array, shape=(*element.shape, TWO), strides=strides)

    def _elements(self, element: Element) -> list[Element]:
        row = self._row(element)
        return [replace(row, indices=(*row.indices, part)) for part in (ZERO, ONE)]

    def _real(self, expr: Expr) -> Expr:
        """A real expression, or a row, without the complex numbers inside it."""
        if not any(map(_is_complex, subexpressions(expr))):
            return expr
        match expr:
            case Element() if _is_complex(expr):
                return self._row(expr)
            case Cast(value) if _is_complex(value):  # only a test for zero is allowed
                return apply("or", *(convert(part, BOOL) for part in self._pair(value)))
            case Apply("select", (condition, then, otherwise)):
                return self._choose(condition, then, otherwise)[0]
            case Apply("and" | "or" as op, (left, right)):
                decided = constant(op == "or")
                return self._choose(left, *((right, decided) if op == "and" else (decided, right)))[
                    0
                ]
            case Apply(op, args) if _is_complex(args[0]):
                return complex_operation(op, [self._pair(arg) for arg in args], self._hold)[0]
        return map_operands(expr, self._real)

    def _pair(self, expr: Expr) -> Pair:
        part = expr.type.real
        match expr:
            case Const(value):
                return convert(constant(value.real), part), convert(constant(value.imag), part)
            case Variable():
                return self._variables(expr)
            case Element():
                return tuple(self._elements(expr))
            case Cast(value) if _is_complex(value):
                return tuple(convert(each, part) for each in self._pair(value))
            case Cast(value):
                return convert(self._real(value), part), convert(ZERO, part)
            case Apply("select", (condition, then, otherwise)):
                return self._choose(condition, then, otherwise)
            case Apply("complex", args):
                return tuple(map(self._real, args))
            case Apply("multiply" | "divide" as op, (left, Cast(scale))) if not _is_complex(scale):
                factor = self._hold(convert(self._real(scale), part))
                return tuple(apply(op, each, factor) for each in self._pair(left))
            case Apply("multiply", (Cast(scale) as left, right)) if not _is_complex(scale):
                return self._pair(replace(expr, args=(right, left)))
        assert isinstance(expr, Apply)
        return complex_operation(expr.op, [self._pair(arg) for arg in expr.args], self._hold)

    def _choose(self, condition: Expr, *arms: Expr) -> Pair:
        """A branch, as the steps of an arm may read memory that only its condition makes safe."""
        test = self._real(condition)
        chosen = Variable("chosen", arms[0].type)
        self.steps.append(If(test, *(self.block((Assign(chosen, arm),)) for arm in arms)))
        return self._variables(chosen) if _is_complex(chosen) else (chosen,)
