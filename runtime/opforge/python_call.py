"""Runs a `python` body, for all the calls that have one fingerprint."""

import copy
from typing import Any

import numpy as np

from .arrays import NDArray
from .containers import LoDTensor, SelectedRows
from .conversion import describe
from .expectations import Expected
from .handover import Given, frozen, gather, sources_of
from .refusal import Refusal
from .resolution import Call
from .table import Attribute, Python
from .validation import check_memory, validate


class PythonCall:
    def __init__(self, call: Call) -> None:
        entry, shapes = call.entry, validate(call)
        assert isinstance(entry.body, Python)
        self._name, self._function, self._tuple = call.table.name, entry.body.function, entry.result
        names = [arg.name for arg in entry.args]
        self._sources = sources_of(call, shapes, [*names, *entry.body.uses])
        self._outputs = {
            output.name: Expected(call, shapes, output, f"the output {output.name}")
            for output in entry.outputs
        }
        arrays = {name: each.array for name, each in self._outputs.items() if each.array}
        self._zeroed = [(arrays[name].inner, arrays[name].dtype) for name in entry.body.zeroed]
        self._out = None if call.option("out", None) is None else call.positions["out"]
        present = [(i, arg) for i, arg in enumerate(entry.args) if call.value(arg.name) is not None]
        self._inouts = [(i, arg.name, call.positions[arg.name]) for i, arg in present if arg.inout]
        self._inputs = [
            i for i, arg in present if not arg.inout and arg.name not in entry.attributes
        ]
        # A view of any other input is read-only, which gives it away.
        exposes_inputs = any(isinstance(output.type, Attribute) for output in entry.outputs)
        self._exposed = [
            i for i, arg in present if exposes_inputs or arg.inout or arg.type == Attribute("Any")
        ]
        self._lone = None  # the shape and dtype of a result that needs no further look
        if len(entry.outputs) == 1 and self._out is None and not self._exposed:
            array = arrays.get(entry.outputs[0].name)
            self._lone = (array.shape, array.dtype) if array and not array.arrangement else None

    def __call__(self, given: Given) -> Any:
        try:
            values = gather(self._sources, given)
            if self._inouts or self._out is not None:
                self._separate(given, values)
            if self._zeroed:
                values += [np.zeros(*each) for each in self._zeroed]
            made = self._function(*values)
            if type(made) is np.ndarray and (made.shape, made.dtype) == self._lone:
                flags = made.flags
                if flags.writeable and flags.forc:
                    return made
            return self._finish(made, given, values)
        except Refusal as refusal:
            raise refusal.for_op(self._name) from refusal.__cause__

    def _separate(self, given: Given, values: list[Any]) -> None:
        """Checks what will be written, and copies the inputs that an update would change."""
        updated = [(name, array) for _, name, at in self._inouts for array in _arrays_in(given[at])]
        check_memory(updated + [("out", array) for array in self._outs(given) if array is not None])

        def apart(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(apart, value))
            shared = any(np.may_share_memory(a, b) for a in _arrays_in(value) for _, b in updated)
            return frozen(copy.deepcopy(value)) if shared else value

        for index in self._inputs if updated else ():
            values[index] = apart(values[index])

    def _outs(self, given: Given) -> tuple[NDArray | None, ...]:
        out = () if self._out is None else given[self._out]
        return out if isinstance(out, tuple) else (out,)

    def _finish(self, made: Any, given: Given, values: list[Any]) -> Any:
        sizes: dict[str, int] = {}
        taken = [array for index in self._exposed for array in _arrays_in(values[index])]
        pairs = zip(self._outputs.values(), self._each(made), strict=True)
        results = [expected.result(value, sizes, taken) for expected, value in pairs]
        for index, out in enumerate(self._outs(given)):
            if out is not None:
                np.copyto(out, results[index])
                results[index] = out
        if self._tuple:
            return self._tuple(*results)
        return results[0] if results else None

    def _each(self, made: Any) -> tuple[Any, ...]:
        count = len(self._outputs)
        if count == 1:
            return (made,)
        if count == 0 and made is None:
            return ()
        if count and isinstance(made, tuple | list) and len(made) == count:
            return tuple(made)
        found = f"{len(made)} values" if isinstance(made, tuple | list) else describe(made)
        wanted = f"the outputs are {', '.join(self._outputs)}" if count else "the op has no outputs"
        raise Refusal(TypeError, f"the body returned {found}, but {wanted}")


def _arrays_in(value: Any) -> list[NDArray]:
    if isinstance(value, list | tuple):
        return [array for item in value if not isinstance(item, list) for array in _arrays_in(item)]
    if isinstance(value, SelectedRows):
        return [value.rows, value.value]
    if isinstance(value, LoDTensor):
        return [value.values, *value.lod]
    return [value] if isinstance(value, np.ndarray) else []
