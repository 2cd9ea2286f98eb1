"""Lowers an entry: binds its arguments, and wraps its body in the loop over the batch."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from opforge_gen.diagnostics import Diagnostic
from opforge_gen.kernel.expressions import Expressions
from opforge_gen.kernel.mistakes import MistakeError
from opforge_gen.kernel.scope import Scope, Unit
from opforge_gen.kernel.statements import lower_body
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Apply,
    Array,
    Assign,
    Block,
    Clear,
    Element,
    Expr,
    Fail,
    For,
    Identity,
    If,
    Kernel,
    Local,
    Origin,
    Placeholder,
    Region,
    Report,
    Stmt,
    Store,
    Variable,
    constant,
)
from opforge_gen.kernel.types import BOOL, FLOAT, INT, Scalar
from opforge_gen.kernel.values import Choice, Maybe, Record, Row, Total, Value
from opforge_gen.spec.model import (
    AttributeType,
    Code,
    DerivedBody,
    Entry,
    Formula,
    Operand,
    Parameter,
    RecordType,
)

_ATTRIBUTE_TYPES = {"int": INT, "enum": INT, "float": FLOAT, "bool": BOOL}


def is_elementwise(entry: Entry) -> bool:
    return entry.batched and not any(
        operand.type.batched and operand.type.dims for operand in entry.operands
    )


class EntryLowering:
    def __init__(self, unit: Unit, entry: Entry, code: Code, dtypes: Mapping[str, str]) -> None:
        self.entry = entry
        self.dtypes = dtypes
        self.scope = Scope(unit, code)
        self.inputs: list[tuple[Variable, Origin]] = []
        self.count = self._input("batch_size", INT, Origin("count"))
        self.element = Variable("element", INT, declared=True)
        self.slots = {name: self._slot(index, name) for index, name in enumerate(entry.slots)}
        self.core_strides = 0
        self.wholes = [self._whole(*numbered) for numbered in enumerate(entry.operands)]
        self.scalars: dict[str, Variable] = {}
        self.before: list[Stmt] = []
        self.after: list[Stmt] = []
        self.write_back: list[Stmt] = []  # ends each batch element

    def lower(self) -> Kernel:
        scope = self.scope
        with scope.collecting() as body:
            self._bind_names()
            assumptions = self._assumptions()
            self._bind_dynamic_sizes()
            if isinstance(self.entry.body, DerivedBody):
                self._bind_forward_outputs(self.entry.body.forward)
            scope.declare_doubtful()
            with scope.collecting() as own:
                lower_body(scope, scope.code.statements)
        scope.span = scope.code.span
        clears = [
            Clear(whole) for whole in self.wholes if whole.array.role == "output" and whole.rank
        ]
        steps = (*clears, *body, Region(scope.end, tuple(own)), *self.write_back)
        batch = For(self.element, ZERO, self.count if self.entry.batched else ONE, ONE, steps)
        whole_body = (*self.before, batch, *self.after)
        return Kernel(tuple(self.wholes), tuple(self.inputs), assumptions, self.element, whole_body)

    def _input(self, name: str, type_: Scalar, origin: Origin) -> Variable:
        variable = Variable(name, type_, declared=True)
        self.inputs.append((variable, origin))
        return variable

    def _slot(self, index: int, name: str) -> Expr:
        if name.isdecimal():
            return constant(int(name))
        kinds = {
            arg.name: arg.type.kind
            for arg in self.entry.args
            if isinstance(arg.type, AttributeType)
        }
        is_size = (
            name.startswith(("offset(", "extent("))
            or name in (*self.entry.sizes, *dict(self.entry.lets))
            or any(
                dim.text == name and not operand.parameter.optional
                for operand in self.entry.operands
                for dim in operand.type.dims
            )
        )
        return self._input(
            name.replace("(", "_").rstrip(")")
            if re.fullmatch(r"\w+(\(\w+\))?", name)
            else "length",
            _ATTRIBUTE_TYPES[kinds.get(name, "int")],
            Origin("size" if is_size else "value", index),
        )

    def _bind_names(self) -> None:
        scope, entry = self.scope, self.entry
        for variable, dtype in self.dtypes.items():
            scope.bindings[variable] = Scalar(dtype)
            scope.fixed[variable] = f"`{variable}` is a type variable", "use a new name"
        for name in (*entry.sizes, *dict(entry.lets)):
            size = scope.bindings[name] = self.slots[name]
            scope.fixed[name] = (
                f"`{name}` is a size, which a kernel cannot change",
                "use a new name",
            )
            offset = self.slots.get(f"offset({name})", ZERO)
            scope.unit.pieces[size] = offset, self.slots.get(f"extent({name})", size)
        for parameter in entry.args + entry.outputs:
            if isinstance(parameter.type, AttributeType):
                scope.parameter(parameter.name, self._attribute(parameter, parameter.type))
                continue
            wholes = {
                operand.name: whole
                for operand, whole in zip(entry.operands, self.wholes, strict=True)
                if operand.parameter is parameter
            }
            if isinstance(parameter.type, RecordType):
                rows = {name.partition(".")[2]: Row(whole) for name, whole in wholes.items()}
                self._bind_array(parameter.name, Record(rows))
                continue
            (whole,) = wholes.values()
            if whole.rank:
                self._bind_array(parameter.name, Row(whole))
            else:
                self._bind_scalar(parameter.name, whole)

    def _attribute(self, parameter: Parameter, type_: AttributeType) -> Value:
        value, present = self.slots[parameter.name], None
        assert isinstance(value, Variable)
        if parameter.optional:
            origin = Origin("has_value", self.entry.slots.index(parameter.name))
            present = self._input(f"has_{parameter.name}", BOOL, origin)
        if type_.kind == "enum":
            return Choice(value, type_.choices, present)
        return value if present is None else Maybe(value, present, "given")

    def _whole(self, index: int, operand: Operand) -> Element:
        """The part of an operand that one batch element sees."""
        name, declared = operand.name, operand.type
        element = Scalar(self.dtypes.get(declared.element, declared.element))
        array = Array(name, element, operand.role, declared.batched, not declared.dims)
        if operand.role == "output" and self.entry.batched and not declared.batched:
            array.role = "accumulator"
            if element.kind == "float":  # the runtime rounds a half-precision sum once
                array.element = element.widened
        if operand.parameter.optional:
            array.present = self._input(f"has_{name}", BOOL, Origin("has_data", index))
        shape = tuple(self.slots[dim.text] for dim in declared.dims)
        strides: tuple[Expr, ...] = tuple(
            self._input(f"{name}_stride", INT, Origin("stride", self.core_strides + axis))
            for axis in range(len(shape))
        )
        self.core_strides += len(shape)
        if not declared.batched:
            return Element(array, (), shape, strides, operand.parameter.span)
        step: Expr = ONE
        if not is_elementwise(self.entry):
            step = self._input(f"{name}_step", INT, Origin("step", index))
        shape, strides = (self.count, *shape), (step, *strides)
        return Element(array, (self.element,), shape, strides, operand.parameter.span)

    def _bind_array(self, name: str, value: Row | Record) -> None:
        self.scope.bindings[name] = value
        self.scope.fixed[name] = (
            f"`{name}` is an array, and cannot be assigned as a whole",
            f"assign its elements in a loop, as in `{name}[i] = ...`",
        )

    def _bind_scalar(self, name: str, element: Element) -> None:
        scope, array = self.scope, element.array
        present = array.present
        value: Expr = element
        if present is not None:
            value = Apply("select", (present, element, constant(False)))
        if array.role == "input":
            variable = self.scalars[name] = Variable(name)
            (scope.unit.output if array.batched else self.before).append(Assign(variable, value))
            scope.parameter(name, Maybe(variable, present, "given") if present else variable)
            return
        local = Local(name, element.type.widened, declared=True)
        span = scope.span
        if array.role == "accumulator":
            scope.bindings[name] = Total(local)
            self.before.append(Assign(local, Identity("add")))
            self.after.append(Store(element, Apply("add", (element, scope.use(local))), span=span))
            return
        scope.bindings[name] = Maybe(local, present, "given") if present else local
        # An `inout` without a batch keeps its value from one batch element to the next.
        start, end = (
            (scope.unit.output, self.write_back) if array.batched else (self.before, self.after)
        )
        start.append(Assign(local, value if array.role == "inout" else Identity("add")))
        store = Store(element, scope.use(local), span=span)
        end.append(store if present is None else If(present, (store,)))

    def _bind_dynamic_sizes(self) -> None:
        scope = self.scope
        for position, (name, bound) in enumerate(self.entry.dynamic):
            if name not in scope.assigned:
                cause = f"the kernel never assigns the dynamic size `{name}`"
                fix = f"count the results in `{name}`"
                scope.unit.mistakes.append(Diagnostic(bound.span, cause, fix))
            local = scope.bindings[name] = Local(name, INT, declared=True)
            scope.emit(Assign(local, ZERO))
            size, limit = scope.use(local), self.slots[name]
            message = (f"{name} is ", Placeholder(), ", outside 0 to its bound of ", Placeholder())
            refusal = Fail("ValueError", message, (size, limit), span=bound.span)
            outside = Apply("or", (Apply("<", (size, ZERO)), Apply(">", (size, limit))))
            self.write_back += [If(outside, (refusal,)), Report(position, size)]

    def _bind_forward_outputs(self, forward: Entry) -> None:
        """A gradient runs the forward body into locals, and then asks for their derivatives."""
        scope = self.scope
        own = {parameter.name for parameter in forward.args}
        extra = (p.name for p in self.entry.args + self.entry.outputs if p.name not in own)
        gradients = {name: scope.bindings.pop(name) for name in extra}
        results = {}
        for operand in forward.operands:
            if operand.role == "output":
                dtype = Scalar(self.dtypes.get(operand.type.element, operand.type.element))
                result = results[operand.name] = Local(operand.name, dtype.widened, declared=True)
                scope.bindings[operand.name] = result
                scope.emit(Assign(result, Identity("add")))
        for output in self.entry.outputs:
            source = self.scalars[output.name.removeprefix("grad_")]
            terms = [
                Apply("multiply", (seed, Apply("derivative", (scope.use(result), source))))
                for name, result in results.items()
                if f"grad_{name}" in gradients and (seed := self.scalars.get(f"grad_{name}"))
            ]
            total = reduce(lambda first, second: Apply("add", (first, second)), terms)
            gradient = gradients[output.name]
            if isinstance(gradient, Total):
                total = Apply("add", (scope.use(gradient.local), total))
                gradient = gradient.local
            assert isinstance(gradient, Local)
            self.write_back.insert(0, Assign(gradient, total, span=scope.code.span))

    def _assumptions(self) -> Block:
        """InferMeta as statements, from which the prover learns how the sizes relate."""
        entry = self.entry
        scope = Scope(replace(self.scope.unit, output=[]), self.scope.code)
        usable = {*self.slots} - {
            arg.name
            for arg in entry.attributes
            if arg.optional or arg.type not in (AttributeType("int"), AttributeType("bool"))
        }
        scope.bindings = {name: self.slots[name] for name in usable}
        dims = [
            (dim.text, dim)
            for operand in entry.operands
            for dim in operand.type.dims
            if not isinstance(dim.tree, ast.Name | ast.Constant) and not operand.parameter.optional
        ]
        # `let` and `require` see the whole of a dimension, of which a kernel may have a piece.
        whole = Scope(scope.unit, scope.code)
        whole.bindings = {
            name: self.slots.get(f"extent({name})", size) for name, size in scope.bindings.items()
        }
        facts: list[Stmt] = []
        for name, formula in dict((*entry.lets, *entry.dynamic, *dims)).items():
            if name in dict(entry.dynamic) and whole.bindings != scope.bindings:
                continue
            is_let = name in dict(entry.lets)
            slot = whole.bindings[name] if is_let else self.slots[name]
            value = _lower_formula(whole if is_let else scope, formula)
            if value is not None and isinstance(slot, Variable):
                facts.append(Assign(slot, value, span=formula.span))
        for formula in entry.requires:
            if (condition := _lower_formula(whole, formula)) is not None:
                facts.append(If(condition, (), (Fail("ValueError", ()),), span=formula.span))
        return tuple(facts)


def _lower_formula(scope: Scope, formula: Formula) -> Expr | None:
    """None if it mentions a float, an enum or an optional, of which the prover knows nothing."""
    try:
        for node in ast.walk(formula.tree):
            if isinstance(node, ast.Name) and node.id not in (*scope.bindings, "min", "max", "abs"):
                return None
        return Expressions(scope).number(formula.tree)
    except MistakeError:
        return None
