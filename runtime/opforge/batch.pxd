# A job's batch, simplified and cut into blocks that a kernel can take.

from libc.stdint cimport int64_t, uint64_t

from .abi cimport MAX_CORE_DIMS, MAX_OPERANDS, Kernel
from .job cimport MAX_BATCH_DIMS, Job, Operand
from .system cimport trailing_zeros


cdef extern from "numpy/ndarraytypes.h":
    enum:
        NPY_BOOL
        NPY_FLOAT
        NPY_DOUBLE
        NPY_CFLOAT
        NPY_CDOUBLE


cdef enum:
    SHORT_ROW = 32  # elements; rows below this are worth transposing for `Kernel.across`
    MANY_ROWS = 64
    PAIRWISE_LEAF = 128  # the batch elements that a kernel may add up one after another


cdef struct Array:
    char* data
    int type_number
    int itemsize
    bint batched
    bint reads
    bint writes
    bint zeroed
    bint accumulates  # into private copies
    bint core_fits
    bint buffered  # the kernel sees a packed copy
    bint constant  # one packed element serves a whole block
    int core_ndim
    int64_t core_shape[MAX_CORE_DIMS]
    int64_t core_strides[MAX_CORE_DIMS]  # all strides are in bytes
    int64_t packed_strides[MAX_CORE_DIMS]
    int64_t packed_step  # from one batch element to the next
    int64_t packed_size  # the bytes of one batch element
    int even_from  # from this batch dimension on, its elements are evenly spaced
    int64_t strides[MAX_BATCH_DIMS]


# A block is up to `block_rows` positions of dimension `row_dim`, with all that follow it. A row
# is one such position, and rows are numbered in C order across the earlier dimensions.
cdef struct Batch:
    const Kernel* kernel
    bint across  # the kernel's other form runs
    bint elementwise  # the kernel needs a step of 1, as that form does
    bint reordered  # its order is no longer the job's
    bint sequential  # the kernel updates an unbatched operand that gets no private copies
    bint accumulates
    bint buffers_output
    int ndim  # at least 1
    int64_t shape[MAX_BATCH_DIMS]
    int64_t count
    int row_dim
    int64_t row_size
    int64_t row_count
    int64_t block_rows
    int64_t grain  # fewer rows at a time would waste cache lines
    double row_cost
    double setup_cost
    int array_count
    int64_t steps[MAX_OPERANDS]  # these two are the Frame's
    int64_t strides[MAX_OPERANDS * MAX_CORE_DIMS]
    Array arrays[MAX_OPERANDS]


cdef int plan_batch(Batch* batch, const Job* job, bint may_reorder) except -1


cdef inline int64_t in_items(int64_t stride, int itemsize) noexcept nogil:
    return stride >> trailing_zeros(itemsize)


cdef inline uint64_t scalar_operands(const Job* job) noexcept nogil:
    # The kernel's `scalars`, if each of them is one value for a whole batch that is not empty.
    cdef uint64_t scalars = job.kernel.scalars, rest = scalars
    cdef const int64_t* strides
    cdef int dim
    while rest:
        strides = job.operands[trailing_zeros(rest)].batch_strides
        for dim in range(job.batch_ndim):
            if job.batch_shape[dim] != 1 and (strides[dim] or job.batch_shape[dim] == 0):
                return 0
        rest &= rest - 1
    return scalars


cdef inline bint has_short_rows(const Job* job, int64_t count) noexcept nogil:
    cdef const Operand* operand
    cdef double size
    cdef int index, dim
    if job.kernel.across == NULL or count < MANY_ROWS:
        return False
    for index in range(job.operand_count):
        operand = &job.operands[index]
        size = operand.batch_strides != NULL and operand.data != NULL
        for dim in range(operand.core_ndim):
            size *= operand.core_shape[dim]
        if size >= SHORT_ROW:
            return False
    return True


cdef inline bint adopt_core(const Operand* operand, int64_t* strides) noexcept nogil:
    # Writes the operand's own core strides as a Frame holds them; True if the kernel takes them.
    cdef int last = operand.core_ndim - 1, dim
    cdef bint empty = operand.data == NULL
    for dim in range(operand.core_ndim):
        empty = empty or operand.core_shape[dim] == 0
        strides[dim] = 1 if empty else in_items(operand.core_strides[dim], operand.itemsize)
    if last < 0 or empty or operand.core_shape[last] == 1:
        if last >= 0:
            strides[last] = 1
        return True
    return strides[last] == 1 or operand.any_stride
