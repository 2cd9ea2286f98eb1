# What kernels ask of the runtime.

from libc.stdint cimport int64_t

from ..abi cimport SPLIT_COST, Frame, Merge, Task
from .checks cimport checked_product


# `totals` has room for two sets: those so far, and a spare. A cheap loop is a plain call.
cdef inline int run_loop(
    Frame* frame, Task task, const void* captured, int64_t count, double cost,
    Merge merge, void* totals, size_t size,
) noexcept nogil:
    if count * cost >= SPLIT_COST:
        return frame.host.split(frame, task, captured, count, cost, merge, totals, size)
    if merge == NULL:
        return task(frame, captured, 0, count, NULL)
    cdef void* spare = <char*>totals + size
    cdef int status = task(frame, captured, 0, count, spare)
    if status == 0:
        merge(totals, spare)
    return status


cdef inline void* borrow(Frame* frame, int site, int64_t length, size_t itemsize) noexcept nogil:
    cdef int64_t size = checked_product(length, itemsize)
    return NULL if size < 0 else frame.host.scratch(frame, site, size)
