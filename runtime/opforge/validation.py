"""The checks of a call that remain once its dtypes and shapes are settled."""

from itertools import combinations
from typing import Any

import numpy as np

from .arrays import fits, overlap, overlaps_itself
from .dtypes import WEAK, dtype_named
from .refusal import Refusal
from .resolution import Call
from .shapes import Shapes, same_shape


def validate(call: Call) -> Shapes:
    """Raises whatever is wrong with a call."""
    shapes = Shapes(call)
    written = []
    for operand, value in call.inputs():
        if operand.written:
            written.append((operand.name, value))
        else:
            check_range(operand.name, value, dtype_named(call.dtype(operand)))
    out = call.option("out", None)
    outputs = [operand for operand in call.entry.operands if operand.is_output]
    for index, array in enumerate(out if isinstance(out, tuple) else [out]):
        if array is None:
            continue
        name = f"out[{index}]" if isinstance(out, tuple) else "out"
        dtype, shape = call.dtype(outputs[index]), shapes.of_output(outputs[index])
        if array.dtype.name != dtype:
            raise Refusal(TypeError, f"{name} is {array.dtype.name}, but the result is {dtype}")
        if not same_shape(array.shape, shape):
            reason = f"{name} has the shape {array.shape}, but the result has {shape}"
            raise Refusal(ValueError, reason)
        written.append((name, array))
    check_memory([(name, array) for name, array in written if isinstance(array, np.ndarray)])
    return shapes


def check_range(name: str, value: Any, dtype: np.dtype[Any]) -> None:
    if type(value) in WEAK:
        try:
            with np.errstate(over="ignore"):
                np.asarray(float(value) if dtype.name == "bfloat16" else value, dtype)
        except OverflowError as error:
            raise Refusal(OverflowError, f"{name}: {error}") from None
    elif isinstance(value, np.ndarray | np.generic) and not fits(np.asarray(value), dtype):
        raise Refusal(OverflowError, f"{name} holds a value that is out of bounds for {dtype}")


def check_memory(written: list[tuple[str, Any]]) -> None:
    for name, array in written:
        if overlaps_itself(array):
            reason = f"{name} is written to, but overlaps itself, as a broadcast array does"
            raise Refusal(ValueError, reason)
        if not array.flags.writeable:
            raise Refusal(ValueError, f"{name} is read-only, but must be writable")
    for (name, array), (other_name, other) in combinations(written, 2):
        if overlap(array, other):
            raise Refusal(ValueError, f"{name} and {other_name} overlap, and both are written to")
