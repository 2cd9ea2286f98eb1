"""The runtime that generated packages call."""

from .containers import LoDTensor, SelectedRows
from .meta import LoDTensorMeta, Meta, SelectedRowsMeta
from .op import Op
from .pool import get_num_threads, set_num_threads

__all__ = [
    "LoDTensor",
    "LoDTensorMeta",
    "Meta",
    "Op",
    "SelectedRows",
    "SelectedRowsMeta",
    "get_num_threads",
    "set_num_threads",
]
