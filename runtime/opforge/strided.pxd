# Copies between any two layouts.

from libc.stdint cimport int64_t

from .workspace cimport Workspace


cdef enum:
    MAX_AXES = 64  # of more than one item each, so more could not be counted
    COPY_RATE = 16  # roughly, in bytes per nanosecond


cdef struct Axis:
    int64_t extent
    int64_t target_stride  # in bytes
    int64_t source_stride


cdef struct Copy:
    char* target
    const char* source
    int itemsize  # 1, 2, 4, 8 or 16
    int ndim
    Axis axes[MAX_AXES]


# Returns a status, since a large copy runs on threads and can be interrupted. Reorders the axes.
cdef int run_copy(Workspace* space, Copy* copy) noexcept nogil


cdef inline void start_copy(
    Copy* copy, char* target, const char* source, int itemsize
) noexcept nogil:
    copy.target = target
    copy.source = source
    copy.itemsize = itemsize
    copy.ndim = 0


cdef inline void add_axis(
    Copy* copy, int64_t extent, int64_t target_stride, int64_t source_stride
) noexcept nogil:
    # `extent` is not 0.
    if extent > 1:
        copy.axes[copy.ndim] = Axis(extent, target_stride, source_stride)
        copy.ndim += 1
