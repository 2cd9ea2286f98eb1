"""The kernels of benchmarks/opdefs, which stand for those that users write."""

import math

import numpy as np
import torch
from numba import float32, prange, uint64
from numpy import ndarray
from scipy import ndimage, special
from scipy.spatial.distance import cdist
from torch.nn import functional

from benchmarks.cases.case import Case, Form
from benchmarks.cases.elementwise import HALF, ONE, ROOT_HALF
from benchmarks.inputs import Draw, two_matrices

CENTRES = 16
TAPS = 7


def options(draw: Draw) -> list[object]:
    spot, strike = (draw.uniform(50, 150, draw.size) for _ in range(2))
    return [spot, strike, draw.uniform(0.25, 5, draw.size), 0.02, 0.3]


def table_and_indices(draw: Draw) -> list[ndarray]:
    entries = max(1, draw.size // 10)  # few enough that nearly all are read
    return [draw.normal(entries), draw.indices(entries, draw.size)]


def black_scholes_with(log: Form, exp: Form, normal_cdf: Form) -> Form:
    def price(
        spot: ndarray, strike: ndarray, years: ndarray, rate: float, volatility: float
    ) -> ndarray:
        spread = volatility * years**0.5
        d1 = (log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
        return spot * normal_cdf(d1) - strike * exp(-rate * years) * normal_cdf(d1 - spread)

    return price


def black_scholes_loop(
    spot: ndarray, strike: ndarray, years: ndarray, rate: float, volatility: float, out: ndarray
) -> None:
    drift = float32(rate + volatility**2 / 2)
    for i in prange(len(spot)):
        spread = float32(volatility) * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + drift * years[i]) / spread
        discounted = strike[i] * math.exp(float32(-rate) * years[i])
        gain = spot[i] * (ONE + math.erf(d1 * ROOT_HALF))
        cost = discounted * (ONE + math.erf((d1 - spread) * ROOT_HALF))
        out[i] = HALF * (gain - cost)


def cosine_similarity_loop(x: ndarray, y: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        xy = xx = yy = float32(0)
        for i in range(x.shape[1]):
            xy += x[r, i] * y[r, i]
            xx += x[r, i] * x[r, i]
            yy += y[r, i] * y[r, i]
        out[r] = xy / math.sqrt(xx * yy)


def sliced_laplacian(u: ndarray) -> ndarray:
    out = u[1:-1, 1:-1] * -4
    for neighbour in (u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]):
        out += neighbour
    return out


def laplacian_loop(u: ndarray, out: ndarray) -> None:
    for i in prange(len(out)):
        for j in range(out.shape[1]):
            around = u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2]
            out[i, j] = around - float32(4) * u[i + 1, j + 1]


def distances_by_matmul(points: ndarray, centres: ndarray) -> ndarray:
    squares = np.vecdot(points, points)[:, None] + np.vecdot(centres, centres)
    return np.sqrt(squares - 2 * (points @ centres.T))


def distances_loop(points: ndarray, centres: ndarray, out: ndarray) -> None:
    for r in prange(len(points)):
        for c in range(len(centres)):
            total = float32(0)
            for j in range(points.shape[1]):
                gap = points[r, j] - centres[c, j]
                total += gap * gap
            out[r, c] = math.sqrt(total)


def sliced_fir_filter(x: ndarray, taps: ndarray) -> ndarray:
    width = x.shape[1] - len(taps) + 1
    out = x[:, :width] * taps[0]
    for j in range(1, len(taps)):
        out += x[:, j : j + width] * taps[j]
    return out


def fir_filter_loop(x: ndarray, taps: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        for i in range(out.shape[1]):
            total = float32(0)
            for j in range(len(taps)):
                total += x[r, i + j] * taps[j]
            out[r, i] = total


def fir_filter_loop_by_tap(x: ndarray, taps: ndarray, out: ndarray) -> None:
    for r in prange(len(x)):
        for i in range(out.shape[1]):
            out[r, i] = x[r, i] * taps[0]
        for j in range(1, len(taps)):
            window, tap = x[r, j:], taps[j]
            for i in range(out.shape[1]):
                out[r, i] += window[i] * tap


def gather_loop(table: ndarray, index: ndarray, out: ndarray) -> None:
    for i in prange(len(index)):
        out[i] = table[uint64(index[i])]  # unsigned, or Numba tests for a negative index


CASES = (
    Case(
        "black_scholes",
        options,
        black_scholes_with(np.log, np.exp, special.ndtr),
        black_scholes_with(torch.log, torch.exp, torch.special.ndtr),
        black_scholes_loop,
    ),
    Case(
        "cosine_similarity",
        two_matrices,
        lambda x, y: np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)),
        lambda x, y: (x * y).sum(-1) / (x.norm(dim=-1) * y.norm(dim=-1)),
        cosine_similarity_loop,
    ),
    Case(
        "laplacian",
        lambda d: [d.normal(d.square)],
        sliced_laplacian,
        sliced_laplacian,
        laplacian_loop,
    ),
    Case(
        "distances",
        lambda d: [d.normal(), d.normal((CENTRES, d.width))],
        [cdist, distances_by_matmul],
        [torch.cdist, lambda points, centres: (points[:, None] - centres).norm(dim=-1)],
        distances_loop,
    ),
    Case(
        "fir_filter",
        lambda d: [d.normal(), d.normal(TAPS)],
        [
            lambda x, taps: ndimage.correlate1d(x, taps)[:, TAPS // 2 : -(TAPS // 2)],
            sliced_fir_filter,
        ],
        [lambda x, taps: functional.conv1d(x[:, None], taps[None, None])[:, 0], sliced_fir_filter],
        [fir_filter_loop, fir_filter_loop_by_tap],
    ),
    Case(
        "gather",
        table_and_indices,
        ndarray.take,
        lambda table, index: table.gather(0, index),
        gather_loop,
    ),
)
