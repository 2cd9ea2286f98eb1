"""Decides which overload a call means, and in which dtypes it computes.

The decision rests on nothing but the names, kinds and dtypes of the arguments, which is what
lets an op remember it.
"""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .conversion import convert_argument, convert_option, dtype_of, items_of
from .cuts import UNCUT, Cuts
from .dtypes import BY_WIDTH, DEFAULT_OF_KIND, KINDS, WEAK_OF_KIND, choose, promote
from .refusal import Refusal
from .table import Attribute, Entry, List, Operand, Parameter, Table, operands_of


@dataclass
class Call:
    table: Table
    entry: Entry
    given: tuple[Any, ...]  # the positional arguments, then those passed by keyword
    keywords: tuple[str, ...]
    positions: Mapping[str, int]  # in `given`, of the arguments and options that were passed
    values: tuple[Any, ...]  # `given`, converted
    dtypes: dict[str, str]  # by type variable
    cuts: Cuts = UNCUT

    @property
    def converted(self) -> bool:
        return any(map(operator.is_not, self.given, self.values))

    @property
    def variant(self) -> int:
        """The kernel's position among those of the entry."""
        position = 0
        for variable in self.entry.types:
            if variable.of is None:
                chosen = variable.dtypes.index(self.dtypes[variable.name])
                position = position * len(variable.dtypes) + chosen
        return position

    def value(self, name: str) -> Any:
        if name in self.positions:
            return self.values[self.positions[name]]
        return self.entry.signature.parameters[name].default

    def option(self, name: str, default: Any) -> Any:
        return self.value(name) if name in self.entry.options else default

    def items(self, arg: Parameter) -> list[tuple[Parameter, Any]]:
        """The items of a list as arguments of their own; any other argument as it is."""
        value = self.value(arg.name)
        if value is None:
            return []
        return items_of(arg, value) if isinstance(arg.type, List) else [(arg, value)]

    def arguments(self) -> list[tuple[Parameter, Any]]:
        return [item for arg in self.entry.args for item in self.items(arg)]

    def inputs(self) -> list[tuple[Operand, Any]]:
        """The arrays and scalars that were passed, `inout` ones too."""
        return self._inputs

    @cached_property
    def _inputs(self) -> list[tuple[Operand, Any]]:
        return [
            (operand, getattr(value, operand.field) if operand.field else value)
            for arg, value in self.arguments()
            for operand in operands_of(arg, is_output=False)
        ]

    def dtype(self, operand: Operand) -> str:
        return self.dtypes.get(operand.type.element, operand.type.element)


def resolve(table: Table, given: tuple[Any, ...], keywords: tuple[str, ...]) -> Call:
    calls, refusals = [], []
    for entry in table.entries:
        try:
            calls.append(_match(table, entry, given, keywords))
        except Refusal as mismatch:
            refusals.append(mismatch)
    if calls:
        return calls[0] if len(calls) == 1 else min(calls, key=_distance)
    for refusal in refusals:
        if refusal.kind is not TypeError:
            raise refusal
    if len(set(map(str, refusals))) == 1:
        raise refusals[0]
    lines = [
        f"\n  ({', '.join(f'{arg.name}: {arg.type}' for arg in entry.args)}): {refusal}"
        for entry, refusal in zip(table.entries, refusals, strict=True)
    ]
    raise Refusal(TypeError, "no overload takes these arguments" + "".join(lines))


def _match(table: Table, entry: Entry, given: tuple[Any, ...], keywords: tuple[str, ...]) -> Call:
    positions = _positions(entry, len(given) - len(keywords), keywords)
    values = list(given)
    for arg in entry.args:
        if (position := positions.get(arg.name)) is not None:
            values[position] = convert_argument(entry, arg, given[position])
    for option in entry.options:
        if (position := positions.get(option)) is not None:
            values[position] = convert_option(entry, option, given[position])
    call = Call(table, entry, given, keywords, positions, tuple(values), {})
    inputs = call.inputs()
    for variable in entry.types:
        listed = variable.dtypes
        if variable.of is not None:
            listed = (variable.follows[call.dtypes[variable.of]],)
        members = [pair for pair in inputs if pair[0].type.element == variable.name]
        call.dtypes[variable.name] = _common_dtype(members, listed)
    for operand, value in inputs:
        if operand.type.element not in call.dtypes:
            _common_dtype([(operand, value)], (operand.type.element,))
    return call


