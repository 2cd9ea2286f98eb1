"""`vjp` against finite differences, or in a lower precision against `vjp` in the highest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opforge import LoDTensor, SelectedRows
from opforge.arrays import NDArray
from opforge.dtypes import KINDS, Kind
from opforge_gen.check.cases import (
    Arrays,
    Case,
    Outcome,
    Skip,
    array_types,
    describe,
    epsilon,
    is_inexact,
    map_arrays,
    widened,
)
from opforge_gen.check.comparing import Comparison, Mismatch, place
from opforge_gen.check.printing import literal
from opforge_gen.check.subject import Subject
from opforge_gen.spec.model import Entry

_MOST_ELEMENTS = 20_000
_DOUBLE = {
    "float16": "float64",
    "bfloat16": "float64",
    "float32": "float64",
    "complex64": "complex128",
}
_SINGLE_ELEMENTS = 2  # of each argument, that are moved alone
_MARGIN = 4


def applies(subject: Subject, case: Case) -> bool:
    backward = case.entry.backward
    # At a tie, no slope is the only right one.
    if backward is None or case.mood == "ties" or case.weight > _MOST_ELEMENTS:
        return False
    if backward.auto and any("complex" in dtype for dtype in case.dtypes.values()):
        return False
    names = _differentiated(case.entry)
    return any(
        is_inexact(x) and case.parameter(path).name in names for path, x in case.arrays.items()
    )


def check(subject: Subject, case: Case) -> Mismatch | None:
    results = subject.run(case)
    assert not isinstance(results, Exception)
    if not all(np.isfinite(widened(array)).all() for array in results.values()):
        raise Skip("the result is not finite")
    rng = np.random.default_rng(case.weight)
    # Eighths are exact in every dtype.
    weights = {
        path: (rng.integers(4, 13, array.shape) * rng.choice([-1, 1], array.shape) / 8)
        * (1 + 0.5j if array.dtype.kind == "c" else 1)
        for path, array in results.items()
        if is_inexact(array) and not case.parameter(path).inout
    }
    double = {name: _DOUBLE.get(dtype, dtype) for name, dtype in case.dtypes.items()}
    if double != case.dtypes and double in case.entry.variants:
        mismatch = _against_double(subject, case, weights, double)
    else:
        mismatch = _against_differences(subject, case, weights, rng)
    if mismatch is None:
        return None
    given = ", ".join(map(literal, _output_gradients(subject, case, weights)))
    return replace(mismatch, steps=f"print({{op}}.vjp(**arguments)({given}))")


def left_out(entry: Entry) -> list[str]:
    """The arguments that may hold floats, and have no gradient although others do."""
    if entry.backward is None:
        return []
    return [
        arg.name
        for arg in entry.args
        if arg.name not in _differentiated(entry)
        and any(
            KINDS[dtypes.get(type_.element, type_.element)] >= Kind.FLOAT
            for dtypes in entry.variants
            for type_ in array_types(arg).values()
        )
    ]


def _output_gradients(subject: Subject, case: Case, weights: Arrays) -> list[Any]:
    outputs = subject.by_output(subject.op(**case.copied().arguments))
    return [
        map_arrays(name, value, lambda path, x: np.array(weights.get(path, x), x.dtype))
        if any(case.parameter(path).name == name for path in weights)
        else None
        for name, value in outputs.items()
    ]


def _gradients(subject: Subject, case: Case, weights: Arrays) -> Outcome:
    """By the path of each array that has one."""
    try:
        pullback = subject.op.vjp(**case.copied().arguments)
        returned = pullback(*_output_gradients(subject, case, weights))
    except Exception as error:
        return error
    names = _differentiated(case.entry)
    found: Arrays = {}
    for name, gradient in zip(names, returned if names[1:] else [returned], strict=True):
        found |= _by_path(name, case.arguments[name], gradient)
    return found


def _differentiated(entry: Entry) -> list[str]:
    backward = entry.backward
    assert backward is not None
    listed = {name for gradient in backward.gradients for name in gradient.inputs}
    return [arg.name for arg in entry.args if arg.name in listed]


def _by_path(path: str, argument: Any, gradient: Any) -> Arrays:
    match argument, gradient:
        case list(), list() | tuple():
            items = (
                _by_path(f"{path}[{at}]", *pair)
                for at, pair in enumerate(zip(argument, gradient, strict=False))
            )
            return {key: array for item in items for key, array in item.items()}
        case LoDTensor(), LoDTensor():
            return {f"{path}.values": gradient.values}
        case SelectedRows(), SelectedRows():
            return {f"{path}.value": gradient.value}
        case np.ndarray(), SelectedRows():
            return {path: gradient.to_dense()}
        case np.ndarray(), np.ndarray():
            return {path: gradient}
    return {}


def _against_double(
    subject: Subject, case: Case, weights: Arrays, double: dict[str, str]
) -> Mismatch | None:
    arguments = case.arguments.keys()

    def named(case: Case, dtypes: Mapping[str, str]) -> Outcome:
        given = {path: case.arrays[f"grad {path}"] for path in weights}
        call = replace(case, dtypes=dtypes, arguments={n: case.arguments[n] for n in arguments})
        cast = call.mapped(lambda path, array: array.astype(call.dtype(call.type_of(path))))
        found = _gradients(subject, cast, given)
        return found if isinstance(found, Exception) else {f"grad_{p}": x for p, x in found.items()}

    # A gradient may be computed from outputs, which were rounded to the dtype that stores them.
    stored = max(epsilon(x.dtype) for x in case.arrays.values() if is_inexact(x))
    # Rounding errors may depend on the outputs' gradients alone, so those must be nudged too.
    extra = {f"grad {p}": np.asarray(x, case.dtype(case.type_of(p))) for p, x in weights.items()}
    return Comparison(
        lambda case: named(case, case.dtypes),
        lambda case: named(case, double),
        "float64",
        subject.scales,
        case.entry.tolerance,
        precision=stored / 4,
        is_independent=True,
    ).mismatch(replace(case, arguments={**case.arguments, **extra}))


def _against_differences(
    subject: Subject, case: Case, weights: Arrays, rng: np.random.Generator
) -> Mismatch | None:
    mismatch = _first_wrong_slope(subject, case, weights, rng)
    if mismatch is None or mismatch.category != "slope":
        return mismatch

    # Samples may tie, and kinks that meet can hide each other: see if it holds nearby too.
    def shake(_: str, array: NDArray) -> NDArray:
        if not is_inexact(array):
            return array
        size = max(1e-3, 8 * epsilon(array.dtype))
        moved = widened(array) + _steps_for(array) * size * rng.random(array.shape)
        return np.asarray(moved, array.dtype)

    return _first_wrong_slope(subject, case.mapped(shake), weights, rng) and mismatch


def _first_wrong_slope(
    subject: Subject, case: Case, weights: Arrays, rng: np.random.Generator
) -> Mismatch | None:
    centre = _results_near(subject, case, weights)
    gradients = _gradients(subject, case, weights)
    if isinstance(gradients, Exception):
        return Mismatch("raises", f"vjp raises {describe(gradients)}")
    for path, array in case.arrays.items():
        if not is_inexact(array) or case.parameter(path).name not in _differentiated(case.entry):
            continue
        if path not in gradients:
            return Mismatch("missing", f"vjp gives no gradient for {path}")
        if (gradients[path].shape, gradients[path].dtype) != (array.shape, array.dtype):
            found, wanted = ((x.dtype.name, x.shape) for x in (gradients[path], array))
            return Mismatch("shape", f"the gradient of {path} is {found}, not {wanted}")
        for where, direction in _directions(path, array, rng):
            measured, doubt = _slope(subject, case, weights, centre, path, direction)
            terms = (np.conj(widened(gradients[path])) * direction).real[direction != 0]
            claimed, size = terms.sum(), np.abs(terms).sum()
            if tolerance := case.entry.tolerance:
                doubt += (tolerance.rtol or 0) * size + (tolerance.atol or 0) * np.abs(
                    direction
                ).sum()
            doubt += 64 * epsilon(array.dtype) * np.nan_to_num(size, posinf=0)
            if not abs(claimed - measured) <= doubt:
                unit = direction.sum().real if terms.size == 1 else 1
                return Mismatch(
                    "slope",
                    f"the slope along {where} is {claimed / unit:.8g} by vjp, but "
                    f"{measured / unit:.8g} ± {doubt / abs(unit):.1g} by finite differences",
                )
    return None


def _steps_for(array: NDArray) -> NDArray:
    """Steps in proportion to the values, so that small ones keep their sign."""
    size = np.abs(widened(array))
    return np.where(size == 0, 1, size)


def _directions(
    path: str, array: NDArray, rng: np.random.Generator
) -> Iterator[tuple[str, NDArray]]:
    if not array.size:
        return
    steps = _steps_for(array) * (
        np.exp(1j * rng.uniform(0.3, 1.2)) if array.dtype.kind == "c" else 1
    )
    for flat in dict.fromkeys(
        [array.size - 1, *rng.integers(array.size, size=_SINGLE_ELEMENTS - 1)]
    ):
        index = np.unravel_index(flat, array.shape)
        alone = np.zeros_like(steps)
        alone[index] = steps[index]
        yield place(path, index), alone
    if array.size > 1:
        signs = rng.choice([-1, 1], array.shape) * rng.uniform(0.5, 1, array.shape)
        yield f"a random direction in {path}", steps * signs


def _slope(
    subject: Subject, case: Case, weights: Arrays, centre: NDArray, path: str, direction: NDArray
) -> tuple[float, float]:
    """The slope of the weighted outputs, and a bound on its error.

    The bound holds the jump at any kink within reach, so any slope between its sides passes.
    """
    array = case.arrays[path]
    precision = max(
        epsilon(x.dtype)
        for x in (array, *(np.empty(0, case.dtype(case.type_of(p))) for p in weights))
    )
    step = min(precision**0.4, 1 / 16)

    def change(steps: float) -> NDArray:
        moved = np.asarray(widened(array) + steps * step * direction, array.dtype)
        return _results_near(subject, case.with_arrays({path: moved}), weights) - centre

    up, down, far_up, far_down = change(1), change(-1), change(2), change(-2)
    near, far = (up - down) / 2, (far_up - far_down) / 4
    bend = np.abs(up + down) + np.abs(far_up + far_down) / 2
    rounding = precision * (
        np.abs(centre) * (np.abs(direction).all() or (up != down)) + np.abs(near)
    )
    floor = precision * np.abs(centre).max(initial=1)
    doubt = bend.sum() + _MARGIN * (np.abs(near - far).sum() + rounding.sum() + floor)
    return float(near.sum() / step), float(doubt / step)


def _results_near(subject: Subject, case: Case, weights: Arrays) -> NDArray:
    """Each output times its weight, in one vector."""
    results = subject.call(case.copied())
    if isinstance(results, Exception) or any(
        results[p].shape != w.shape for p, w in weights.items()
    ):
        raise Skip("the op raises or changes shape within a step")
    parts = [
        np.ravel((np.conj(weight) * widened(results[path])).real)
        for path, weight in weights.items()
    ]
    weighted = np.concatenate([[], *parts])
    if not np.isfinite(weighted).all():
        raise Skip("the result is not finite")
    return weighted
