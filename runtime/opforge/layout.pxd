# Where an array's elements lie: its batch and core, `axis=`, memory order and overlap.
# Functions that return a bint return false for a call that is not valid.

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport llabs

from .abi cimport MAX_CORE_DIMS
from .executor cimport MAX_BATCH_DIMS

cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t) noexcept


# Batches are aligned at the right, as broadcasting does: the last dimension of one is at
# `MAX_BATCH_DIMS - 1`.
cdef struct View:
    PyObject* array  # an owned reference; NULL for a scalar or None
    PyObject* original  # an owned reference to the array that `array` is written back to
    uint64_t core_mask  # the array's axes that are not in the batch
    int batch_ndim
    double scalar[2]
    int64_t core_shape[MAX_CORE_DIMS]
    int64_t core_strides[MAX_CORE_DIMS]
    int64_t batch_strides[MAX_BATCH_DIMS]


cdef struct Batch:
    int ndim
    int64_t shape[MAX_BATCH_DIMS]


cdef enum:
    EVERY_AXIS = -1


cdef struct Axes:
    int count  # or EVERY_AXIS
    int64_t given[MAX_BATCH_DIMS]
    bint keepdims
    int kept  # how many 1s `keepdims` leaves


cdef inline uint64_t last_axes(int count, int ndim) noexcept:
    return 0 if count == 0 else (~<uint64_t>0 >> (64 - count)) << (ndim - count)


cdef inline bint find_axes(const Axes* axes, int ndim, uint64_t* mask) noexcept:
    cdef int64_t axis
    cdef int index
    mask[0] = last_axes(ndim, ndim) if axes.count == EVERY_AXIS else 0
    for index in range(axes.count):
        axis = axes.given[index] + (ndim if axes.given[index] < 0 else 0)
        if not 0 <= axis < ndim or mask[0] >> axis & 1:
            return False
        mask[0] |= <uint64_t>1 << axis
    return True


cdef inline bint same_core_axes(const View* first, const View* second) noexcept:
    """Whether the axes that were merged into each one's core dimension have the same sizes."""
    cdef uint64_t mine = first.core_mask, theirs = second.core_mask
    while mine and theirs:
        if (
            (<cnp.ndarray>first.array).shape[lowest_bit(mine)]
            != (<cnp.ndarray>second.array).shape[lowest_bit(theirs)]
        ):
            return False
        mine &= mine - 1
        theirs &= theirs - 1
    return mine == theirs


cdef inline bint within_limit(int ndim, const int64_t* shape) noexcept:
    cdef double size = 1
    cdef int axis
    for axis in range(ndim):
        size *= max(shape[axis], 1)
    return size <= <double>(<int64_t>1 << 48)


cdef inline bint is_native(cnp.ndarray array, int itemsize) noexcept:
    """Whether a kernel can read the elements where they are."""
    cdef int axis
    if not cnp.PyArray_ISBEHAVED_RO(array):
        return False
    # A complex number is aligned to half its size, but kernels count strides in elements.
    for axis in range(array.ndim):
        if array.strides[axis] & (itemsize - 1) and array.shape[axis] > 1:
            return False
    return True


cdef inline bint split(View* view, cnp.ndarray array, int core_ndim, int itemsize) noexcept:
    """Divides the axes by `view.core_mask`. False if those that make one core dimension are
    too far apart to be walked as one."""
    cdef int axis, core = core_ndim, batch = MAX_BATCH_DIMS
    cdef int64_t size, stride
    view.core_shape[0] = 1
    view.core_strides[0] = itemsize
    for axis in range(array.ndim - 1, -1, -1):
        size, stride = array.shape[axis], array.strides[axis]
        if not view.core_mask >> axis & 1:
            batch -= 1
            view.batch_strides[batch] = stride if size > 1 else 0
        elif core_ndim > 1:
            core -= 1
            view.core_shape[core] = size
            view.core_strides[core] = stride if size > 1 else itemsize
        else:
            if size > 1 and view.core_shape[0] == 1:
                view.core_strides[0] = stride
            elif size > 1 and stride != view.core_shape[0] * view.core_strides[0]:
                if cnp.PyArray_SIZE(array):
                    return False
            view.core_shape[0] *= size
    view.batch_ndim = MAX_BATCH_DIMS - batch
    return True


