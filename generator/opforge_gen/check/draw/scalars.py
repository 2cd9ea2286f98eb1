"""Finds sizes and attributes that satisfy an entry's `require`, by repairing a guess."""

import ast
import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from opforge_gen.check.cases import Skip, array_types, describe, evaluate, item_types, parse_formula
from opforge_gen.check.snippets import names_used, run_snippet, samples_in_order
from opforge_gen.spec.model import AttributeType, Entry, ListType, Parameter, RecordType

_ATTEMPTS = 60
_FIRM_ATTEMPTS = 30  # in these, the lengths asked for only creep upwards
_NEIGHBOURS = 40
_FLOATS = (0.5, 1.0, 2.0, 0.1, 0.9, 0.25, 1.5, 3.0)
_FAR_FLOATS = (0.0, 1e-3, 1e-6, 0.999, 10.0, 1e3, -0.5, -1.0, -10.0)

Values = dict[str, Any]


class Solver:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.attributes = {arg.name: arg for arg in entry.attributes}
        arrays = {arg.name for arg in entry.args} - set(self.attributes)
        # A sample that reads an array has to wait until that is drawn.
        self.samples = {
            name: code
            for name, code in samples_in_order(entry)
            if name in self.attributes and not names_used(code) & arrays
        }
        parameters = [*entry.args, *entry.outputs]
        self.shapes = [
            (parameter.name, type_.batched, [dim.text for dim in type_.dims])
            for parameter in parameters
            for type_ in array_types(parameter).values()
        ]
        self.lists = {
            f"len({arg.name})": arg.type for arg in entry.args if isinstance(arg.type, ListType)
        }
        derived = {name: formula.text for name, formula in entry.lets + entry.dynamic}
        formulas = [*derived.values(), *(each.text for each in entry.requires)]
        formulas += [dim for parameter in parameters for dim in _formulas(parameter)]
        self.derived = dict(_totals(entry, formulas)) | derived
        self.conditions = [(formula.text, "") for formula in entry.requires]
        self.conditions += [(f"{name} >= 0", "") for name in self.derived]
        self.conditions += [
            (f"({dim}) >= 0", name) for name, _, dims in self.shapes for dim in dims
        ]
        self.conditions += [(text, arg.name) for arg in entry.args for text in _implied(arg)]
        # A mixed list has both kinds, or another overload would take it.
        self.conditions += [
            (f"{name} >= {len(each.items)}", "") for name, each in self.lists.items()
        ]
        self.bounded = {name for each in entry.requires for name in self._inputs(each.text)}
        self._sides = {text: _sides(text) for text, _ in self.conditions}
        self._reads = {text: self._inputs(text) for text, _ in self.conditions}

    def solve(
        self,
        lengths: Mapping[str, int],
        absent: Collection[str],
        rng: np.random.Generator,
        *,
        count: int = 1,
        most: float = math.inf,
        daring: bool = False,
        defaults: bool = False,
    ) -> Values:
        """Sizes near `lengths`, derived sizes and attributes.

        Arrays have at most `most` elements in a batch of `count`, if that can be. Numbers that no
        `require` mentions are positive, unless `daring`.
        """
        lengths, problem = dict(lengths), ""
        for attempt in range(_ATTEMPTS):
            firm = attempt < _FIRM_ATTEMPTS
            values: Values = {size: int(rng.integers(2, 6)) for size in self.entry.sizes}
            values |= {name: int(rng.integers(1, 5)) for name in self.lists}
            values |= {name: length + attempt // 2 * firm for name, length in lengths.items()}
            for name, attribute in self.attributes.items():
                usual = attribute.has_default and (defaults or rng.random() < 0.3)
                values[name] = self._guess(
                    attribute, usual, max([0, *lengths.values()]), daring, rng
                )
            fixed = self._left_out(absent)
            values |= fixed
            problem = self._settle(values, absent, {*fixed, *(lengths if firm else ())}, rng)
            if problem:
                continue
            if self._largest(values, absent, count) <= most or max([0, *lengths.values()]) < 8:
                return values
            lengths = {name: length * 2 // 3 for name, length in lengths.items()}
        raise Skip("no valid sizes and attributes were found", problem)

    def repaired(
        self, values: Values, absent: Collection[str], keep: str, rng: np.random.Generator
    ) -> Values | None:
        """Valid values that are close to these, and the same in `keep`."""
        values = dict(values)
        return (
            None if self._settle(values, absent, {keep, *self._left_out(absent)}, rng) else values
        )

    def broken(self, values: Values, absent: Collection[str]) -> list[str]:
        """The conditions that do not hold. Brings the derived sizes in `values` up to date."""
        names: Values = {arg.name: None if arg.name in absent else True for arg in self.entry.args}
        names |= values
        for name, formula in self.derived.items():
            names[name] = values[name] = _attempt(formula, names)
        return [
            text
            for text, owner in self.conditions
            if owner not in absent and not _attempt(text, names)
        ]

    def _settle(
        self, values: Values, absent: Collection[str], fixed: set[str], rng: np.random.Generator
    ) -> str:
        """Changes `values` until they are valid. Returns what stands in the way, if anything."""
        broken = self._repair(values, absent, fixed, rng)
        sampled = [name for name in self.samples if name not in fixed]
        for name in sampled:
            try:
                value = run_snippet(self.samples[name], {**values, "rng": rng, "shape": ()})
            except Exception as error:
                return f"the sample of {name} raised {describe(error)}"
            values[name] = as_attribute(self.attributes[name], value)
        if sampled:
            broken = self._repair(values, absent, {*fixed, *sampled}, rng)
        return f"`{broken[0]}` does not hold" if broken else ""

    def _repair(
        self, values: Values, absent: Collection[str], fixed: set[str], rng: np.random.Generator
    ) -> list[str]:
        broken = self.broken(values, absent)
        while broken:
            for change in self._changes(broken[0], values, fixed, rng):
                trial = values | change
                if len(left := self.broken(trial, absent)) < len(broken):
                    values.update(trial)
                    broken = left
                    break
            else:
                break
        return broken

    def _changes(
        self, condition: str, values: Values, fixed: set[str], rng: np.random.Generator
    ) -> Iterator[Values]:
        names = [name for name in self._reads[condition] if values.get(name) is not None]
        for name in rng.permutation([name for name in names if name not in fixed]).tolist():
            old = values[name]
            candidates: list[Any]
            if isinstance(old, str):
                candidates = list(_attribute_type(self.attributes[name]).choices)
            elif isinstance(old, bool):
                candidates = [not old]
            elif isinstance(old, int):
                roots = [
                    round(root) + step
                    for root in self._roots(condition, name, values)
                    for step in (0, -1, 1)
                ]
                near = [old + sign * step for step in range(1, _NEIGHBOURS) for sign in (1, -1)]
                candidates = sorted([*near, *roots], key=lambda new: (new < 2, abs(new - old)))
            else:
                roots = sorted(self._roots(condition, name, values))
                between = [rng.uniform(low, high) for low, high in itertools.pairwise(roots)]
                beside = [root + sign * rng.random() for root in roots for sign in (1, -1)]
                candidates = [*between, *beside, *_FLOATS, *roots, *_FAR_FLOATS]
            yield from ({name: new} for new in candidates)

    def _roots(self, condition: str, name: str, values: Values) -> list[Any]:
        """Where the sides of each comparison would meet, were they linear in `name`."""
        moved = values | {name: values[name] + 1}
        self.broken(moved, ())
        roots = []
        for difference in self._sides[condition]:
            here, there = _attempt(difference, values), _attempt(difference, moved)
            if here is not None and there is not None and here != there:
                roots.append(values[name] - here / (there - here))
        return [root for root in roots if abs(root) < 2**62]

    def _guess(
        self,
        attribute: Parameter,
        usual: bool,
        longest: int,
        daring: bool,
        rng: np.random.Generator,
    ) -> Any:
        type_, default = _attribute_type(attribute), attribute.default
        if usual and default is not None:
            return default
        venture = (daring or attribute.name in self.bounded) and rng.random() < 0.3
        match type_.kind, default:
            case "enum", _:
                return type_.choices[rng.integers(len(type_.choices))]
            case "bool", _:
                return bool(rng.integers(2))
            case "int", _ if venture:
                return int(rng.integers(-2, 2 if daring else max(longest, 4) + 1))
            case "int", _:
                return int(rng.integers(1, 6))
            case "float", _ if venture:
                return float(rng.choice([0.0, -0.5, rng.normal()]))
            case "float", float() | int() if default:
                return default * rng.uniform(0.5, 1)
            case "float", _:
                return float(rng.choice([*_FLOATS, *rng.uniform(0.05, 1.5, 4)]))
        if attribute.has_default or attribute.name in dict(self.entry.samples):
            return default
        raise Skip(f"`{attribute.name}` is a {type_.kind}, which needs a line in `samples`")

    def _left_out(self, absent: Collection[str]) -> Values:
        """None for absent attributes, and 0 for the sizes that only absent arrays have."""
        if not absent:
            return {}
        bound = {
            name
            for arg in self.entry.args
            if arg.name not in absent
            for formula in _formulas(arg)
            for name in self._inputs(formula)
        }
        zeros = {size: 0 for size in self.entry.sizes if size not in bound}
        return zeros | {name: None for name in absent if name in self.attributes}

    def _largest(self, values: Values, absent: Collection[str], count: int) -> int:
        return max(
            (
                math.prod(evaluate(dim, values) for dim in dims) * (count if batched else 1)
                for name, batched, dims in self.shapes
                if name not in absent
            ),
            default=0,
        )

    def _inputs(self, formula: str) -> list[str]:
        """The sizes and attributes that a formula depends on."""
        found = []
        for node in ast.walk(parse_formula(formula)):
            if isinstance(node, ast.Name):
                found += (
                    self._inputs(self.derived[node.id]) if node.id in self.derived else [node.id]
                )
        return list(dict.fromkeys(found))


def as_attribute(attribute: Parameter, sample: Any) -> Any:
    """A sample as the plain Python value that the op takes."""
    value = (
        sample.item() if isinstance(sample, np.generic | np.ndarray) and not sample.ndim else sample
    )
    convert = {"int": int, "float": float, "bool": bool}.get(_attribute_type(attribute).kind)
    return value if convert is None or value is None else convert(value)


def _attribute_type(attribute: Parameter) -> AttributeType:
    assert isinstance(attribute.type, AttributeType)
    return attribute.type


def _record(parameter: Parameter) -> RecordType | None:
    return next((each for each in item_types(parameter) if isinstance(each, RecordType)), None)


def _totals(entry: Entry, formulas: list[str]) -> Iterator[tuple[str, str]]:
    """Each `sum(k)` with a formula for it, in which `k` is the mean over the list's items."""
    nodes = (node for formula in formulas for node in ast.walk(parse_formula(formula)))
    for total in (
        node.id for node in nodes if isinstance(node, ast.Name) and node.id[:4] == "sum("
    ):
        for arg in entry.args:
            if isinstance(arg.type, ListType) and total[4:-1] in _formulas(arg):
                yield total, f"len({arg.name}) * {total[3:]}"


def _formulas(parameter: Parameter) -> list[str]:
    dims = [dim.text for type_ in array_types(parameter).values() for dim in type_.dims]
    return [*dims, record.extent.text] if (record := _record(parameter)) else dims


def _implied(parameter: Parameter) -> Iterator[str]:
    """Rows need a height to lie in, and values a sequence."""
    if record := _record(parameter):
        yield f"{record.extent.text} >= 0"
        yield f"{record.extent.text} > 0 or ({record.fields[0][1].dims[0].text}) == 0"


def _sides(condition: str) -> list[str]:
    """`left - right` for each comparison in a condition."""
    return [
        ast.unparse(ast.BinOp(left, ast.Sub(), right))
        for node in ast.walk(ast.parse(condition, mode="eval"))
        if isinstance(node, ast.Compare)
        for left, right in itertools.pairwise([node.left, *node.comparators])
    ]


def _attempt(formula: str, names: Mapping[str, Any]) -> Any:
    try:
        return evaluate(formula, names)
    except (ArithmeticError, TypeError, NameError):
        return None
