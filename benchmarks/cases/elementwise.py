"""The library's elementwise ops."""

import math
from functools import partial

import numpy as np
import torch
from numba import float32, prange
from numpy import ndarray
from scipy import special
from torch.nn import functional

from benchmarks.cases.case import Case
from benchmarks.inputs import one_vector, two_vectors

ZERO, HALF, ONE = np.float32([0, 0.5, 1])
ROOT_HALF = np.float32(math.sqrt(0.5))
GELU_LINEAR = np.float32(math.sqrt(2 / math.pi))
GELU_CUBIC = np.float32(0.044715) * GELU_LINEAR


def add_loop(x: ndarray, y: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = x[i] + y[i]


def subtract_loop(x: ndarray, y: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = x[i] - y[i]


def multiply_loop(x: ndarray, y: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = x[i] * y[i]


def divide_loop(x: ndarray, y: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = x[i] / y[i]


def exp_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = math.exp(x[i])


def log_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = math.log(x[i])


def tanh_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = math.tanh(x[i])


def erf_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = math.erf(x[i])


def sigmoid_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = ONE / (ONE + math.exp(-x[i]))


def relu_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = max(x[i], ZERO)


def silu_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = x[i] / (ONE + math.exp(-x[i]))


def gelu_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = HALF * x[i] * (ONE + math.erf(x[i] * ROOT_HALF))


def gelu_tanh_loop(x: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        inner = x[i] * (GELU_LINEAR + GELU_CUBIC * x[i] * x[i])
        out[i] = x[i] / (ONE + math.exp(float32(-2) * inner))


def swiglu_loop(x: ndarray, gate: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = x[i] * gate[i] / (ONE + math.exp(-x[i]))


def clip_loop(x: ndarray, low: float, high: float, out: ndarray) -> None:
    for i in prange(len(x)):
        out[i] = min(max(x[i], float32(low)), float32(high))


def where_loop(condition: ndarray, x: ndarray, y: ndarray, out: ndarray) -> None:
    for i in prange(len(x)):
        chosen, other = x[i], y[i]  # loading both lets the choice vectorise
        out[i] = chosen if condition[i] else other


CASES = (
    Case("add", two_vectors, np.add, torch.add, add_loop),
    Case("subtract", two_vectors, np.subtract, torch.sub, subtract_loop),
    Case("multiply", two_vectors, np.multiply, torch.mul, multiply_loop),
    Case(
        "divide",
        lambda d: [d.normal(d.size), d.uniform(1, 2, d.size)],
        np.divide,
        torch.div,
        divide_loop,
    ),
    Case("exp", one_vector, np.exp, torch.exp, exp_loop),
    Case("log", lambda d: [d.uniform(0.01, 100, d.size)], np.log, torch.log, log_loop),
    Case("tanh", one_vector, np.tanh, torch.tanh, tanh_loop),
    Case("erf", one_vector, special.erf, torch.erf, erf_loop),
    Case(
        "sigmoid",
        one_vector,
        [special.expit, lambda x: 1 / (1 + np.exp(-x))],
        torch.sigmoid,
        sigmoid_loop,
    ),
    Case("relu", one_vector, lambda x: np.maximum(x, ZERO), torch.relu, relu_loop),
    Case("silu", one_vector, lambda x: x / (1 + np.exp(-x)), functional.silu, silu_loop),
    Case("gelu", one_vector, lambda x: x * special.ndtr(x), functional.gelu, gelu_loop),
    Case(
        "gelu",
        one_vector,
        lambda x: (np.tanh((x * x * GELU_CUBIC + GELU_LINEAR) * x) + ONE) * x * HALF,
        partial(functional.gelu, approximate="tanh"),
        gelu_tanh_loop,
        keywords={"approximate": "tanh"},
        variant="tanh",
    ),
    Case(
        "swiglu",
        two_vectors,
        lambda x, gate: x / (1 + np.exp(-x)) * gate,
        lambda x, gate: functional.silu(x).mul_(gate),
        swiglu_loop,
    ),
    Case("clip", lambda d: [d.normal(d.size), -1.0, 1.0], ndarray.clip, torch.clamp, clip_loop),
    Case(
        "where",
        lambda d: [d.normal(d.size) > 0, *two_vectors(d)],
        np.where,
        torch.where,
        where_loop,
    ),
)
