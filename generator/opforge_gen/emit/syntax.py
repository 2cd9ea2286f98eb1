"""Spells the types and expressions of a plan in Cython."""

import ctypes
import math
from collections import defaultdict

from opforge_gen.emit.naming import Namer
from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.kernel.tree import ZERO, Apply, Array, Cast, Const, Element, Expr, Variable
from opforge_gen.kernel.types import BOOL, DTYPES, FLOAT32, INT64, Scalar
from opforge_gen.plan.nodes import Task

_SUPPORT = {
    "checks": ("outside", "all_inside", "checked_product", "range_length", "rarely"),
    "arithmetic": ("min", "max", "square", "cube", "rounding_error", "corrected", "int_to_double"),
    "division": ("floor_divide", "modulo"),
    "integers": ("abs", "pow", "shift_left", "shift_right"),
    "groups": ("widen_group", "narrow_group", "stream_group", "prefetch_row"),
    "sorting": ("sort_key",),
    "host": ("run_loop", "borrow"),
}
_FUSED = (
    "sort_key",
    "min",
    "max",
    "square",
    "cube",
    "shift_left",
    "shift_right",
    "floor_divide",
    "modulo",
    "abs",
    "pow",
)
_SUPPORT_NAMES = {"min": "minimum", "max": "maximum", "abs": "integer_abs", "pow": "integer_pow"}
_MODULES = {op: f"opforge.kernel_support.{name}" for name, ops in _SUPPORT.items() for op in ops}

# What generated code may call, so that no variable takes one of these names.
CALLABLE_NAMES = frozenset(
    [_SUPPORT_NAMES.get(op, op) for op in _MODULES]
    + [
        f"{op}{form}_f{bits}"
        for op in FUNCTIONS
        for form in ("", "_near", "_is_far")
        for bits in (32, 64)
    ]
    + [name for half in ("float16", "bfloat16") for name in (f"{half}_to_f32", f"f32_to_{half}")]
    + ["only_float", "only_double", *(f"only_{dtype}_t" for dtype in DTYPES)]
    + [f"SORT_{dtype.upper()}" for dtype in DTYPES]
    + ["memset", "fma_f32", "fma_f64"]
)

_CONDITIONAL, _OR, _AND, _NOT, _COMPARISON, _BITS, _SUM, _PRODUCT, _UNARY, _ATOM = range(10)
_INFIX = {
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "bit_and": ("&", _BITS),
    "bit_or": ("|", _BITS),
    "bit_xor": ("^", _BITS),
    **{op: (op, _COMPARISON) for op in ("<", "<=", ">", ">=", "==")},
}
_C_TYPES = {
    "bool": "bint",
    "float16": "uint16_t",
    "bfloat16": "uint16_t",
    "float32": "float",
    "float64": "double",
}

Spelling = tuple[str, int]  # the text, and how tightly it binds


def c_type(type_: Scalar) -> str:
    return _C_TYPES.get(type_.dtype, f"{type_.dtype}_t")


def _holds_bytes(array: Array) -> bool:
    """NumPy's bools are any byte. A mask for lanes is 0 or 1, and as wide as a float32."""
    return array.element == BOOL and array.role != "lanes"


def element_type(array: Array) -> str:
    return "uint8_t" if _holds_bytes(array) else c_type(array.element)


def pointer_type(array: Array) -> str:
    read_only = any(root.role == "input" for root in array.roots())
    return f"{'const ' * read_only}{element_type(array)}*"


def _wish(thing: Variable | Array) -> str:
    """An operand without core dimensions leaves its name to the scalar that the kernel sees."""
    return f"{thing.name}_data" if isinstance(thing, Array) and thing.holds_scalars else thing.name