cdef inline bint broadcast(Batch* batch, cnp.ndarray array, uint64_t core_mask) noexcept:
    cdef int axis, position = MAX_BATCH_DIMS
    cdef int64_t size
    for axis in range(array.ndim - 1, -1, -1):
        if not core_mask >> axis & 1:
            position -= 1
            size = array.shape[axis]
            if MAX_BATCH_DIMS - position > batch.ndim:
                batch.ndim += 1
                batch.shape[position] = size
            elif batch.shape[position] == 1:
                batch.shape[position] = size
            elif size != 1 and size != batch.shape[position]:
                return False
    return True


cdef inline bint spans_batch(const Batch* batch, const View* view) noexcept:
    """Whether an array has the whole batch without being broadcast to it."""
    cdef int axis, position = MAX_BATCH_DIMS - batch.ndim
    if view.batch_ndim != batch.ndim:
        return False
    for axis in range((<cnp.ndarray>view.array).ndim):
        if not view.core_mask >> axis & 1:
            if (<cnp.ndarray>view.array).shape[axis] != batch.shape[position]:
                return False
            position += 1
    return True


cdef inline bint follow_order(
    const int64_t** inputs, int count, int ndim, const int64_t* shape, int itemsize, int64_t* strides
) noexcept:
    """Finds dense strides in the order that the inputs' strides agree on, as NumPy does.
    False if that is C order."""
    cdef int order[MAX_BATCH_DIMS]  # from the innermost axis
    cdef int placed, target, other, index, axis, inner, outer
    cdef int64_t mine, theirs, stride = itemsize
    cdef bint moved = False
    for placed in range(ndim):
        axis, target = ndim - 1 - placed, placed
        for other in range(placed - 1, -1, -1):
            inner = outer = 0
            for index in range(count):
                mine, theirs = llabs(inputs[index][axis]), llabs(inputs[index][order[other]])
                if mine and theirs:
                    inner += mine < theirs
                    outer += mine >= theirs
            if outer:
                break
            if inner:
                target = other
        for other in range(placed, target, -1):
            order[other] = order[other - 1]
        order[target] = axis
        moved |= target != placed
    if moved:
        for placed in range(ndim):
            strides[order[placed]] = stride
            stride *= max(shape[order[placed]], 1)
    return moved


cdef inline bint bounds_overlap(cnp.ndarray first, cnp.ndarray second) noexcept:
    return reaches(first, second) and reaches(second, first)


cdef inline bint reaches(cnp.ndarray first, cnp.ndarray second) noexcept:
    """Whether the first array ends after the second starts."""
    cdef size_t end = <size_t>first.data + cnp.PyArray_ITEMSIZE(first), start = <size_t>second.data
    cdef int axis
    for axis in range(first.ndim):
        if first.shape[axis] == 0:
            return False
        end += max(first.strides[axis], 0) * (first.shape[axis] - 1)
    for axis in range(second.ndim):
        start += min(second.strides[axis], 0) * (second.shape[axis] - 1)
    return end > start


cdef inline bint surely_distinct(cnp.ndarray array) noexcept:
    """Whether each axis steps over all of those with shorter strides."""
    cdef int axis, other
    cdef int64_t span
    if cnp.PyArray_ISONESEGMENT(array):
        return True
    for axis in range(array.ndim):
        span = cnp.PyArray_ITEMSIZE(array)
        for other in range(array.ndim):
            if other != axis and llabs(array.strides[other]) <= llabs(array.strides[axis]):
                span += llabs(array.strides[other]) * (array.shape[other] - 1)
        if array.shape[axis] > 1 and llabs(array.strides[axis]) < span:
            return False
    return True


cdef inline bint is_empty(cnp.ndarray array) noexcept:
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] == 0:
            return True
    return False
