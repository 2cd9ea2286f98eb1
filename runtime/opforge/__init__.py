"""The runtime that generated packages call."""

import importlib
from typing import TYPE_CHECKING

from .containers import LoDTensor, SelectedRows
from .meta import LoDTensorMeta, Meta, SelectedRowsMeta
from .op import Op
from .pool import get_num_threads, set_num_threads

__all__ = [
    "Channel",
    "LoDTensor",
    "LoDTensorMeta",
    "Meta",
    "Op",
    "SelectedRows",
    "SelectedRowsMeta",
    "connect",
    "dumps",
    "get_num_threads",
    "listen",
    "load",
    "loads",
    "paddle",
    "save",
    "set_num_threads",
]

# Loaded on first use, so that calling ops costs no import of wire, socket or TLS code.
_LAZY_MODULES = {
    **dict.fromkeys(("dumps", "loads", "save", "load"), "wire"),
    **dict.fromkeys(("listen", "connect", "Channel"), "channels"),
    "paddle": "paddle",
}

if TYPE_CHECKING:
    from . import paddle
    from .channels import Channel, connect, listen
    from .wire import dumps, load, loads, save
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f".{_LAZY_MODULES[name]}", __name__)
        globals()[name] = module if name == _LAZY_MODULES[name] else getattr(module, name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES})