class Speller:
    """Spells the expressions of one variant, and notes what they need to be imported."""

    def __init__(self, imports: defaultdict[str, set[str]], taken: list[str]) -> None:
        self._imports = imports
        self._namers: defaultdict[Task | str, Namer] = defaultdict(lambda: Namer(taken))
        self._namer = self._namers[""]

    def enter(self, function: Task | str) -> None:
        """Each function has names of its own."""
        self._namer = self._namers[function]

    def field(self, task: Task, thing: Variable | Array) -> str:
        """A member of a task's structs. Cython leaves those unmangled, open to C's macros."""
        return f"v_{self._namers[task].name(thing, _wish(thing))}"

    def name(self, thing: Variable | Array) -> str:
        return self._namer.name(thing, _wish(thing))

    def parameter_type(self, array: Array, may_overlap: bool) -> str:
        if may_overlap or array.role in ("input", "alias"):
            return pointer_type(array)
        return self._import("opforge.kernel_support.pointers", f"only_{element_type(array)}")

    def sortable(self, type_: Scalar) -> str:
        return self._import("opforge.abi", f"SORT_{type_.dtype.upper()}")

    def support(self, op: str) -> str:
        return self._import(_MODULES[op], _SUPPORT_NAMES.get(op, op))

    def code(self, expr: Expr) -> str:
        return self._spell(expr)[0]

    def place(self, element: Element) -> str:
        return f"{self.name(element.array)}[{self.code(element.indices[0])}]"

    def address(self, element: Element) -> str:
        return self.name(element.array) if element.indices == (ZERO,) else f"&{self.place(element)}"

    def _import(self, module: str, name: str) -> str:
        self._imports[module].add(name)
        return name

    def _operand(self, expr: Expr, least: int) -> str:
        text, binds = self._spell(expr)
        return text if binds >= least else f"({text})"

    def _call(self, function: str, *args: Expr) -> Spelling:
        return f"{function}({', '.join(map(self.code, args))})", _ATOM

    def _spell(self, expr: Expr) -> Spelling:
        match expr:
            case Variable():
                return self.name(expr), _ATOM
            case Const():
                return _constant(expr)
            case Element():
                place = self.place(expr)
                return (
                    (f"{place} != 0", _COMPARISON) if _holds_bytes(expr.array) else (place, _ATOM)
                )
            case Cast():
                return self._cast(expr.value, expr.type)
        assert isinstance(expr, Apply)
        return self._apply(expr)

    def _cast(self, value: Expr, target: Scalar) -> Spelling:
        source = value.type
        if source.dtype == target.dtype:
            return self._spell(value)
        if target == BOOL:
            return f"{self._operand(value, _SUM)} != 0", _COMPARISON
        if source.kind == "float" and source.bits == 16:
            return self._call(self._import("opforge.vmath.half", f"{source.dtype}_to_f32"), value)
        if target.kind == "float" and target.bits == 16:
            return self._call(self._import("opforge.vmath.half", f"f32_to_{target.dtype}"), value)
        return f"<{c_type(target)}>{self._operand(value, _UNARY)}", _UNARY

    def _apply(self, expr: Apply) -> Spelling:
        op, args = expr.op, expr.args
        match op, args:
            case "select", (condition, then, otherwise):
                first, test, second = (self._operand(a, _OR) for a in (then, condition, otherwise))
                return f"{first} if {test} else {second}", _CONDITIONAL
            case "not", (Apply("==", (left, right)),):
                return f"{self._operand(left, _SUM)} != {self._operand(right, _SUM)}", _COMPARISON
            case "not", (operand,):
                return f"not {self._operand(operand, _UNARY)}", _NOT
            case "negate" | "invert", (operand,):
                return f"{'-' if op == 'negate' else '~'}{self._operand(operand, _ATOM)}", _UNARY
            case "and" | "or", (left, right):
                return f"{self._operand(left, _NOT)} {op} {self._operand(right, _NOT)}", _OR
            case "shift_right", (value, Const(count)) if 0 <= count < 64 and isinstance(
                value, Variable
            ):
                return f"{self.name(value)} >> {count}", _BITS
            case _, (left, right) if op in _INFIX:
                symbol, binds = _INFIX[op]
                least = max(binds, _SUM)
                second = self._operand(right, least + (binds >= _SUM))
                return f"{self._operand(left, least)} {symbol} {second}", binds
        if op == "fma":
            return self._call(self._import("opforge.vmath.bits", f"fma_f{expr.type.bits}"), *args)
        function = op.removesuffix("_near").removesuffix("_is_far")
        if function in FUNCTIONS and args[0].type.kind == "float":
            module = f"opforge.vmath.{FUNCTIONS[function].family}"
            return self._call(self._import(module, f"{op}_f{args[0].type.bits}"), *args)
        if op in _FUSED:
            return self._call(f"{self.support(op)}[{c_type(args[0].type)}]", *args)
        return self._call(self.support(op), *args)


def _constant(constant: Const) -> Spelling:
    value, type_ = constant.value, constant.type
    if type_ == BOOL:
        return str(value), _ATOM
    if type_.kind == "int":
        if type_.unsigned:
            return f"<uint64_t>{value}ULL", _UNARY
        if value == INT64.limits[0]:
            return "INT64_MIN", _ATOM
        return f"{value}{'LL' * (abs(value) >= 2**31)}", _UNARY
    text = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}.get(repr(value), repr(value))
    if type_ != FLOAT32:
        return (text if math.isfinite(value) else f"<double>{text}"), _UNARY
    if math.isfinite(value):
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        text = repr(next(short for short in shorter if ctypes.c_float(short).value == value))
    return f"<float>{text}", _UNARY
