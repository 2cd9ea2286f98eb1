# Whether the rows or offsets of a container, which anybody may have changed, still make sense.
# `conversion.py` says what is wrong with those that do not.

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from .layout cimport Array, as_array, is_native


cdef inline const Array* as_indices(value) noexcept:
    """NULL for anything but a vector of int64 that can be read where it is."""
    cdef const Array* array = as_array(<PyObject*>value)
    if array == NULL or array.ndim != 1 or not is_native(array, sizeof(int64_t)):
        return NULL
    return array if cnp.PyArray_EquivTypenums(array.descr.type_num, cnp.NPY_INT64) else NULL


cdef inline int64_t index_at(const Array* indices, int64_t position) noexcept:
    return (<const int64_t*>(indices.data + position * indices.strides[0]))[0]


cdef inline bint rows_are_sound(rows, value, height) except -1:
    cdef const Array* indices = as_indices(rows)
    if not (indices and as_array(<PyObject*>value) and type(height) is int):
        return False
    if not 0 <= height <= 0x7FFFFFFFFFFFFFFF:
        return False
    cdef uint64_t limit = height
    cdef int64_t position
    for position in range(indices.shape[0]):
        if <uint64_t>index_at(indices, position) >= limit:
            return False
    return True


cdef inline bint offsets_are_sound(lod, values) except -1:
    if type(lod) is not list or not lod:
        return False
    offsets = (<list>lod)[len(<list>lod) - 1]
    cdef const Array* indices = as_indices(offsets)
    cdef const Array* data = as_array(<PyObject*>values)
    if not (indices and data and data.ndim and indices.shape[0]):
        return False
    cdef int64_t position, last = indices.shape[0] - 1
    for position in range(last):
        if index_at(indices, position) > index_at(indices, position + 1):
            return False
    return index_at(indices, 0) == 0 and index_at(indices, last) == data.shape[0]
