"""Writes a case as Python that can be pasted and run."""

import re
import textwrap
from typing import Any

import numpy as np

from opforge import LoDTensor, SelectedRows
from opforge.arrays import NDArray
from opforge_gen.check.cases import Case
from opforge_gen.project import Project

PERIOD = 7  # a long array that repeats so many values is written as those
_WIDTH = 96


def script(project: Project, case: Case, steps: str) -> str:
    """`steps` may use `arguments`, `copy`, `np`, `opforge`, and `{op}` for the op."""
    arguments = "".join(
        textwrap.fill(
            f"{name}={literal(value)},",
            _WIDTH,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
            break_long_words=False,
            break_on_hyphens=False,
        )
        + "\n"
        if not isinstance(value, str)
        else f"    {name}={value!r},\n"
        for name, value in case.arguments.items()
    )
    body = f"arguments = dict(\n{arguments})\n"
    body += steps.replace("{op}", f"{project.package}.{case.entry.name}")
    modules = ["copy"] * ("copy.deepcopy" in body) + ["numpy as np"]
    modules += ["ml_dtypes"] * ("bfloat16" in body) + ["opforge"] * ("opforge." in body)
    return (
        f"import sys; sys.path.insert(0, {str(project.out.absolute())!r})\n"
        f"import {', '.join([*modules, project.package])}\n{body}\n"
    )


def expression_for(path: str) -> str:
    return re.sub(r"^\w+", lambda name: f"arguments[{name[0]!r}]", path)


def literal(value: Any) -> str:
    match value:
        case np.ndarray():
            return _array(value)
        case SelectedRows():
            fields = f"{_array(value.rows)}, {_array(value.value)}, {value.height}"
            return f"opforge.SelectedRows({fields})"
        case LoDTensor():
            return f"opforge.LoDTensor({_array(value.values)}, {literal(value.lod)})"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case float():
            return _number(value)
    return repr(value)


def _array(array: NDArray) -> str:
    dtype, flat = repr(array.dtype.name), array.ravel()
    if not array.size:
        return f"np.zeros({array.shape}, {dtype})"
    if array.size > PERIOD:
        if np.resize(flat[:1], flat.shape).tobytes() == flat.tobytes():
            return f"np.full({array.shape}, {_number(flat[0])}, {dtype})"
        if np.resize(flat[:PERIOD], flat.shape).tobytes() == flat.tobytes():
            return f"np.resize({_array(flat[:PERIOD])}, {array.shape})"
    return f"np.array({_nested(array)}, {dtype})"


def _nested(array: Any) -> str:
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else _number(array[()])


def _number(value: Any) -> str:
    if np.iscomplexobj(value):
        return f"complex({_number(value.real)}, {_number(value.imag)})"
    # NumPy writes the fewest digits that identify a float32 or a float16; ml_dtypes writes six.
    return str(value).replace("nan", "np.nan").replace("inf", "np.inf")
