"""NumPy's elementwise functions and operators, which `backward` expressions may use."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..dtypes import WEAK
from ..refusal import refusing_as
from ..sbp import Broadcast, Sbp, Split
from ..signatures import Signature
from .choice import choose
from .creation import assign, check_destination, lent
from .moves import move
from .tensor import GlobalTensor


def apply_ufunc(
    first: GlobalTensor, ufunc: np.ufunc, method: str, *values: Any, **options: Any
) -> Any:
    """Partial results are reduced first."""
    (out, *others), name, mesh = options.pop("out", (None,)), ufunc.__name__, first.placement
    is_plain = method == "__call__" and ufunc.nout == 1 and not (ufunc.signature or options)
    if not is_plain or others or not isinstance(out, GlobalTensor | None):
        return NotImplemented
    tensors = {f"x{i}": lent(value, mesh, f"{name}: x{i}") for i, value in enumerate(values, 1)}
    layouts = {key: tensor._layout for key, tensor in tensors.items()}
    if any(layout.kind != "array" for layout in layouts.values()):
        return NotImplemented
    mesh._ledger.agree(f"{name} of {' and '.join(each.text for each in layouts.values())}")
    shapes = {key: layout.shape for key, layout in layouts.items()}
    shape = np.broadcast_shapes(*shapes.values())
    with refusing_as(name):
        choice = choose(_signatures(shapes, shape), layouts)
    pieces = [
        value
        if type(value) in WEAK
        else move(tensor.local, layouts[key], choice.steps[key], name, key)
        for value, (key, tensor) in zip(values, tensors.items(), strict=True)
    ]
    local = mesh._ledger.together(name, lambda: np.asarray(ufunc(*pieces)))
    layout = replace(layouts["x1"], spread=choice.spread_of("out"), shape=shape, dtype=local.dtype)
    result = GlobalTensor(local, layout)
    if out is None:
        return result
    check_destination(name, out, result)
    return assign(out, result)


def _signatures(inputs: dict[str, tuple[int, ...]], shape: tuple[int, ...]) -> list[Signature]:
    def cut(own: tuple[int, ...], axis: int) -> Sbp:
        own_axis = axis + len(own) - len(shape)
        return Split(own_axis) if own_axis >= 0 and own[own_axis] == shape[axis] else Broadcast()

    splits = [
        Signature(
            "split", (), {k: cut(own, axis) for k, own in inputs.items()}, {"out": Split(axis)}
        )
        for axis in range(len(shape))
    ]
    whole: dict[str, Sbp] = dict.fromkeys(inputs, Broadcast())
    return [*splits, Signature("broadcast", (), whole, {"out": Broadcast()})]
