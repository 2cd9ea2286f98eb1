"""Turns a case into calls of each peer, set up the way that peer is fastest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from types import FunctionType

import numba
import numpy as np
import torch

from benchmarks.cases.case import Case, Form
from benchmarks.tensors import as_tensor
from benchmarks.timing import Call

Inputs = Sequence[object]
Outputs = Sequence[np.ndarray]
Calls = Iterator[tuple[str, Call]]


def peer_calls(case: Case, peers: Sequence[str], inputs: Inputs, outputs: Outputs) -> Calls:
    """Each call with its name. Make them, and run them, under `torch.inference_mode`."""
    for peer in peers:
        yield from _PEERS[peer](case, inputs, outputs)


@cache
def jit(loop: Form, parallel: bool) -> Form:
    # Numba's cache tells functions apart by name, and not by their options.
    named = FunctionType(loop.__code__, loop.__globals__)
    named.__qualname__ = f"{loop.__qualname__}_{'parallel' if parallel else 'serial'}"
    return numba.njit(named, parallel=parallel, fastmath=True, error_model="numpy", cache=True)


def _numpy(case: Case, inputs: Inputs, outputs: Outputs) -> Calls:
    for name, form in _named("numpy", case.numpy):
        yield name, Call(form, inputs)


def numba_calls(case: Case, inputs: Inputs, outputs: Outputs, threaded: bool = True) -> Calls:
    """NumPy allocates: it asks for huge pages, and a small array need not be boxed on return."""
    for parallel in (False, True) if threaded else (False,):
        for name, loop in _named("numba parallel" if parallel else "numba", case.numba):
            fills = loop.__code__.co_argcount > len(inputs)
            yield name, Call(jit(loop, parallel), inputs, outputs=outputs if fills else ())


def _torch(case: Case, inputs: Inputs, outputs: Outputs) -> Calls:
    for name, form in _named("torch", case.torch):
        yield name, Call(form, _tensors(inputs))


def _compile(case: Case, inputs: Inputs, outputs: Outputs) -> Calls:
    torch.compiler.reset()  # or each call would try the guards of earlier shapes
    for name, form in _named("torch.compile", case.torch):
        yield name, Call(torch.compile(form, fullgraph=True, dynamic=False), _tensors(inputs))


def _named(peer: str, forms: Form | list[Form]) -> list[tuple[str, Form]]:
    if isinstance(forms, list):
        return [(f"{peer} #{number}", form) for number, form in enumerate(forms, 1)]
    return [(peer, forms)]


def _tensors(inputs: Inputs) -> Inputs:
    return [as_tensor(each) if isinstance(each, np.ndarray) else each for each in inputs]


_PEERS: dict[str, Callable[[Case, Inputs, Outputs], Calls]] = {
    "numpy": _numpy,
    "numba": numba_calls,
    "torch": _torch,
    "compile": _compile,
}
