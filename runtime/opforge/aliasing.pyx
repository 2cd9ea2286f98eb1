# cython: boundscheck=False, wraparound=False
"""Makes `out` and `inout` arrays safe for a kernel to write to."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from .call cimport Call, attach, has_dtype
from .executor cimport Operand
from .layout cimport View, bounds_overlap, is_native, surely_distinct
from .route cimport Route

from . import arrays

cnp.import_array()


cdef int separate(Route route, Call* call) except -1:
    """Checks the arrays that will be written, then copies whatever stands in their way."""
    cdef int index, other
    cdef View* view
    cdef cnp.ndarray array, neighbour
    for index in range(route.port_count):
        if call.operands[index].writes and call.views[index].array:
            array = <cnp.ndarray>call.views[index].array
            if not (cnp.PyArray_ISWRITEABLE(array) and has_dtype(array, &route.ports[index])):
                return 0
            if not surely_distinct(array) and arrays.overlaps_itself(array):
                return 0
            for other in range(index):
                if call.operands[other].writes and call.views[other].array:
                    neighbour = <cnp.ndarray>call.views[other].array
                    if bounds_overlap(array, neighbour) and arrays.overlap(array, neighbour):
                        return 0
    for index in range(route.port_count):
        view = &call.views[index]
        if not (call.operands[index].writes and view.array):
            continue
        array = <cnp.ndarray>view.array
        if not is_native(array, call.operands[index].itemsize):
            Py_INCREF(array)
            view.original = <PyObject*>array
            attach(call, index, array.astype(<object>route.ports[index].dtype))
            continue
        for other in range(route.input_count):
            if call.views[other].array and not call.operands[other].writes:
                neighbour = <cnp.ndarray>call.views[other].array
                if bounds_overlap(array, neighbour) and not (
                    route.in_place and coincide(call, index, other)
                ):
                    attach(call, other, arrays.copy_as(neighbour, neighbour.descr))
    return 1


cdef inline bint coincide(const Call* call, int written, int read) noexcept:
    """Whether an output lies exactly on an input, and is touched by nothing but the kernel."""
    cdef const Operand* first = &call.operands[written]
    cdef const Operand* second = &call.operands[read]
    cdef size_t core = first.core_ndim * sizeof(int64_t), batch = call.batch.ndim * sizeof(int64_t)
    if first.reads or first.zeroed or first.batch_strides == NULL or second.batch_strides == NULL:
        return False
    return (
        first.data == second.data
        and first.type_number == second.type_number
        and first.core_ndim == second.core_ndim
        and not memcmp(first.batch_strides, second.batch_strides, batch)
        and not memcmp(first.core_shape, second.core_shape, core)
        and not memcmp(first.core_strides, second.core_strides, core)
    )
