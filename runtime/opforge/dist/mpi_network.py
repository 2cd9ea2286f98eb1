"""Swaps through MPI's collectives, for ranks that share no memory."""

import os
import time
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from ..arrays import NDArray
from .collectives import cut
from .engine import TAG_SIZE, Parcels

_LONGEST_NAP = 0.001
_IDLE_PERIOD = 0.02
# Every rank has arrived by then, and MPI moves data only while it is polled.
_TRANSFER_SPIN = 1.0
_HEAD = np.dtype([("tag", f"V{TAG_SIZE}"), ("size", np.int64), ("for_all", np.int64)])


def poll(over: Callable[[], bool], spin: float, idle: Callable[[], None] = lambda: None) -> None:
    """MPI's own waits hold a CPU, and are deaf to Ctrl-C and to ranks that have ended."""
    began = looked = time.monotonic()
    while not over():
        now = time.monotonic()
        if now - looked > _IDLE_PERIOD:
            looked = now
            idle()
        if now - began > spin:
            time.sleep(min((now - began) / 8, _LONGEST_NAP))
        else:
            os.sched_yield()  # the awaited rank may need this very CPU


class Network:
    def __init__(self, comm: MPI.Comm, spin: float) -> None:
        self._comm, self._spin = comm, spin
        self._request = MPI.REQUEST_NULL  # keeps the buffers of an interrupted swap alive

    def swap(self, tag: bytes, parcels: Parcels, idle: Callable[[], None]) -> list[NDArray] | None:
        comm = self._comm
        each = parcels if isinstance(parcels, list) else [parcels] * comm.size
        mine = np.array([(tag, parcel.nbytes, each is not parcels) for parcel in each], _HEAD)
        heads = np.empty_like(mine)
        self._finish(comm.Ialltoall([mine, MPI.BYTE], [heads, MPI.BYTE]), self._spin, idle)
        if heads["tag"].tobytes() != tag * comm.size:
            return None
        sizes = heads["size"].tolist()
        received = np.empty(sum(sizes), np.uint8)
        into = [received, sizes, MPI.BYTE]
        if not heads["for_all"].all():
            sent = [np.concatenate(each).view(np.uint8), mine["size"].tolist(), MPI.BYTE]
            self._finish(comm.Ialltoallv(sent, into), _TRANSFER_SPIN, idle)
        elif received.size:
            self._finish(comm.Iallgatherv([each[0].view(np.uint8), MPI.BYTE], into), _TRANSFER_SPIN, idle)
        return [part.view(each[0].dtype) for part in cut(received, 0, sizes)]

    def _finish(self, request: MPI.Request, spin: float, idle: Callable[[], None]) -> None:
        self._request = request
        poll(request.Test, spin, idle)
