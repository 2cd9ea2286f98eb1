"""Turns a recipe into a case."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from opforge import LoDTensor, SelectedRows
from opforge.arrays import NDArray
from opforge_gen.check.cases import FIELDS, Case, Skip, array_types, describe, is_inexact
from opforge_gen.check.draw.recipes import Recipe, is_batched
from opforge_gen.check.draw.scalars import Solver, Values, as_attribute
from opforge_gen.check.draw.values import draw_array, draw_integers, draw_offsets, draw_rows
from opforge_gen.check.snippets import names_used, run_snippet, samples_in_order
from opforge_gen.spec.model import ArrayType, CythonBody, Entry, ListType, Parameter, RecordType

_FAR = 10**6  # past the end of any array that is drawn


class Drawer:
    """Draws cases of an entry. `accepts(case)` tells which integers are valid as indices."""

    def __init__(self, entry: Entry, accepts: Callable[[Case], bool]) -> None:
        self.entry, self.accepts = entry, accepts
        self.solver = Solver(entry)
        self.samples = dict(entry.samples)
        arrays = {arg.name for arg in entry.args if array_types(arg)}
        needs: dict[str, set[str]] = {arg.name: set() for arg in entry.args}
        for path, code in entry.samples:
            name = path.partition(".")[0]
            needs[name] |= (names_used(code) & arrays) - {name}
        # Arguments that a sample ties together keep the whole batch, and their own values.
        self.linked = {each for name, used in needs.items() if used for each in (name, *used)}
        sampled = dict.fromkeys(key.partition(".")[0] for key, _ in samples_in_order(entry))
        self.order = [*(name for name in needs if name not in sampled), *sampled]

    def draw(
        self,
        recipe: Recipe,
        dtypes: Mapping[str, str],
        rng: np.random.Generator,
        pinned: tuple[str, Any] | None = None,
    ) -> Case:
        """`pinned` is an attribute and the value that it must have."""
        batch = recipe.batch if is_batched(self.entry) else ()
        chance = {"given": 0, "absent": 1, "random": 0.4}[recipe.options]
        absent = {arg.name for arg in self.entry.args if arg.optional and rng.random() < chance}
        scalars = self.solver.solve(
            recipe.lengths,
            absent,
            rng,
            count=math.prod(batch),
            most=recipe.most,
            daring=recipe.mood == "extreme",
            defaults=recipe.options == "absent",
        )
        if pinned:
            name, value = pinned
            absent.discard(name)
            repaired = self.solver.repaired(scalars | {name: value}, absent, name, rng)
            if repaired is None:
                raise Skip("no valid sizes and attributes were found", f"{name}={value!r}")
            scalars = repaired
        return self.fill(scalars, absent, batch, dtypes, recipe.mood, rng, recipe.broadcast)

    def fill(
        self,
        scalars: Values,
        absent: Collection[str],
        batch: tuple[int, ...],
        dtypes: Mapping[str, str],
        mood: str,
        rng: np.random.Generator,
        broadcast: bool = False,
    ) -> Case:
        """A case with these sizes and attributes."""
        if mood == "nonfinite":  # the op might never end on these, so it is asked about others
            case = self.fill(scalars, absent, batch, dtypes, "ordinary", rng, broadcast)
            floats = {
                path: x for path, x in case.arrays.items() if path in case.free and is_inexact(x)
            }
            drawn = {path: draw_array(mood, x.dtype, x.shape, rng) for path, x in floats.items()}
            return replace(case.with_arrays(drawn), mood=mood)
        entry = self.entry
        parameters = {arg.name: arg for arg in entry.args}
        sizes = {name: value for name, value in scalars.items() if name not in parameters}
        arguments = {name: scalars.get(name) for name in parameters}
        filler = _Filler(self, Case(entry, dtypes, batch, sizes, arguments, mood, frozenset()), rng)
        batches = self._batches(batch, absent, broadcast, rng)
        for name in self.order:
            parameter = parameters[name]
            if name in absent or name in self.solver.samples:
                continue
            if array_types(parameter):
                arguments[name] = filler.argument(parameter, batches.get(name, ()), arguments)
            elif name in self.samples:
                arguments[name] = as_attribute(parameter, filler.sample(name, (), arguments))
        attributes = {name: arguments[name] for name in self.solver.attributes}
        if broken := self.solver.broken(scalars | attributes, absent):
            raise Skip("a sample breaks a condition", f"`{broken[0]}`")
        batch = np.broadcast_shapes(*batches.values())
        return self._with_valid_indices(
            replace(filler.case, batch=batch, free=frozenset(filler.free)), rng
        )

    def _batches(
        self,
        batch: tuple[int, ...],
        absent: Collection[str],
        broadcast: bool,
        rng: np.random.Generator,
    ) -> dict[str, tuple[int, ...]]:
        """The batch of each batched argument that is given. One at least has all of it."""
        batched = [
            arg
            for arg in self.entry.args
            if arg.name not in absent and any(each.batched for each in array_types(arg).values())
        ]
        batches = dict.fromkeys((arg.name for arg in batched), batch)
        if broadcast and batched:
            del batched[rng.integers(len(batched))]
            for arg in batched:
                if not arg.inout and arg.name not in self.linked:
                    kept = batch[rng.integers(len(batch) + 1) :]
                    batches[arg.name] = tuple(size if rng.random() < 0.5 else 1 for size in kept)
        return batches

    def _with_valid_indices(self, case: Case, rng: np.random.Generator) -> Case:
        """Narrows integers to the widest ranges from 0 to a size that the op accepts."""
        suspects = {
            path: array
            for path, array in case.arrays.items()
            if path in case.free and array.dtype.kind in "iu" and array.size
        }
        unchecked = isinstance(self.entry.body, CythonBody)
        if not suspects or (not unchecked and (case.mood == "extreme" or self.accepts(case))):
            return case
        scalars = (*case.sizes.values(), *case.arguments.values())
        limits = sorted({value for value in scalars if type(value) is int and value > 0})

        def redrawn(base: Case, paths: Collection[str], within: range) -> Case:
            like = {path: suspects[path] for path in paths}
            return base.with_arrays(
                {path: draw_integers(within, x.dtype, x.shape, rng) for path, x in like.items()}
            )

        lowest = [*(range(limit) for limit in limits[:1]), range(1, 2), range(1)]
        narrow = next(filter(self.accepts, (redrawn(case, suspects, r) for r in lowest)), None)
        if narrow is None:
            if 0 in case.sizes.values():
                raise Skip("no valid integers were found, with a size of 0")
            narrow = redrawn(case, suspects, lowest[0])
            return replace(narrow, free=case.free - set(suspects))
        for path, array in suspects.items():
            # A reference takes negative indices, at which an unchecked body would misbehave.
            far = redrawn(narrow, [path], range(_FAR, _FAR + 1))
            original = narrow.with_arrays({path: array})
            if (not unchecked or self.accepts(far)) and self.accepts(original):
                narrow = original
                continue
            for limit in reversed(limits):
                highest = redrawn(narrow, [path], range(limit - 1, limit))
                wider = redrawn(narrow, [path], range(limit))
                if self.accepts(wider) and self.accepts(highest):
                    narrow = wider
                    break
            narrow = replace(narrow, free=narrow.free - {path})
        return narrow


class _Filler:
    """Draws the arrays of one case."""

    def __init__(self, drawer: Drawer, case: Case, rng: np.random.Generator) -> None:
        self.drawer, self.case, self.rng = drawer, case, rng
        self.free: set[str] = set()

    def argument(self, parameter: Parameter, batch: tuple[int, ...], known: Values) -> Any:
        name, type_ = parameter.name, parameter.type
        if not isinstance(type_, ListType):
            assert isinstance(type_, ArrayType | RecordType)
            return self._item(name, name, type_, batch, known)
        case, count = self.case, self.case.sizes[f"len({name})"]
        # Sizes that may differ from item to item keep their total, which conditions may use.
        shares = {
            size: self.rng.multinomial(count * case.sizes[size], [1 / count] * count).tolist()
            for size in type_.varying
        }
        items = []
        for at, kind in enumerate(self.rng.permutation(count) % len(type_.items)):
            self.case = replace(
                case, sizes={**case.sizes, **{size: shares[size][at] for size in shares}}
            )
            items.append(self._item(name, f"{name}[{at}]", type_.items[kind], batch, known))
        self.case = case
        return items

    def sample(self, key: str, shape: tuple[int, ...], known: Values) -> Any:
        names = {**self.case.dtypes_by_name, **self.case.sizes, **known}
        try:
            return run_snippet(self.drawer.samples[key], {"rng": self.rng, "shape": shape, **names})
        except Exception as error:
            raise Skip(f"the sample of {key} raised", describe(error)) from None

    def _item(
        self,
        name: str,
        path: str,
        type_: ArrayType | RecordType,
        batch: tuple[int, ...],
        known: Values,
    ) -> Any:
        if isinstance(type_, ArrayType):
            return self._array(name, path, type_, batch, known)
        if name in self.drawer.samples:
            whole = self.sample(name, (), known)
            if type(whole) not in FIELDS:
                raise Skip(f"the sample of {name} is not a {type_.kind}; sample its fields")
            return whole
        extent = self.case.size(type_.extent.text)
        count = self.case.core_shape(type_.fields[0][1])[0]
        fields = SimpleNamespace()
        for field, array_type in type_.fields:
            key = f"{name}.{field}"
            if field == "rows" and key not in self.drawer.samples:
                array = draw_rows(count, extent, self.rng)
            elif field == "offsets" and key not in self.drawer.samples:
                array = draw_offsets(count, extent, self.case.mood, self.rng)
            else:
                array = self._array(key, f"{path}.{field}", array_type, (), known | {name: fields})
            setattr(fields, field, array)
        try:
            if type_.kind == "SelectedRows":
                return SelectedRows(fields.rows, fields.value, extent)
            return LoDTensor(fields.values, [fields.offsets])
        except ValueError as error:
            raise Skip(f"the samples of {name} are not valid", str(error)) from None

    def _array(
        self, key: str, path: str, type_: ArrayType, batch: tuple[int, ...], known: Values
    ) -> NDArray:
        dtype, shape = self.case.dtype(type_), batch + self.case.core_shape(type_)
        if key not in self.drawer.samples:
            if key.partition(".")[0] not in self.drawer.linked:
                self.free.add(path)
            return draw_array(self.case.mood, dtype, shape, self.rng)
        sample = self.sample(key, shape, known)
        try:
            return np.broadcast_to(sample, shape).astype(dtype, order="C")
        except (TypeError, ValueError) as error:
            raise Skip(f"the sample of {key} has the wrong shape or type", str(error)) from None
