"""Moves the core dimension that `axis=` names to the end, where Python code expects it."""

import math
from dataclasses import dataclass
from typing import Any

from .arrays import NDArray
from .shapes import Shapes
from .table import Operand


@dataclass(frozen=True, slots=True)
class Arrangement:
    outer: tuple[int, ...]  # the shape as the caller sees it, with its axes in `order`
    order: tuple[int, ...]
    inverse: tuple[int, ...]
    inner: tuple[int, ...]  # the batch, then the core

    def inward(self, array: NDArray) -> NDArray:
        return array.transpose(self.order).reshape(self.inner)

    def outward(self, array: NDArray) -> NDArray:
        return array.reshape(self.outer).transpose(self.inverse)


def arrange(shapes: Shapes, operand: Operand, shape: tuple[Any, ...]) -> Arrangement | None:
    """None if the array needs no moving."""
    if not operand.type.batched or len(operand.type.dims) > 1:
        return None
    axes = shapes.axes(operand.name, len(shape)) if operand.type.dims else []
    rest = [axis for axis in range(len(shape)) if axis not in axes]
    order = (*rest, *axes)
    if operand.type.dims:
        inner = (*(shape[axis] for axis in rest), math.prod(shape[axis] for axis in axes))
    else:
        inner = shapes.batch if operand.is_output else shape  # without the 1s of `keepdims`
    if inner == shape and order == tuple(sorted(order)):
        return None
    inverse = tuple(map(order.index, range(len(order))))
    return Arrangement(tuple(shape[axis] for axis in order), order, inverse, inner)
