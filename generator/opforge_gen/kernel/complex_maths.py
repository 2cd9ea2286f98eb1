"""Operations on complex numbers, as formulas of their parts."""

from collections.abc import Callable
from functools import partial

from opforge_gen.kernel.operators import apply, convert
from opforge_gen.kernel.tree import ONE, ZERO, Expr, constant

Pair = tuple[Expr, ...]  # a real and an imaginary part; or one real result
Hold = Callable[[Expr], Expr]  # computes a value once, for a formula that uses it often

add, subtract, multiply, divide, select, negate = (
    partial(apply, op) for op in ("add", "subtract", "multiply", "divide", "select", "negate")
)
HALF = constant(0.5)


def complex_operation(op: str, operands: list[Pair], hold: Hold) -> Pair:
    # These keep their operands in sight, so that a sum is still seen to be a reduction.
    if op in ("add", "subtract", "negate"):
        return tuple(apply(op, *parts) for parts in zip(*operands, strict=True))
    a, b, *other = (hold(part) for operand in operands for part in operand)

    def then(next_op: str, *pairs: Pair) -> Pair:
        return complex_operation(next_op, list(pairs), hold)

    match op, other:
        case "real", _:
            return (a,)
        case "imag", _:
            return (b,)
        case "conjugate", _:
            return a, negate(b)
        case "abs", _:
            return (apply("hypot", a, b),)
        case "isnan" | "isinf" | "isfinite", _:
            return (apply("and" if op == "isfinite" else "or", apply(op, a), apply(op, b)),)
        case "==", [c, d]:
            return (apply("and", apply("==", a, c), apply("==", b, d)),)
        case "multiply", [c, d]:
            return subtract(multiply(a, c), multiply(b, d)), add(multiply(a, d), multiply(b, c))
        case "square", _:
            return then("multiply", (a, b), (a, b))
        case "cube", _:
            return then("multiply", then("square", (a, b)), (a, b))
        case "divide", [c, d]:
            return _divide(a, b, c, d, hold)
        case "sqrt", _:
            return _sqrt(a, b, hold)
        case "exp", _:
            size = hold(apply("exp", a))
            turned = select(apply("==", b, ZERO), b, multiply(size, apply("sin", b)))
            return multiply(size, apply("cos", b)), turned
        case "log", _:
            return apply("log", apply("hypot", a, b)), apply("atan2", b, a)
        case "pow", [c, d]:
            power = then("exp", then("multiply", (c, d), then("log", (a, b))))
            is_zero = hold(apply("and", apply("==", a, ZERO), apply("==", b, ZERO)))
            of_zero = convert(apply("and", apply("==", c, ZERO), apply("==", d, ZERO)), a.type)
            return select(is_zero, of_zero, power[0]), select(is_zero, ZERO, power[1])
        case "sin", _:
            return _product("sin", a, "cosh", b), _product("cos", a, "sinh", b)
        case "cos", _:
            return _product("cos", a, "cosh", b), negate(_product("sin", a, "sinh", b))
        case "sinh", _:
            return _product("sinh", a, "cos", b), _product("cosh", a, "sin", b)
        case "cosh", _:
            return _product("cosh", a, "cos", b), _product("sinh", a, "sin", b)
        case "tan", _:
            real, imaginary = then("tanh", (negate(b), a))
            return imaginary, negate(real)
    assert op == "tanh", op
    t, u = hold(apply("tanh", a)), hold(apply("tan", b))
    return then("divide", (t, u), (convert(ONE, a.type), multiply(t, u)))


def _product(first: str, a: Expr, second: str, b: Expr) -> Expr:
    return multiply(apply(first, a), apply(second, b))


def _divide(a: Expr, b: Expr, c: Expr, d: Expr, hold: Hold) -> Pair:
    """Smith's method: the divisor is scaled by its larger part, so nothing is squared."""
    wide = hold(apply(">=", apply("abs", c), apply("abs", d)))
    large, small = hold(select(wide, c, d)), hold(select(wide, d, c))
    first, second = hold(select(wide, a, b)), hold(select(wide, b, a))
    ratio = hold(select(apply("==", small, ZERO), ZERO, divide(small, large)))
    scale = hold(add(large, multiply(small, ratio)))
    turned = hold(divide(subtract(second, multiply(first, ratio)), scale))
    return divide(add(first, multiply(second, ratio)), scale), select(wide, turned, negate(turned))


def _sqrt(a: Expr, b: Expr, hold: Hold) -> Pair:
    """The larger part comes from a sum, and the smaller from a quotient, so nothing cancels."""
    mean = add(multiply(apply("abs", a), HALF), multiply(apply("hypot", a, b), HALF))
    large = hold(apply("sqrt", mean))
    small = hold(select(apply("==", b, ZERO), ZERO, divide(multiply(apply("abs", b), HALF), large)))
    right = hold(apply(">=", a, ZERO))
    return select(right, large, small), apply("copysign", select(right, small, large), b)
