"""The library's ops along an axis, and its network ops."""

import math

import numpy as np
import torch
from numba import float32, njit, prange
from numpy import ndarray
from torch.nn import functional

from benchmarks.cases.case import Case
from benchmarks.inputs import one_matrix, one_vector

K = 5
RMS_EPS = 1e-6
LAYER_EPS = 1e-5

# SciPy has softmax and logsumexp, but its checks and temporaries make them slower than these.


def numpy_logsumexp(x: ndarray) -> ndarray:
    top = x.max(-1)
    weights = x - top[:, None]
    return top + np.log(np.exp(weights, out=weights).sum(-1))


def numpy_softmax(x: ndarray) -> ndarray:
    out = x - x.max(-1, keepdims=True)
    np.exp(out, out=out)
    out /= out.sum(-1, keepdims=True)
    return out


def numpy_log_softmax(x: ndarray) -> ndarray:
    out = x - x.max(-1, keepdims=True)
    out -= np.log(np.exp(out).sum(-1, keepdims=True))
    return out


def numpy_topk(x: ndarray) -> tuple[ndarray, ndarray]:
    rows = np.arange(len(x))[:, None]
    best = x.argpartition(-K)[:, -K:]
    indices = best[rows, x[rows, best].argsort()[:, ::-1]]
    return x[rows, indices], indices


def numpy_rms_norm(x: ndarray, weight: ndarray, eps: float = RMS_EPS) -> ndarray:
    out = x / np.sqrt(np.vecdot(x, x) / x.shape[-1] + eps)[:, None]
    out *= weight
    return out


def numpy_layer_norm(x: ndarray, weight: ndarray, bias: ndarray) -> ndarray:
    out = numpy_rms_norm(x - x.mean(-1, keepdims=True), weight, LAYER_EPS)
    out += bias
    return out


inlined = njit(fastmath=True, error_model="numpy", forceinline=True)


@inlined
def total_of(row: ndarray) -> float:
    total = float32(0)
    for i in range(len(row)):
        total += row[i]
    return total


@inlined
def top_of(row: ndarray) -> float:
    top = row[0]
    for i in range(len(row)):
        top = max(top, row[i])
    return top


@inlined
def logsumexp_of(row: ndarray) -> float:
    top, total = top_of(row), float32(0)
    for i in range(len(row)):
        total += math.exp(row[i] - top)
    return top + math.log(total)


@inlined
def inverse_spread(row: ndarray, centre: float, eps: float) -> float:
    total = float32(0)
    for i in range(len(row)):
        total += (row[i] - centre) * (row[i] - centre)
    return float32(1) / math.sqrt(total / float32(len(row)) + float32(eps))


def sum_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        out[r] = total_of(x[r])


def vector_sum_loop(x: ndarray) -> float:
    total = float32(0)
    for i in prange(len(x)):
        total += x[i]
    return total


def mean_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        out[r] = total_of(x[r]) / float32(x.shape[1])


def max_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        out[r] = top_of(x[r])


def vector_max_loop(x: ndarray) -> float:
    top = x[0]
    for i in prange(len(x)):
        top = max(top, x[i])
    return top


def argmax_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        top, index = x[r, 0], 0
        for i in range(x.shape[1]):
            if x[r, i] > top:
                top, index = x[r, i], i
        out[r] = index


def logsumexp_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        out[r] = logsumexp_of(x[r])


def cumsum_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        total = float32(0)
        for i in range(x.shape[1]):
            total += x[r, i]
            out[r, i] = total


def softmax_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        top = top_of(x[r])
        for i in range(x.shape[1]):
            out[r, i] = math.exp(x[r, i] - top)
        scale = float32(1) / total_of(out[r])
        for i in range(x.shape[1]):
            out[r, i] *= scale


def log_softmax_loop(x: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        shift = logsumexp_of(x[r])
        for i in range(x.shape[1]):
            out[r, i] = x[r, i] - shift


def topk_loop(x: ndarray, values: ndarray, indices: ndarray) -> None:
    for r in prange(len(x)):
        for i in range(x.shape[1]):
            if i < K or x[r, i] > values[r, K - 1]:
                at = min(i, K - 1)
                while at > 0 and x[r, i] > values[r, at - 1]:
                    values[r, at], indices[r, at] = values[r, at - 1], indices[r, at - 1]
                    at -= 1
                values[r, at], indices[r, at] = x[r, i], i


def rms_norm_loop(x: ndarray, weight: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        scale = inverse_spread(x[r], float32(0), RMS_EPS)
        for i in range(x.shape[1]):
            out[r, i] = x[r, i] * scale * weight[i]


def layer_norm_loop(x: ndarray, weight: ndarray, bias: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        mean = total_of(x[r]) / float32(x.shape[1])
        scale = inverse_spread(x[r], mean, LAYER_EPS)
        for i in range(x.shape[1]):
            out[r, i] = (x[r, i] - mean) * scale * weight[i] + bias[i]


def cross_entropy_loop(logits: ndarray, label: ndarray, out: ndarray) -> None:
    for r in prange(len(logits)):
        out[r] = logsumexp_of(logits[r]) - logits[r, label[r]]


CASES = (
    Case("sum", one_matrix, lambda x: x.sum(-1), lambda x: x.sum(-1), sum_loop),
    Case("sum", one_vector, np.add.reduce, torch.sum, vector_sum_loop, variant="vector"),
    Case("mean", one_matrix, lambda x: x.mean(-1), lambda x: x.mean(-1), mean_loop),
    Case("max", one_matrix, lambda x: x.max(-1), lambda x: x.amax(-1), max_loop),
    Case("max", one_vector, np.maximum.reduce, torch.max, vector_max_loop, variant="vector"),
    Case("argmax", one_matrix, lambda x: x.argmax(-1), lambda x: x.argmax(-1), argmax_loop),
    Case("logsumexp", one_matrix, numpy_logsumexp, lambda x: x.logsumexp(-1), logsumexp_loop),
    Case("cumsum", one_matrix, lambda x: x.cumsum(-1), lambda x: x.cumsum(-1), cumsum_loop),
    Case("softmax", one_matrix, numpy_softmax, lambda x: x.softmax(-1), softmax_loop),
    Case(
        "log_softmax", one_matrix, numpy_log_softmax, lambda x: x.log_softmax(-1), log_softmax_loop
    ),
    Case(
        "topk",
        lambda d: [d.without_ties()],
        numpy_topk,
        lambda x: x.topk(K),
        topk_loop,
        keywords={"k": K},
    ),
    Case(
        "rms_norm",
        lambda d: [d.normal(), d.normal(d.width)],
        numpy_rms_norm,
        lambda x, weight: torch.rms_norm(x, weight.shape, weight, RMS_EPS),
        rms_norm_loop,
    ),
    Case(
        "layer_norm",
        lambda d: [d.normal(), d.normal(d.width), d.normal(d.width)],
        numpy_layer_norm,
        lambda x, weight, bias: torch.layer_norm(x, weight.shape, weight, bias, LAYER_EPS),
        layer_norm_loop,
    ),
    Case(
        "cross_entropy",
        lambda d: [d.normal(), d.indices(d.width, d.rows)],
        lambda logits, label: numpy_logsumexp(logits) - logits[np.arange(len(label)), label],
        lambda logits, label: functional.cross_entropy(logits, label, reduction="none"),
        cross_entropy_loop,
    ),
)
