"""Calls a kernel body once for each batch element."""

from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from opforge import LoDTensor, SelectedRows
from opforge.dtypes import name_of
from opforge_gen.check.cases import Arrays, Case, Outcome, Skip, results_of
from opforge_gen.check.python import names
from opforge_gen.check.python.arrays import Array
from opforge_gen.check.python.numbers import dtype_of
from opforge_gen.check.python.rewriting import compile_body, hidden
from opforge_gen.check.snippets import TICK, fuel, names_used
from opforge_gen.spec.model import Code, Entry, Function, RecordType

_KERNEL = "the kernel"


class Interpreter:
    def __init__(self, entry: Entry, code: Code, functions: Mapping[str, Function]) -> None:
        self.entry = entry
        self.plain = names.functions()
        helpers = {helper.name: helper for helper in _helpers(code, functions)}
        callables = {*self.plain, *helpers} - {variable.name for variable in entry.types}
        if "sort" in helpers:
            callables.remove("sort in place")
        self.scalars = [
            operand.name
            for operand in entry.operands
            if operand.role != "input" and not operand.type.dims
        ]
        declared = {name: hidden(f"type of {name}") for name in self.scalars}
        declared |= {name: hidden("int") for name, _ in entry.dynamic}
        parameters = [each.name for each in entry.args + entry.outputs]
        parameters += [*entry.sizes, *dict(entry.lets + entry.dynamic)]
        self.modules = [
            compile_body(_KERNEL, parameters, code, callables, declared),
            *(
                compile_body(name, each.args, each.body, callables)
                for name, each in helpers.items()
            ),
        ]

    def run(self, case: Case, iterations: int, noise: names.Noise | None = None) -> Outcome:
        """Raises OutOfFuel after so many iterations of the batch and of loops."""
        entry = self.entry
        given = case.broadcast().copied().arrays
        outputs = {
            operand.name: np.zeros(
                case.batch * operand.type.batched + case.core_shape(operand.type),
                case.dtype(operand.type),
            )
            for operand in entry.operands
            if operand.role == "output"
        }
        arrays = given | outputs
        try:
            lengths = dict.fromkeys(dict(entry.dynamic), 0)
            has_inout = len(results_of(entry)) > len(entry.outputs)
            if has_inout or not outputs or any(array.size for array in outputs.values()):
                tick = fuel(iterations)
                lengths = self._over_batch(
                    self._kernel(case, arrays, tick, noise), case, arrays, tick
                )
            return self._results(case, arrays, lengths)
        except Skip:
            raise
        except NameError:  # also what Python calls an unassigned variable in a generator
            return UnboundLocalError()
        except Exception as error:
            return error

    def _kernel(
        self, case: Case, arrays: Arrays, tick: Callable[[], bool], noise: names.Noise | None
    ) -> Callable[..., dict[str, Any]]:
        functions = names.functions(noise) if noise else self.plain
        space = {hidden(name): function for name, function in functions.items()}
        space |= names.VALUES | {name: dtype_of(dtype) for name, dtype in case.dtypes.items()}
        space[TICK] = tick
        for name in set(self.scalars) & set(arrays):
            computed = np.dtype(Array(arrays[name]).dtype.computed)
            space[hidden(f"type of {name}")] = dtype_of(name_of(computed))
        for module in self.modules:
            exec(module, space)
        return space[hidden(_KERNEL)]

    def _over_batch(
        self,
        kernel: Callable[..., dict[str, Any]],
        case: Case,
        arrays: Arrays,
        tick: Callable[[], bool],
    ) -> dict[str, int]:
        """Runs the kernel on `arrays`. Returns the dynamic sizes."""
        entry = self.entry
        wrapped = {path: Array(array) for path, array in arrays.items()}
        batched = [path for path in arrays if case.type_of(path).batched]
        lengths = dict.fromkeys(dict(entry.dynamic), 0)
        values: dict[str, Any] = {**case.arguments, **case.sizes, **lengths}
        for path, array in wrapped.items():
            name, _, field = path.partition(".")
            if field and not isinstance(values.get(name), SimpleNamespace):
                values[name] = SimpleNamespace()
            if field:
                setattr(values[name], field, array)
            elif path not in batched:
                values[name] = array if array.shape else array[()]
        scalars = [name for name in self.scalars if name in arrays]
        for index in np.ndindex(case.batch):
            tick()
            values |= {path: wrapped[path][index] for path in batched}
            left = kernel(**values)
            for name in scalars:
                if name in batched:
                    wrapped[name][index] = left[name]
                else:
                    values[name] = left[name]
            lengths = {name: left[name] for name in lengths}
        for name in scalars:
            if name not in batched:
                wrapped[name][()] = values[name]
        return lengths

    def _results(self, case: Case, arrays: Arrays, lengths: dict[str, int]) -> Arrays:
        if not all(0 <= length <= case.sizes[name] for name, length in lengths.items()):
            raise ValueError
        results = {
            operand.name: arrays[operand.name][
                ..., *(slice(lengths.get(dim.text)) for dim in operand.type.dims)
            ]
            for operand in self.entry.operands
            if operand.role != "input" and operand.name in arrays
        }
        for output in self.entry.outputs:
            if isinstance(output.type, RecordType):
                first, second = (
                    results[f"{output.name}.{field}"] for field, _ in output.type.fields
                )
                try:
                    if output.type.kind == "LoDTensor":
                        LoDTensor(first, [second])
                    else:
                        SelectedRows(first, second, case.size(output.type.extent.text))
                except ValueError:
                    raise ValueError(f"is not a valid {output.type.kind}") from None
        return results


def _helpers(code: Code, functions: Mapping[str, Function]) -> Iterator[Function]:
    seen: set[str] = set()
    waiting = [code]
    while waiting:
        for name in (names_used(waiting.pop()) & functions.keys()) - seen:
            seen.add(name)
            waiting.append(functions[name].body)
            yield functions[name]
