"""The kernels of examples/gallery, loop for loop.

An index that Numba cannot know to be positive is cast to uint64, or Numba would test its sign.
"""

import math

import numpy as np
from numba import float32, njit, prange, uint64
from numpy import ndarray
from scipy import signal

from benchmarks.cases.case import Case
from benchmarks.cases.rows import inlined
from benchmarks.inputs import Draw

WIDTH = 15
ORDER = 4
KNOTS = 100
STATES = 16
STORED_PER_ROW = 10
IMAGES = 4
RATE = 0.25
RADIUS = 6371.0088


def filter_and_signals(draw: Draw) -> list[ndarray]:
    return [*np.array(signal.butter(ORDER, 0.4), np.float32), draw.normal()]


def points_and_curve(draw: Draw) -> list[ndarray]:
    knots = np.cumsum(draw.uniform(0.5, 1.5, KNOTS))
    return [draw.uniform(0, KNOTS, draw.size), knots, draw.normal(KNOTS)]


def markov_model(draw: Draw) -> list[ndarray]:
    steps = max(1, draw.width // 4)
    sequences = max(1, draw.size // (steps * STATES))
    shapes = [(STATES,), (STATES, STATES), (sequences, steps, STATES)]
    # Their sums are exact, so fastmath cannot change the path.
    return [draw.indices(1024, shape).astype(np.float32) / -256 for shape in shapes]


def matrix_and_vector(draw: Draw) -> list[ndarray]:
    rows = max(1, draw.size // STORED_PER_ROW)
    indptr = np.append(0, np.sort(draw.indices(draw.size + 1, rows))).astype(np.int32)
    indices = draw.indices(rows, draw.size).astype(np.int32)
    return [draw.normal(draw.size), indices, indptr, draw.normal(rows)]


def masks(draw: Draw) -> list[ndarray]:
    side = max(1, math.isqrt(draw.size // IMAGES))
    return [draw.uniform(0, 1, (IMAGES, side, side)) < 0.6]


def places(draw: Draw) -> list[ndarray]:
    # Never opposite each other, where float32 loses half its digits.
    return [draw.uniform(-70, 70, draw.size) for _ in range(4)]


@njit(fastmath=False, forceinline=True)  # fastmath assumes that there is no NaN
def is_nan(value: float) -> bool:
    return math.isnan(value)


@njit(fastmath=False, forceinline=True)
def sorts_before(a: float, b: float) -> bool:
    return a < b or (is_nan(b) and not is_nan(a))


@inlined
def replace_in_order(values: ndarray, old: float, new: float) -> None:
    at = 0
    while sorts_before(values[uint64(at)], old):
        at += 1
    while at > 0 and sorts_before(new, values[uint64(at - 1)]):
        values[uint64(at)] = values[uint64(at - 1)]
        at -= 1
    while at < len(values) - 1 and sorts_before(values[uint64(at + 1)], new):
        values[uint64(at)] = values[uint64(at + 1)]
        at += 1
    values[uint64(at)] = new


def moving_median_loop(x: ndarray, width: int, y: ndarray) -> None:
    for r in prange(len(x)):
        window = np.sort(x[r, :width])
        for i in range(y.shape[1]):
            if i > 0:
                replace_in_order(window, x[r, i - 1], x[r, uint64(i + width - 1)])
            middle = (window[(width - 1) // 2] + window[width // 2]) / float32(2)
            y[r, i] = math.nan if is_nan(window[width - 1]) else middle


def iir_filter_loop(b: ndarray, a: ndarray, x: ndarray, y: ndarray) -> None:
    gain = float32(1) / a[0]
    for r in prange(len(x)):
        delay = np.zeros(len(b), np.float32)
        for i in range(x.shape[1]):
            result = (b[0] * x[r, i] + delay[0]) * gain
            for k in range(1, len(b)):
                delay[uint64(k - 1)] = delay[k] + b[k] * x[r, i] - a[k] * result
            y[r, i] = result


def interpolate_loop(x: ndarray, knots: ndarray, values: ndarray, y: ndarray) -> None:
    n = len(knots)
    for i in prange(len(x)):
        if x[i] <= knots[0]:
            y[i] = values[0]
        elif x[i] >= knots[n - 1]:
            y[i] = values[n - 1]
        else:
            low, high = 0, n - 1
            while high - low > 1:
                middle = (low + high) // 2
                if knots[uint64(middle)] <= x[i]:
                    low = middle
                else:
                    high = middle
            left, right = uint64(low), uint64(high)
            share = (x[i] - knots[left]) / (knots[right] - knots[left])
            y[i] = values[left] + share * (values[right] - values[left])


def viterbi_loop(
    start: ndarray, transition: ndarray, emission: ndarray, path: ndarray, score: ndarray
) -> None:
    sequences, steps, states = emission.shape
    for r in prange(sequences):
        came_from = np.empty((steps, states), np.int32)
        old, new = np.empty(states, np.float32), np.empty(states, np.float32)
        for j in range(states):
            old[j] = start[j] + emission[r, 0, j]
        for t in range(1, steps):
            for j in range(states):
                best, origin = old[0] + transition[0, j], 0
                for i in range(1, states):
                    if old[i] + transition[i, j] > best:
                        best, origin = old[i] + transition[i, j], i
                new[j] = best + emission[r, t, j]
                came_from[t, j] = origin
            old, new = new, old
        state = 0
        for j in range(1, states):
            if old[j] > old[uint64(state)]:
                state = j
        score[r] = old[state]
        for t in range(steps - 1, -1, -1):
            path[r, t] = state
            state = came_from[t, uint64(state)]


def diffuse_loop(u: ndarray, later: ndarray) -> None:
    h, w = u.shape
    for row in prange(h):
        i = np.int64(row)  # a parallel counter is unsigned, so `row - 1` would be a float
        for j in range(w):
            vertical = u[max(i - 1, 0), j] + u[min(i + 1, h - 1), j]
            horizontal = u[i, uint64(max(j - 1, 0))] + u[i, uint64(min(j + 1, w - 1))]
            later[i, j] = u[i, j] + float32(RATE) * (vertical + horizontal - float32(4) * u[i, j])


@inlined
def find_root(parent: ndarray, label: int) -> int:
    while parent[uint64(label)] != label:
        parent[uint64(label)] = parent[uint64(parent[uint64(label)])]
        label = parent[uint64(label)]
    return label


@inlined
def label_image(mask: ndarray, labels: ndarray) -> int:
    h, w = mask.shape
    parent = np.empty((h * w + 1) // 2 + 1, np.int64)
    used = 0
    for i in range(h):
        for j in range(w):
            if not mask[i, j]:
                labels[i, j] = 0
                continue
            above = labels[i - 1, j] if i > 0 else 0
            left = labels[i, j - 1] if j > 0 else 0
            if above and left:
                above, left = find_root(parent, above), find_root(parent, left)
                labels[i, j] = min(above, left)
                parent[uint64(max(above, left))] = min(above, left)
            elif above or left:
                labels[i, j] = max(above, left)
            else:
                used += 1
                parent[uint64(used)] = used
                labels[i, j] = used
    final, count = np.zeros(used + 1, np.int64), 0
    for label in range(1, used + 1):
        if parent[label] == label:
            count += 1
            final[label] = count
        else:
            final[label] = final[uint64(parent[label])]
    for i in range(h):
        for j in range(w):
            labels[i, j] = final[uint64(labels[i, j])]
    return count


def label_regions_loop(mask: ndarray, labels: ndarray, count: ndarray) -> None:
    for r in prange(len(mask)):
        count[r] = label_image(mask[r], labels[r])


def csr_matvec_loop(
    data: ndarray, indices: ndarray, indptr: ndarray, x: ndarray, y: ndarray
) -> None:
    for i in prange(len(y)):
        total = float32(0)
        for k in range(uint64(indptr[i]), uint64(indptr[i + 1])):
            total += data[k] * x[uint64(indices[k])]
        y[i] = total


def haversine_loop(
    lat1: ndarray, lon1: ndarray, lat2: ndarray, lon2: ndarray, distance: ndarray
) -> None:
    degree = float32(math.pi / 180)
    for i in prange(len(lat1)):
        north = math.sin((lat2[i] - lat1[i]) * degree / float32(2))
        east = math.sin((lon2[i] - lon1[i]) * degree / float32(2))
        across = math.cos(lat1[i] * degree) * math.cos(lat2[i] * degree)
        half_chord = math.sqrt(north * north + across * east * east)
        distance[i] = float32(2 * RADIUS) * math.asin(min(half_chord, float32(1)))


CASES = (
    Case("moving_median", lambda d: [d.normal(), min(WIDTH, d.width)], numba=moving_median_loop),
    Case("iir_filter", filter_and_signals, numba=iir_filter_loop),
    Case("interpolate", points_and_curve, numba=interpolate_loop),
    Case("viterbi", markov_model, numba=viterbi_loop),
    Case("diffuse", lambda d: [d.normal(d.square)], numba=diffuse_loop),
    Case("label_regions", masks, numba=label_regions_loop),
    Case("csr_matvec", matrix_and_vector, numba=csr_matvec_loop),
    Case("haversine", places, numba=haversine_loop),
)
