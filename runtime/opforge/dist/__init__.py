"""Ranks that compute together: as threads of one process, or as processes under MPI."""

from .agreement import MismatchError
from .group import Group
from .launch import run, world
from .standstill import StandstillError

__all__ = [
    "Group",
    "MismatchError",
    "StandstillError",
    "run",
    "world",
]
