# Where an array's elements lie: its batch and core, `axis=`, memory order and overlap.
# Functions that return a bint return false for a call that is not valid.

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport llabs

from .abi cimport MAX_CORE_DIMS
from .job cimport MAX_BATCH_DIMS, Operand
from .system cimport multiply_overflows

cdef extern from *:
    int lowest_bit "__builtin_ctzll"(uint64_t) noexcept

# NumPy's arrays as plain structs: counting references to them would take a fifth of a small call.
cdef extern from "numpy/arrayobject.h":
    ctypedef struct Descriptor "PyArray_Descr":
        char byteorder
        int type_num

    ctypedef struct Array "PyArrayObject_fields":
        char* data
        int ndim "nd"
        cnp.npy_intp* shape "dimensions"
        cnp.npy_intp* strides
        Descriptor* descr
        int flags

    PyTypeObject PyArray_Type
    Py_ssize_t element_size "PyDataType_ELSIZE"(const Descriptor*) noexcept
    bint is_native_order "PyArray_ISNBO"(char) noexcept


cdef inline Array* as_array(PyObject* value) noexcept:
    """NULL for anything but a plain ndarray."""
    return <Array*>value if value.ob_type == &PyArray_Type else NULL


# Batches are aligned at the right, as broadcasting does: the last dimension of one is at
# `MAX_BATCH_DIMS - 1`.
cdef struct View:
    Array* array  # NULL for a scalar or None
    PyObject* owned  # keeps `array` alive, unless the caller does
    Array* original  # the caller's, if `array` is a copy to be written back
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
            first.array.shape[lowest_bit(mine)]
            != second.array.shape[lowest_bit(theirs)]
        ):
            return False
        mine &= mine - 1
        theirs &= theirs - 1
    return mine == theirs


cdef inline bint within_limit(int ndim, const int64_t* shape) noexcept:
    cdef int64_t size = 1
    cdef int axis
    for axis in range(ndim):
        if shape[axis] and multiply_overflows(size, shape[axis], &size):
            return False
    return size <= <int64_t>1 << 48


cdef inline bint is_native(const Array* array, int itemsize) noexcept:
    """Whether a kernel can read the elements where they are."""
    cdef int axis
    if not (array.flags & cnp.NPY_ARRAY_ALIGNED and is_native_order(array.descr.byteorder)):
        return False
    if array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
        return True
    # A complex number is aligned to half its size, but kernels count strides in elements.
    for axis in range(array.ndim):
        if array.strides[axis] & (itemsize - 1) and array.shape[axis] > 1:
            return False
    return True


cdef inline bint split(View* view, int core_ndim, int itemsize) noexcept:
    """Divides the array's axes by `view.core_mask`. False if those that make one core dimension
    are too far apart to be walked as one."""
    cdef int axis, core = core_ndim, batch = MAX_BATCH_DIMS
    cdef const cnp.npy_intp* shape = view.array.shape
    cdef const cnp.npy_intp* strides = view.array.strides
    cdef uint64_t mask = view.core_mask
    cdef int64_t size, stride, merged_size = 1, merged_stride = itemsize
    for axis in range(view.array.ndim - 1, -1, -1):
        size, stride = shape[axis], strides[axis]
        if not mask >> axis & 1:
            batch -= 1
            view.batch_strides[batch] = stride if size > 1 else 0
        elif core_ndim > 1:
            core -= 1
            view.core_shape[core] = size
            view.core_strides[core] = stride if size > 1 else itemsize
        else:
            if size > 1 and merged_size == 1:
                merged_stride = stride
            elif size > 1 and stride != merged_size * merged_stride and not is_empty(view.array):
                return False
            merged_size *= size
    if core_ndim == 1:
        view.core_shape[0], view.core_strides[0] = merged_size, merged_stride
    view.batch_ndim = MAX_BATCH_DIMS - batch
    return True


cdef inline bint broadcast(Batch* batch, const Array* array, uint64_t core_mask) noexcept:
    cdef int axis, position = MAX_BATCH_DIMS, start = MAX_BATCH_DIMS - batch.ndim
    cdef int64_t size
    for axis in range(array.ndim - 1, -1, -1):
        if not core_mask >> axis & 1:
            position -= 1
            size = array.shape[axis]
            if position < start or batch.shape[position] == 1:
                batch.shape[position] = size
            elif size != 1 and size != batch.shape[position]:
                return False
    if position < start:
        batch.ndim = MAX_BATCH_DIMS - position
    return True


cdef inline bint spans_batch(const Batch* batch, const View* view) noexcept:
    """Whether an array has the whole batch without being broadcast to it."""
    cdef int axis, position = MAX_BATCH_DIMS - batch.ndim
    if view.batch_ndim != batch.ndim:
        return False
    for axis in range(view.array.ndim):
        if not view.core_mask >> axis & 1:
            if view.array.shape[axis] != batch.shape[position]:
                return False
            position += 1
    return True


cdef inline bint follow_order(
    const Operand* inputs, int count, int ndim, const int64_t* shape, int itemsize, int64_t* strides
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
                if inputs[index].batch_strides == NULL:
                    continue
                mine = llabs(inputs[index].batch_strides[axis])
                theirs = llabs(inputs[index].batch_strides[order[other]])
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


cdef inline bint bounds_overlap(const Array* first, const Array* second) noexcept:
    return reaches(first, second) and reaches(second, first)


cdef inline bint reaches(const Array* first, const Array* second) noexcept:
    """Whether the first array ends after the second starts."""
    cdef size_t end = <size_t>first.data + element_size(first.descr), start = <size_t>second.data
    cdef int axis
    for axis in range(first.ndim):
        if first.shape[axis] == 0:
            return False
        end += max(first.strides[axis], 0) * (first.shape[axis] - 1)
    for axis in range(second.ndim):
        start += min(second.strides[axis], 0) * (second.shape[axis] - 1)
    return end > start


cdef inline bint surely_distinct(const Array* array) noexcept:
    """Whether each axis steps over all of those with shorter strides."""
    cdef int axis, other
    cdef int64_t span
    if array.flags & (cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_F_CONTIGUOUS):
        return True
    for axis in range(array.ndim):
        span = element_size(array.descr)
        for other in range(array.ndim):
            if other != axis and llabs(array.strides[other]) <= llabs(array.strides[axis]):
                span += llabs(array.strides[other]) * (array.shape[other] - 1)
        if array.shape[axis] > 1 and llabs(array.strides[axis]) < span:
            return False
    return True


cdef inline bint is_empty(const Array* array) noexcept:
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] == 0:
            return True
    return False


cdef inline bint has_shape(const Array* array, int ndim, const int64_t* shape) noexcept:
    cdef int axis
    if array.ndim != ndim:
        return False
    for axis in range(ndim):
        if array.shape[axis] != shape[axis]:
            return False
    return True
