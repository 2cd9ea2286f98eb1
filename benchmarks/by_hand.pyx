# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""One op as it is written without opforge, for the `rebuild` section."""

from cython cimport floating
from libc.math cimport sqrt


def rms_norm(const floating[:, ::1] x, const floating[::1] weight, double eps, floating[:, ::1] y):
    cdef Py_ssize_t row, i, n = x.shape[1]
    cdef floating total, scale
    with nogil:
        for row in range(x.shape[0]):
            total = 0
            for i in range(n):
                total += x[row, i] * x[row, i]
            scale = 1 / sqrt(total / n + eps)
            for i in range(n):
                y[row, i] = x[row, i] * scale * weight[i]
