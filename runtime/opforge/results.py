"""What a kernel leaves behind, as Python objects: containers, and failures."""

import builtins
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import NDArray
from .containers import LoDTensor, SelectedRows

if TYPE_CHECKING:
    from .table import Detail, Failure


def selected_rows(label: str, rows: NDArray, value: NDArray, height: int) -> SelectedRows:
    try:
        return SelectedRows(rows, value, height)
    except ValueError as error:
        raise ValueError(f"{label} is not a valid {error}") from None


def lod_tensor(label: str, values: NDArray, offsets: NDArray, lod: Sequence[Any]) -> LoDTensor:
    """`lod` is that of an argument with the same sequences, whose outer levels carry over."""
    try:
        return LoDTensor(values, [*map(np.array, lod[:-1]), offsets])
    except ValueError as error:
        raise ValueError(f"{label} is not a valid {error}") from None


def failure_error(op: str, failure: "Failure", details: bytes) -> BaseException:
    parts = (part if isinstance(part, str) else _show(part, details) for part in failure.message)
    message = "".join(parts)
    error: BaseException = getattr(builtins, failure.exception)(
        f"{op}: {message}" if message else op
    )
    return error


def _show(detail: "Detail", details: bytes) -> str:
    code = {"uint64": "Q", "float32": "d", "float64": "d"}.get(detail.kind, "q")
    (value,) = struct.unpack_from(code, details, 8 * detail.index)
    if detail.kind == "enum":
        value = detail.choices[value] if 0 <= value < len(detail.choices) else None
    elif detail.kind == "bool":
        value = bool(value)
    elif detail.kind == "float32" and not detail.format_spec:
        return str(np.float32(value))  # the shortest digits that identify a float32
    return format(value, detail.format_spec)
