"""`infer_meta` against the real outputs."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from opforge import LoDTensor, LoDTensorMeta, Meta, SelectedRows, SelectedRowsMeta
from opforge_gen.check.cases import Arrays, Case, describe
from opforge_gen.check.comparing import Mismatch
from opforge_gen.check.subject import Subject
from opforge_gen.spec.model import ArrayType

# How the runtime refuses what a body gave it.
_BROKEN_CONTRACT = re.compile(
    r"\w+: ((an item of )?the output|the body returned|.* is not a valid|.* to its bound) "
)
_STEPS = "print({op}.infer_meta(**arguments))\nprint({op}(**arguments))"


def applies(subject: Subject, case: Case) -> bool:
    results = subject.run(case)
    return not isinstance(results, Exception) or bool(_BROKEN_CONTRACT.match(str(results)))


def check(subject: Subject, case: Case) -> Mismatch | None:
    results = subject.run(case)
    if isinstance(results, Exception):
        return Mismatch("contract", f"the op raises {describe(results)}", _STEPS)
    for is_known in (True, False):
        arguments = {name: _meta(value, is_known) for name, value in case.arguments.items()}
        given = "" if is_known else ", given unknown sizes,"
        try:
            inferred = subject.by_output(subject.op.infer_meta(**arguments))
        except Exception as error:
            message = f"the call works, but infer_meta{given} raises {describe(error)}"
            return Mismatch("raises", message, _STEPS)
        for name, value in inferred.items():
            for path, meta in _metas(name, value):
                if path in results and not _describes(meta, results, path, case, is_known):
                    real = Meta(results[path].shape, results[path].dtype)
                    return Mismatch(
                        path, f"{path} is {real}, but infer_meta{given} says {meta}", _STEPS
                    )
    return None


def _describes(meta: Meta, results: Arrays, path: str, case: Case, is_known: bool) -> bool:
    array, declared = results[path], case.type_of(path)
    if not meta.dtype == array.dtype == case.dtype(declared) or meta.ndim != array.ndim:
        return False
    pairs = zip(meta.shape, array.shape, _declared_shape(case, declared), strict=True)
    return all(
        said in (real, None) if wanted is None or not is_known else said == real == wanted
        for said, real, wanted in pairs
    )


def _declared_shape(case: Case, type_: ArrayType) -> list[int | None]:
    dynamic = dict(case.entry.dynamic)
    core = [None if dim.text in dynamic else case.size(dim.text) for dim in type_.dims]
    return [*case.batch * type_.batched, *core]


def _meta(value: Any, is_known: bool) -> Any:
    match value:
        case np.ndarray():
            return Meta(value.shape if is_known else (None,) * value.ndim, value.dtype)
        case SelectedRows():
            rows, values = _meta(value.rows, is_known), _meta(value.value, is_known)
            return SelectedRowsMeta(rows, values, value.height if is_known else None)
        case LoDTensor():
            return LoDTensorMeta(_meta(value.values, is_known), _meta(value.offsets, is_known))
        case list():
            return [_meta(item, is_known) for item in value]
    return value


def _metas(path: str, value: Any) -> Iterator[tuple[str, Meta]]:
    if isinstance(value, Meta):
        yield path, value
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _metas(f"{path}[{position}]", item)
    elif isinstance(value, SelectedRowsMeta | LoDTensorMeta):
        for field, meta in vars(value).items():
            yield from _metas(f"{path}.{field}", meta)
