"""Cases of `rows`, with their inputs rounded to each half type."""

from dataclasses import replace

import numpy as np
from ml_dtypes import bfloat16

from benchmarks.cases import rows
from benchmarks.cases.case import Case


def _rounded(case: Case, dtype: np.dtype) -> Case:
    return replace(
        case,
        inputs=lambda draw: [np.asarray(each, dtype) for each in case.inputs(draw)],
        variant=dtype.name,
    )


CASES = tuple(
    _rounded(case, dtype)
    for case in rows.CASES
    if case.op in ("softmax", "rms_norm")
    for dtype in (np.dtype(np.float16), np.dtype(bfloat16))
)
