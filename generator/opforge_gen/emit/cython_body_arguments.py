"""What one variant of a `cython` body receives, and where in `opforge.body_abi.Walk` it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opforge_gen.emit.literals import literal
from opforge_gen.spec.model import AttributeType, Entry, Operand, Parameter, RecordType

_C_TYPES = {
    "bool": "uint8_t",
    "float16": "float",
    "bfloat16": "float",
    "float32": "float",
    "float64": "double",
    "complex64": "float complex",
    "complex128": "double complex",
}
_ATTRIBUTE_TYPES = {"int": "int64_t", "float": "double", "bool": "bint", "enum": "str"}


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    value: str  # read once for the batch, unless it is a scalar operand's
    operand: int | None = None
    is_view: bool = False
    place: str = ""  # where an assigned value goes
    stored_type: str = ""
    stored: str = ""  # that value, as the body's function spells it
    present: str = ""  # the test for an optional operand
    bound: str = ""  # of a dynamic size


def element_type(dtype: str) -> str:
    return _C_TYPES.get(dtype, f"{dtype}_t")


def variable_of(operand: Operand) -> str:
    return operand.name.replace(".", "__")


def starts_in_memory(operand: Operand) -> bool:
    """Whether the body sees what the operand held before; else it starts from a literal 0."""
    return operand.role != "output" or bool(operand.type.dims) or not operand.type.batched


def arguments_of(entry: Entry, dtypes: Mapping[str, str]) -> Iterator[Argument]:
    for index, operand in enumerate(entry.operands):
        dtype = dtypes.get(operand.type.element, operand.type.element)
        yield (_view if operand.type.dims else _scalar)(operand, index, dtype)
    first_operands = {each.parameter.name: n for n, each in enumerate(entry.operands)}
    for arg in entry.args:
        if isinstance(arg.type, AttributeType):
            yield _attribute(arg, arg.type, entry.slots.index(arg.name))
        elif isinstance(arg.type, RecordType) and arg.optional:  # only for `is None`
            absent = f"walk.data[{first_operands[arg.name]}] == NULL"
            yield Argument(arg.name, "object", f"None if {absent} else ...")
    for name in (*entry.sizes, *dict(entry.lets)):
        yield Argument(name, "Py_ssize_t", f"walk.values[{entry.slots.index(name)}].integer")
    for index, name in enumerate(dict(entry.dynamic)):
        yield Argument(
            name,
            "Py_ssize_t",
            "0",
            place=f"walk.dynamic[{index}]",
            stored_type="Py_ssize_t",
            stored=name,
            bound=f"walk.values[{entry.slots.index(name)}].integer",
        )


def _view(operand: Operand, index: int, dtype: str) -> Argument:
    const = "const " if operand.role == "input" else ""
    axes = ", ".join([":"] * (len(operand.type.dims) - 1) + ["::1"])
    return Argument(
        variable_of(operand),
        f"{const}{element_type(dtype)}[{axes}]",
        f"<object>walk.elements[{index}]",
        operand=index,
        is_view=True,
    )


def _scalar(operand: Operand, index: int, dtype: str) -> Argument:
    name, element = variable_of(operand), element_type(dtype)
    place = f"(<{element}*>data{index})[0]"
    type_, value, stored, present = element, place, name, ""
    if dtype == "bool":
        type_, value, stored = "bint", f"{place} != 0", f"1 if {name} else 0"
    if not starts_in_memory(operand):
        value = "0"
    if operand.parameter.optional:
        type_, present = "object", f"data{index} != NULL"
        value, stored = f"<object>({value}) if {present} else None", f"({stored}) or 0"
    if operand.role == "input":
        return Argument(name, type_, value, index)
    return Argument(
        name, type_, value, index, place=place, stored_type=element, stored=stored, present=present
    )


def _attribute(arg: Parameter, declared: AttributeType, slot: int) -> Argument:
    type_ = _ATTRIBUTE_TYPES[declared.kind]
    value = f"walk.values[{slot}].{'real' if declared.kind == 'float' else 'integer'}"
    if declared.choices:
        value = f"{literal(declared.choices)}[{value}]"
    elif declared.kind == "bool":
        value = f"{value} != 0"
    if arg.optional:
        type_, value = "object", f"None if (walk.absent >> {slot}) & 1 else <object>({value})"
    return Argument(arg.name, type_, value)