def _positions(entry: Entry, positional: int, keywords: tuple[str, ...]) -> dict[str, int]:
    names = [arg.name for arg in entry.args]
    if positional > len(names):
        reason = f"too many positional arguments: {positional} for {entry.signature}"
        raise Refusal(TypeError, reason)
    positions = dict(zip(names, range(positional), strict=False))
    for position, keyword in enumerate(keywords, positional):
        if keyword not in entry.signature.parameters:
            reason = f"unexpected keyword argument {keyword!r}; the signature is {entry.signature}"
            raise Refusal(TypeError, reason)
        if positions.setdefault(keyword, position) != position:
            raise Refusal(TypeError, f"got multiple values for argument {keyword!r}")
    for arg in entry.args:
        if arg.name not in positions and arg.default is entry.signature.empty:
            raise Refusal(TypeError, f"missing the required argument {arg.name!r}")
    return positions


def _common_dtype(members: list[tuple[Operand, Any]], listed: tuple[str, ...]) -> str:
    if not members:
        return max(listed, key=lambda name: (name == "float64", BY_WIDTH.index(name)))
    found = {operand.name: dtype_of(value) for operand, value in members}
    supported = f"the supported types are {', '.join(listed)}"
    for name, dtype in found.items():
        if dtype not in KINDS:
            raise Refusal(TypeError, f"{name} is {dtype}; {supported}")
    updated = [operand.name for operand, _ in members if operand.written]
    if updated:
        fixed = found[updated[0]]
        if fixed not in listed:
            raise Refusal(TypeError, f"{updated[0]} is {fixed} and updated in place; {supported}")
        for name, dtype in found.items():
            if dtype != fixed and (name in updated or KINDS[dtype] > KINDS[fixed]):
                reason = f"{name} is {dtype}, but {updated[0]}, updated in place, is {fixed}"
                raise Refusal(TypeError, reason)
        return fixed
    promoted = promote(found.values())
    chosen = choose(promoted, listed)
    if chosen is None:
        described = " and ".join(f"{name} is {dtype}" for name, dtype in found.items())
        if promoted not in found.values():
            described += f", which promote to {promoted}"
        raise Refusal(TypeError, f"{described}; {supported}")
    return chosen


def _distance(call: Call) -> tuple[Any, ...]:
    """How far the arguments are from the overload's types, the weightiest difference first."""
    kinds = casts = widths = adapted = scalars = narrowing = 0
    for operand, value in call.inputs():
        source, target = dtype_of(value), call.dtype(operand)
        kinds += KINDS[target] != KINDS[source]
        default = DEFAULT_OF_KIND[KINDS[target]]
        shortfall = BY_WIDTH.index(default) - BY_WIDTH.index(target)
        position = call.positions.get(operand.parameter.name)  # an item of a list has none
        if position is not None and isinstance(call.given[position], list | tuple):
            adapted += BY_WIDTH.index(default) - BY_WIDTH.index(source)
        if source in WEAK_OF_KIND:
            scalars += 1  # an attribute is a closer match for one than an array is
            narrowing += shortfall
        elif source != target:
            casts += 1
            widths += BY_WIDTH.index(target) if KINDS[target] == KINDS[source] else shortfall
    for name, attribute in call.entry.attributes.items():
        is_number = attribute.kind in ("int", "float", "bool")
        if is_number and name in call.positions and call.value(name) is not None:
            source = dtype_of(call.value(name))
            kinds += KINDS[source] != KINDS[f"Python {attribute.kind}"]
            scalars += source not in WEAK_OF_KIND
    tie_break = [BY_WIDTH.index(call.dtype(operand)) for operand, _ in call.inputs()]
    declared = [arg.type for arg in call.entry.args]
    untyped = declared.count(Attribute("Any"))
    lists = [len(each.items) for each in declared if isinstance(each, List)]
    mixed = sum(lists) - len(lists)
    # A list fits a `list` argument better than it fits an array.
    return untyped, -len(lists), kinds, adapted, casts, widths, scalars, narrowing, mixed, tie_break
