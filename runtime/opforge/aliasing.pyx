# cython: boundscheck=False, wraparound=False
"""Makes `out` and `inout` arrays safe for a kernel to write to."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from .call cimport Call, adopt, attach, has_dtype
from .job cimport Operand
from .layout cimport Array, View, bounds_overlap, is_native, surely_distinct
from .route cimport Route

from . import arrays

cnp.import_array()


cdef int separate(Route route, Call* call) except -1:
    """Checks the arrays that will be written, then copies whatever stands in their way."""
    cdef int index, other
    cdef Array* array
    cdef View* view
    for index in range(route.port_count):
        if call.operands[index].writes and call.views[index].array and not writable(call, index):
            return 0
    for index in range(route.port_count):
        view = &call.views[index]
        array = view.array
        if not (call.operands[index].writes and array):
            continue
        if not is_native(array, call.operands[index].itemsize):
            view.original = array
            adopt(view, (<object>array).astype(<object>route.ports[index].dtype))
            attach(view, &call.operands[index])
            continue
        for other in range(route.input_count):
            view = &call.views[other]
            if call.operands[other].writes or view.array == NULL:
                continue
            if bounds_overlap(array, view.array) and not (
                route.in_place and coincide(call, index, other)
            ):
                adopt(view, arrays.copy_as(<object>view.array, <object>route.ports[other].dtype))
                attach(view, &call.operands[other])
    return 1


cdef inline int writable(const Call* call, int index) except -1:
    cdef const Array* array = call.views[index].array
    cdef const Array* earlier
    cdef int other
    if not (array.flags & cnp.NPY_ARRAY_WRITEABLE and has_dtype(array, &call.operands[index])):
        return 0
    if not surely_distinct(array) and arrays.overlaps_itself(<object>array):
        return 0
    for other in range(index):
        earlier = call.views[other].array
        if call.operands[other].writes and earlier and bounds_overlap(array, earlier):
            if arrays.overlap(<object>array, <object>earlier):
                return 0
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
