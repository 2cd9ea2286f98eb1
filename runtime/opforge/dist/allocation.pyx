"""The results of collectives reuse freed memory, as the outputs of ops do."""

from numpy cimport dtype, import_array, npy_intp

from ..memory cimport new_array

import_array()

cdef enum:
    MAX_DIMENSIONS = 64  # NumPy's limit


def empty(tuple shape not None, dtype descr not None):
    cdef npy_intp sizes[MAX_DIMENSIONS]
    cdef int axis
    if len(shape) > MAX_DIMENSIONS:
        raise ValueError(f"an array has at most {MAX_DIMENSIONS} dimensions")
    for axis in range(len(shape)):
        sizes[axis] = shape[axis]
    return new_array(len(shape), sizes, NULL, descr)
