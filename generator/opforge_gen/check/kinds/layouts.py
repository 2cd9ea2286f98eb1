"""Strided, reversed, transposed and broadcast arguments against contiguous ones."""

import inspect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opforge.arrays import NDArray
from opforge_gen.check.cases import Case, Outcome
from opforge_gen.check.comparing import Comparison, Mismatch
from opforge_gen.check.printing import expression_for
from opforge_gen.check.subject import Subject

Layout = Callable[[NDArray], NDArray]
_MOST_FOR_ALL = 1000  # elements; a larger case tries one layout


# A failure prints the source of these.
def strided(array: NDArray) -> NDArray:
    view = np.ones((*array.shape, 2), array.dtype)[..., 0]
    view[...] = array
    return view


def backwards(array: NDArray) -> NDArray:
    return np.flip(np.flip(array).copy()) if array.ndim else array


def transposed(array: NDArray) -> NDArray:
    return array.copy(order="F")


def broadcast(array: NDArray) -> NDArray:
    for axis, size in enumerate(array.shape):
        if size > 1 and (array == array.take([0], axis)).all():
            return np.broadcast_to(array.take([0], axis), array.shape)
    return array


def applies(subject: Subject, case: Case) -> bool:
    return case.weight > 0


def check(subject: Subject, case: Case) -> Mismatch | None:
    layouts = [strided, backwards, transposed, broadcast]
    if case.weight > _MOST_FOR_ALL:
        layouts = [layouts[(case.weight + len(case.batch)) % len(layouts)]]
    for layout in layouts:
        if mismatch := _compare(subject, case, layout):
            return mismatch
    return None


def _compare(subject: Subject, case: Case, layout: Layout) -> Mismatch | None:
    paths = list(case.arrays)
    if layout is broadcast:
        paths = [path for path in paths if path in case.free and not case.parameter(path).inout]
        case = case.with_arrays({path: _repeated(case.arrays[path]) for path in paths})

    def laid_out(case: Case) -> Outcome:
        case = case.copied()
        return subject.call(case.with_arrays({path: layout(case.arrays[path]) for path in paths}))

    source = "a call on contiguous arrays"
    mismatch = Comparison(laid_out, subject.run, source, subject.scales).mismatch(case)
    if mismatch is None:
        return None
    steps = [inspect.getsource(layout).replace("NDArray", "np.ndarray")]
    steps += ["print({op}(**copy.deepcopy(arguments)))"]
    steps += [f"{name} = {layout.__name__}({name})" for name in map(expression_for, paths)]
    steps += [mismatch.steps]
    message = f"with {layout.__name__} arguments, {mismatch.message}"
    return replace(mismatch, message=message, steps="\n".join(steps), case=case)


def _repeated(array: NDArray) -> NDArray:
    """An array that `broadcast` can hold, along an axis that varies from case to case."""
    axes = [axis for axis, size in enumerate(array.shape) if size > 1]
    if not axes or not array.size:
        return array
    return np.broadcast_to(array.take([0], axes[array.size % len(axes)]), array.shape).copy()
