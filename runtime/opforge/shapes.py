"""Splits shapes into batch and core, broadcasts, and gives the shapes of a call's outputs."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TypeAlias

from numpy.exceptions import AxisError

from .formulas import MAX_SIZE
from .refusal import Refusal
from .resolution import Call
from .sizes import TOO_LARGE, Sizes
from .table import Operand

Shape: TypeAlias = tuple[int | None, ...]

_MAX_DIMS = 64  # NumPy's


class Shapes:
    """Making one checks everything that shapes and attributes decide."""

    def __init__(self, call: Call) -> None:
        self.sizes = Sizes(call)
        self._axis = call.option("axis", -1)
        self._keepdims = bool(call.option("keepdims", False))
        self._several_axes = self._axis is None or isinstance(self._axis, tuple)
        if self._several_axes and "keepdims" not in call.entry.options:
            reason = f"axis must be an int, not {self._axis}, as this op does not reduce along it"
            raise Refusal(TypeError, reason)
        # For each core dimension that merges axes: the first array that has it, and their sizes.
        self._merged: dict[str, tuple[str, Shape]] = {}
        self.batch: Shape = ()
        batches: list[tuple[Operand, Shape, Shape]] = []
        for operand, value in call.inputs():
            shape = getattr(value, "shape", ())
            _check_size(operand.name, shape)
            batch = self._measure(operand, shape)
            if operand.type.batched:
                self._broadcast(operand, shape, batch, batches)
        _check_size("the batch", self.batch)
        for operand, _, batch in batches:
            if operand.written and not same_shape(batch, self.batch):
                raise Refusal(
                    ValueError,
                    f"{operand.name} is updated in place, so its batch {batch} cannot be "
                    f"broadcast to {self.batch}",
                )
        for arg, record in call.arguments():
            if arg.height:
                origin = f"{arg.name} has a height of {record.height}"
                self.sizes.measure(arg.height, record.height, origin)
        self.sizes.derive()
        for operand in call.entry.operands:
            if operand.is_output:
                _check_size(f"the output {operand.name}", self.of_output(operand))
        self.sizes.forget_dynamic()

    def of_output(self, operand: Operand) -> Shape:
        core = [self.sizes[dim] for dim in operand.type.dims]
        if not operand.type.batched:
            return tuple(core)
        if self._keepdims and self._axis is None:
            core = [1] * max((len(sizes) for _, sizes in self._merged.values()), default=0)
        elif self._keepdims:
            core = [1] * (len(self._axis) if self._several_axes else 1)
        shape = list(self.batch)
        if len(core) == 1 and not self._several_axes:
            axes = self.axes(f"the output {operand.name}", len(shape) + 1)
        elif core and self._keepdims and self._axis is not None:
            axes = self.axes(f"the output {operand.name}", len(shape) + len(core))
        else:
            return (*shape, *core)
        for axis, size in zip(axes, core, strict=True):
            shape.insert(axis, size)
        return tuple(shape)

    def _measure(self, operand: Operand, shape: Shape) -> Shape:
        """Notes an argument's core dimensions, and returns its batch."""
        name, declared, ndim = operand.name, operand.type, len(shape)
        count = len(declared.dims)
        follows_axis = declared.batched and count == 1
        if follows_axis and self._several_axes:
            axes = self.axes(name, ndim)
            size = self._merge(name, declared.dims[0], tuple(shape[axis] for axis in axes))
            self.sizes.measure(declared.dims[0], size, f"{name} has {size} along the axes")
        else:
            if ndim < count or (ndim > count and not declared.batched):
                wanted = f"{'at least ' * declared.batched}{count} dimension{'s' * (count != 1)}"
                reason = f"{name} must have {wanted}, as in {declared}, but has {ndim}"
                raise Refusal(ValueError, reason)
            axes = self.axes(name, ndim) if follows_axis else list(range(ndim - count, ndim))
            for dim, axis in zip(declared.dims, axes, strict=True):
                origin = f"{name} has {shape[axis]} along axis {axis}"
                self.sizes.measure(dim, shape[axis], origin)
        return tuple(size for axis, size in enumerate(shape) if axis not in axes)

    def axes(self, name: str, ndim: int) -> list[int]:
        """Where `axis` puts the core dimension of an array."""
        if self._axis is None:
            return list(range(ndim))
        given = [int(axis) for axis in (self._axis if self._several_axes else [self._axis])]
        for axis in given:
            if not -ndim <= axis < ndim:
                reason = f"axis {axis} is out of bounds for {name}, which is {ndim}-dimensional"
                raise Refusal(AxisError, reason)
        axes = sorted({axis % ndim for axis in given})
        if len(axes) < len(given):
            raise Refusal(ValueError, f"axis={tuple(given)} names an axis of {name} twice")
        return axes

    def _merge(self, name: str, dim: str, sizes: Shape) -> int | None:
        first, expected = self._merged.setdefault(dim, (name, sizes))
        if not same_shape(sizes, expected):
            reason = f"{name} has {sizes} along the axes, but {first} has {expected}"
            raise Refusal(ValueError, reason)
        known = math.prod(_known(sizes))
        return None if None in sizes and known else known

    def _broadcast(
        self,
        operand: Operand,
        shape: Shape,
        batch: Shape,
        earlier: list[tuple[Operand, Shape, Shape]],
    ) -> None:
        for other, other_shape, other_batch in earlier:
            for mine, theirs in zip(batch[::-1], other_batch[::-1], strict=False):
                if len({mine, theirs} - {1, None}) > 1:
                    raise Refusal(
                        ValueError,
                        f"cannot broadcast {other.name} of shape {other_shape} with "
                        f"{operand.name} of shape {shape}: the batch sizes {theirs} and {mine} "
                        "differ",
                    )
        earlier.append((operand, shape, batch))
        self.batch = tuple(
            mine if theirs == 1 or mine not in (1, None) else theirs
            for mine, theirs in zip_longest(batch[::-1], self.batch[::-1], fillvalue=1)
        )[::-1]


def same_shape(first: Sequence[int | None], second: Sequence[int | None]) -> bool:
    """Whether the shapes could be equal."""
    return len(first) == len(second) and all(
        mine == theirs or None in (mine, theirs) for mine, theirs in zip(first, second, strict=True)
    )


def _known(sizes: Shape) -> Iterable[int]:
    return (size for size in sizes if size is not None)


def _check_size(name: str, shape: Shape) -> None:
    if len(shape) > _MAX_DIMS:
        raise Refusal(ValueError, f"{name} has {len(shape)} dimensions, above NumPy's {_MAX_DIMS}")
    if math.prod(size or 1 for size in _known(shape)) > MAX_SIZE:
        raise Refusal(ValueError, f"{name} has the shape {shape}, whose size is {TOO_LARGE}")
