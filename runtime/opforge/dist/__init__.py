"""Ranks that compute together: as threads of one process, or as processes under MPI."""

from ..sbp import Broadcast, Partial, Split
from . import calls, gradients, ufuncs
from .agreement import MismatchError
from .choice import GATHER_LIMIT
from .creation import distribute, from_local
from .group import Group
from .launch import run, world
from .mesh import Mesh
from .moves import Conversion, Trace, trace
from .standstill import StandstillError
from .tensor import GlobalTensor

GlobalTensor.__opforge_call__ = calls.call_op
GlobalTensor.__opforge_vjp__ = gradients.vjp
GlobalTensor.__array_ufunc__ = ufuncs.apply_ufunc

__all__ = [
    "GATHER_LIMIT",
    "Broadcast",
    "Conversion",
    "GlobalTensor",
    "Group",
    "Mesh",
    "MismatchError",
    "Partial",
    "Split",
    "StandstillError",
    "Trace",
    "distribute",
    "from_local",
    "run",
    "trace",
    "world",
]
