"""The catalogue of the maths functions that kernels can call, which opforge.vmath implements."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class MathFunction:
    """A function that `opforge.vmath.<family>` has as `<name>_f32` and `<name>_f64`."""

    arity: int
    family: str
    cost: float  # nanoseconds an element, in a vectorised float32 loop
    # The plain form branches to libm for rare arguments. `<name>_near_f32` does not, and gives the
    # same result wherever `<name>_is_far_f32` is false.
    has_far: bool = False
    is_test: bool = False  # returns a bool


FUNCTIONS: Mapping[str, MathFunction] = {
    "abs": MathFunction(1, "basic", 0.05),
    "copysign": MathFunction(2, "basic", 0.05),
    "sqrt": MathFunction(1, "basic", 0.2),
    "isnan": MathFunction(1, "basic", 0.05, is_test=True),
    "isinf": MathFunction(1, "basic", 0.05, is_test=True),
    "isfinite": MathFunction(1, "basic", 0.05, is_test=True),
    "floor": MathFunction(1, "rounding", 0.05),
    "ceil": MathFunction(1, "rounding", 0.05),
    "trunc": MathFunction(1, "rounding", 0.05),
    "rint": MathFunction(1, "rounding", 0.05),
    "hypot": MathFunction(2, "hypot", 0.3),
    "exp": MathFunction(1, "exp", 0.4),
    "exp2": MathFunction(1, "exp", 0.3),
    "expm1": MathFunction(1, "expm1", 0.55),
    "log": MathFunction(1, "log", 0.5),
    "log2": MathFunction(1, "log", 0.5),
    "log10": MathFunction(1, "log", 0.55),
    "log1p": MathFunction(1, "log", 0.55),
    "pow": MathFunction(2, "pow", 2.95),
    "sin": MathFunction(1, "trig", 0.4, has_far=True),
    "cos": MathFunction(1, "trig", 0.4, has_far=True),
    "tan": MathFunction(1, "trig", 0.65, has_far=True),
    "asin": MathFunction(1, "asin", 0.35),
    "acos": MathFunction(1, "asin", 0.35),
    "atan": MathFunction(1, "atan", 0.45),
    "atan2": MathFunction(2, "atan", 0.7),
    "sinh": MathFunction(1, "hyperbolic", 0.7),
    "cosh": MathFunction(1, "hyperbolic", 0.55),
    "tanh": MathFunction(1, "tanh", 0.35),
    "erf": MathFunction(1, "erf", 0.45),
    "erfc": MathFunction(1, "erfc", 1.15),
    "lgamma": MathFunction(1, "lgamma", 1.4, has_far=True),
}
