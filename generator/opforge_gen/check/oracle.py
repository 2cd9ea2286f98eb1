"""Evaluates a `reference`, which may be written for whole arrays or for one batch element."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opforge.arrays import NDArray
from opforge.dtypes import name_of
from opforge_gen.check.cases import (
    FIELDS,
    Arrays,
    Case,
    Skip,
    arrays_in,
    describe,
    is_inexact,
    results_of,
    widened,
)
from opforge_gen.check.snippets import OutOfFuel, run_snippet
from opforge_gen.spec.model import ArrayType, Code, ListType, RecordType, Type

Reading = Callable[[Case], Arrays]
_MOST_ELEMENTS = 1100  # that are evaluated one by one


class Reference:
    def __init__(self, code: Code) -> None:
        self.code = code
        # Those that have not been ruled out, the likeliest first.
        self.readings: list[Reading] = [self.whole, self.by_element]

    def whole(self, case: Case) -> Arrays:
        """Raises Skip if the reference raises."""
        case = case.broadcast().copied()
        try:
            returned = run_snippet(
                self.code, {**case.dtypes_by_name, **case.sizes, **case.arguments}
            )
            return _named(case, returned)
        except Skip:
            raise
        except Exception as error:
            if isinstance(error, ModuleNotFoundError):
                raise MissingModule(f"{error.name} is not installed") from None
            raise Skip("the reference raised", describe(error)) from None

    def by_element(self, case: Case) -> Arrays:
        if case.count > _MOST_ELEMENTS:
            raise OutOfFuel
        if not case.batch:
            return self.whole(case)
        if not case.count:
            return _of_no_elements(case)
        case = case.broadcast()
        shared: Arrays = {}
        stacked: dict[str, list[NDArray]] = {}
        for index in np.ndindex(case.batch):
            carried = {path: array for path, array in shared.items() if path in case.arrays}
            for path, array in self.whole(case.element(index).with_arrays(carried)).items():
                if case.type_of(path).batched:
                    stacked.setdefault(path, []).append(array)
                else:
                    shared[path] = array if path in case.arrays else shared.get(path, 0) + array

        try:
            return shared | {
                path: np.stack(parts).reshape(case.batch + parts[0].shape)
                for path, parts in stacked.items()
            }
        except ValueError as error:
            raise Skip("the reference gave results of several shapes", str(error)) from None

    def accepts(self, case: Case) -> bool:
        for reading in self.readings:
            try:
                results = reading(in_high_precision(case))
            except Skip:
                continue
            if all(_fits(case, path, array) for path, array in results.items()):
                return True
        return False


class MissingModule(Skip):
    """The reference cannot run here, through no fault of the definition."""


def in_high_precision(case: Case) -> Case:
    def widen(_: str, array: NDArray) -> NDArray:
        if is_inexact(array):
            return widened(array)
        is_narrow = array.dtype.kind in "iu" and array.itemsize < 8
        return array.astype(np.int64) if is_narrow else array

    return case.mapped(widen)


def in_long_double(case: Case) -> Case:
    wider = {"float64": np.longdouble, "complex128": np.clongdouble}
    return case.mapped(lambda _, array: array.astype(wider.get(name_of(array.dtype), array.dtype)))


def _of_no_elements(case: Case) -> Arrays:
    outputs = {
        output.name: np.zeros(case.batch * type_.batched + case.core_shape(type_))
        for output in case.entry.outputs
        if isinstance(type_ := output.type, ArrayType)
    }
    return outputs | {path: x for path, x in case.arrays.items() if case.parameter(path).inout}


def _fits(case: Case, path: str, array: NDArray) -> bool:
    if case.entry.dynamic or not isinstance(type_ := case.parameter(path).type, ArrayType):
        return True
    return bool(array.shape == case.batch * type_.batched + case.core_shape(type_))


def _named(case: Case, returned: Any) -> Arrays:
    results = results_of(case.entry)
    present = [each for each in results if case.arguments.get(each.name, True) is not None]
    values = (
        list(returned) if len(results) > 1 and isinstance(returned, tuple | list) else [returned]
    )
    if len(values) == len(present):
        results = tuple(present)
    if results and len(values) != len(results):
        names = ", ".join(each.name for each in results)
        raise ValueError(f"it must give {len(results)} values ({names}), not {len(values)}")
    found: Arrays = {}
    for result, value in zip(results, values, strict=False):
        if result in present:
            found |= _arrays(result.name, result.type, value)
    return found


def _arrays(path: str, type_: Type, value: Any) -> Mapping[str, NDArray]:
    if isinstance(type_, ListType):
        items = (_arrays(f"{path}[{at}]", type_.item, item) for at, item in enumerate(value))
        return {key: array for item in items for key, array in item.items()}
    if isinstance(type_, RecordType):
        if type(value) in FIELDS:
            return arrays_in({path: value})
        if isinstance(value, tuple):
            fields = zip(type_.fields, value, strict=False)
            return {f"{path}.{field}": _numbers(array) for (field, _), array in fields}
        # One array is the values of a LoDTensor, or the dense form of a SelectedRows.
        path += ".values" if type_.kind == "LoDTensor" else ".dense"
    return {path: _numbers(value)}


def _numbers(value: Any) -> NDArray:
    array = np.asarray(value)
    if array.dtype.kind == "O" and all(isinstance(item, int) for item in array.flat):
        return np.asarray(array % 2**64, np.uint64)
    if array.dtype.kind in "OSU":
        raise TypeError(f"it gave {value!r:.60}, not numbers")
    return array
