# cython: cdivision=True
"""Decides how a batch is walked: the order of its dimensions, its blocks, and what is buffered."""

from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.stdlib cimport llabs

from .loops cimport clamp_cost
from .strided cimport COPY_RATE
from .system cimport CACHE_LINE, multiply_overflows


cdef enum:  # bytes
    BLOCK_BYTES = 16 << 10  # half of a level 1 cache
    REUSED_BLOCK_BYTES = 4 << 10
    SHORT_RUN_BYTES = 512  # copying this much costs about as much as calling the kernel
    TILE_WIDTH = 8 * CACHE_LINE
    WIDE_TILE_BYTES = 2 << 20
    MAX_TILE_BYTES = 16 << 20
    MAX_ACCUMULATOR_BYTES = 4 << 20

cdef enum:
    CHEAP_ELEMENT = 32  # nanoseconds
    LEAST_ACROSS = 8  # batch elements side by side, and how many a thread takes at a time
    NARROW_ACROSS = 128
    WIDE_ACROSS = 1024
    ENOUGH_ROWS = 64  # to share among threads


cdef int count_elements(Batch* batch, const Job* job) except -1:
    cdef bint overflows = False
    cdef int dim
    batch.count = 1
    for dim in range(job.batch_ndim):
        if job.batch_shape[dim] == 0:
            batch.count = 0
            return 0
        overflows |= multiply_overflows(batch.count, job.batch_shape[dim], &batch.count)
    if overflows or batch.count > INT64_MAX // 2:
        raise MemoryError("the arguments broadcast to a batch of more than 2**62 elements")
    return 0


cdef void describe_array(Array* array, const Operand* operand, int64_t* strides) noexcept nogil:
    cdef int dim
    array.data = operand.data
    array.type_number = operand.type_number
    array.itemsize = operand.itemsize
    array.core_ndim = operand.core_ndim
    array.core_fits = adopt_core(operand, strides)
    array.accumulates = array.buffered = array.constant = False
    if operand.data == NULL:
        array.batched = array.reads = array.writes = array.zeroed = False
        array.packed_size = 0
        return
    array.batched = operand.batch_strides != NULL
    array.reads = operand.reads
    array.writes = operand.writes
    array.zeroed = operand.zeroed
    array.packed_size = operand.itemsize
    for dim in reversed(range(operand.core_ndim)):
        array.core_shape[dim] = operand.core_shape[dim]
        array.core_strides[dim] = operand.core_strides[dim]
        array.packed_strides[dim] = array.packed_size
        if array.core_strides[dim] == 0 and dim < operand.core_ndim - 1 and array.core_shape[dim]:
            array.core_shape[dim] = 1  # a broadcast dimension stays one
            array.packed_strides[dim] = 0
        array.packed_size *= array.core_shape[dim]


cdef inline bint can_add(int type_number) noexcept nogil:
    # NumPy numbers the integers and float32 between bool and float64.
    return NPY_BOOL <= type_number <= NPY_DOUBLE or type_number in (NPY_CFLOAT, NPY_CDOUBLE)


cdef void choose_accumulators(Batch* batch) noexcept nogil:
    cdef int64_t size = 0
    cdef Array* array
    cdef int index, dim
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.writes and not array.batched:
            size += min(array.packed_size, MAX_ACCUMULATOR_BYTES + 1)
            if array.reads or size > MAX_ACCUMULATOR_BYTES or not can_add(array.type_number):
                batch.sequential = True
                return
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.writes and not array.batched and array.packed_size:
            batch.accumulates = array.accumulates = True
            for dim in range(array.core_ndim):
                if array.core_shape[dim] > 1:  # it must be laid out as its copies are
                    array.core_fits &= array.core_strides[dim] == array.packed_strides[dim]


cdef bint can_run_again(const Job* job) noexcept nogil:
    """Whether a failed run leaves every input as it was."""
    cdef const Operand* written
    cdef int i, j
    for i in range(job.operand_count):
        written = &job.operands[i]
        if written.writes and written.data != NULL:
            for j in range(job.operand_count):
                if job.operands[j].reads and job.operands[j].data == written.data:
                    return False
    return True


cdef bint belongs_inside(const Job* job, int dim, int other) noexcept nogil:
    cdef const int64_t* strides
    cdef int votes = 0, index
    for index in range(job.operand_count):
        strides = job.operands[index].batch_strides
        if job.operands[index].data != NULL and strides != NULL and strides[dim] and strides[other]:
            votes += llabs(strides[dim]) < llabs(strides[other])
            votes -= llabs(strides[dim]) > llabs(strides[other])
    return votes > 0


cdef void arrange_dims(Batch* batch, const Job* job, bint may_reorder) noexcept nogil:
    """Drops dimensions of size 1, sorts the rest by stride, and merges those that line up."""
    cdef int order[MAX_BATCH_DIMS]
    cdef int ndim = 0, dim, place, index
    cdef bint merges
    cdef Array* array
    for dim in range(job.batch_ndim if batch.count else 0):
        if job.batch_shape[dim] > 1:
            place = ndim
            while may_reorder and place and belongs_inside(job, order[place - 1], dim):
                order[place] = order[place - 1]
                place -= 1
                batch.reordered = True
            order[place] = dim
            ndim += 1
    if batch.reordered and not (job.infallible or can_run_again(job)):
        batch.reordered = False
        arrange_dims(batch, job, False)
        return

    batch.ndim = 0
    for place in range(ndim):
        dim = order[place]
        merges = batch.ndim > 0
        for index in range(batch.array_count):
            array = &batch.arrays[index]
            if merges and array.batched:
                merges = array.strides[batch.ndim - 1] == (
                    job.operands[index].batch_strides[dim] * job.batch_shape[dim]
                )
        if not merges:
            batch.shape[batch.ndim] = 1
            batch.ndim += 1
        batch.shape[batch.ndim - 1] *= job.batch_shape[dim]
        for index in range(batch.array_count):
            if batch.arrays[index].batched:
                batch.arrays[index].strides[batch.ndim - 1] = job.operands[index].batch_strides[dim]
    if ndim == 0:
        batch.ndim = batch.shape[0] = 1

    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.batched:
            if ndim == 0:
                array.strides[0] = array.packed_size
            dim = batch.ndim - 1
            while dim and array.strides[dim - 1] == array.strides[dim] * batch.shape[dim]:
                dim -= 1
            array.even_from = dim


cdef bint lies_across(const Batch* batch) noexcept nogil:
    """Whether the batch, and not the core, is what runs along memory in every array with both."""
    cdef const Array* array
    cdef int index
    if batch.kernel.across == NULL or batch.shape[batch.ndim - 1] < LEAST_ACROSS:
        return False
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.batched and array.core_ndim and array.strides[batch.ndim - 1] != array.itemsize:
            return False
    return True


cdef inline bint is_constant(const Batch* batch, const Array* array, int row_dim) noexcept nogil:
    return (
        not batch.elementwise and array.even_from <= row_dim and array.strides[batch.ndim - 1] == 0
    )


cdef inline bint needs_buffer(const Batch* batch, const Array* array, int row_dim) noexcept nogil:
    if not array.batched:
        return not array.core_fits
    return array.packed_size and (
        not (array.core_fits or batch.across)
        or array.even_from > row_dim
        or batch.elementwise and array.strides[batch.ndim - 1] != array.itemsize
    )


cdef double buffered_bytes(const Batch* batch, int row_dim) noexcept nogil:
    """What each element adds to the buffers, if blocks are made of rows of `row_dim`."""
    cdef const Array* array
    cdef double size = 0
    cdef int index
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.batched and needs_buffer(batch, array, row_dim):
            size += 0 if is_constant(batch, array, row_dim) else array.packed_size
    return size


cdef int crosswise_dim(const Batch* batch, const Array* array) noexcept nogil:
    """The batch dimension that shares this array's cache lines, if another is walked first."""
    cdef int64_t first_walked = 0, stride
    cdef int found = -1, dim
    for dim in range(array.core_ndim):
        if array.core_shape[dim] > 1 and array.core_strides[dim]:
            stride = llabs(array.core_strides[dim])
            first_walked = min(first_walked, stride) if first_walked else stride
    for dim in reversed(range(batch.ndim)):
        stride = llabs(array.strides[dim])
        if first_walked == 0:
            first_walked = stride
        elif 0 < stride < min(first_walked, CACHE_LINE):
            first_walked = stride
            found = dim
    return found


cdef void choose_rows(Batch* batch, double cost, bint bounded) noexcept nogil:
    cdef int64_t row_size = 1
    cdef int outermost_crosswise = batch.ndim, index, dim
    cdef double size, added
    cdef const Array* array
    batch.row_dim = batch.ndim - 1
    batch.row_size = 1
    if batch.ndim == 1:
        return
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.batched and needs_buffer(batch, array, batch.row_dim):
            dim = crosswise_dim(batch, array)
            if dim >= 0 and batch.shape[dim] >= 4:
                outermost_crosswise = min(outermost_crosswise, dim)
    for dim in reversed(range(batch.ndim - 1)):
        # A row is never divided, neither among threads nor within a pairwise sum.
        row_size *= batch.shape[dim + 1]
        if batch.accumulates and row_size > PAIRWISE_LEAF:
            return
        if batch.count < ENOUGH_ROWS * row_size and not (bounded and cost <= CHEAP_ELEMENT):
            return
        size = row_size * buffered_bytes(batch, dim)
        added = size - row_size * buffered_bytes(batch, batch.row_dim)
        if (
            added <= SHORT_RUN_BYTES and 2 * size <= BLOCK_BYTES
            or dim == outermost_crosswise and 8 * size <= MAX_TILE_BYTES
        ):
            batch.row_dim = dim
            batch.row_size = row_size


cdef int64_t tile_rows(int64_t stride, double row_bytes) noexcept nogil:
    """The rows to transpose at once: several cache lines' worth if the buffers stay small."""
    cdef int64_t width = TILE_WIDTH if row_bytes >= 2 * TILE_WIDTH else TILE_WIDTH // 2
    while width > CACHE_LINE and width // stride * row_bytes > WIDE_TILE_BYTES:
        width //= 2
    return <int64_t>max(1.0, min(<double>(width // stride), <double>MAX_TILE_BYTES / row_bytes))


cdef void choose_blocks(Batch* batch, double cost) noexcept nogil:
    cdef double buffered = batch.row_size * buffered_bytes(batch, batch.row_dim)
    cdef double rewritten = 0  # the bytes that are copied or zeroed for each row
    cdef double zeroed = 0
    cdef Array* array
    cdef int index
    batch.grain = 1
    batch.buffers_output = False
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        array.buffered = needs_buffer(batch, array, batch.row_dim)
        batch.buffers_output |= array.buffered and array.writes
        if not array.batched:
            if array.buffered or array.zeroed:
                batch.setup_cost += <double>array.packed_size / <double>COPY_RATE
        elif array.buffered:
            array.constant = is_constant(batch, array, batch.row_dim)
            if array.constant:
                batch.setup_cost += <double>array.packed_size / <double>COPY_RATE
            elif array.strides[batch.row_dim] or batch.row_dim and batch.row_size > 1:
                rewritten += <double>batch.row_size * array.packed_size
            if crosswise_dim(batch, array) == batch.row_dim:
                batch.grain = max(
                    batch.grain, tile_rows(llabs(array.strides[batch.row_dim]), buffered)
                )
        elif array.zeroed:
            zeroed += <double>batch.row_size * array.packed_size
    rewritten += zeroed

    batch.row_count = batch.count // batch.row_size
    batch.row_cost = batch.row_size * cost + rewritten / <double>COPY_RATE
    batch.block_rows = batch.shape[batch.row_dim]
    cdef int64_t rows
    # A buffer that is filled only once need not be large, unless it is used very often.
    cdef bint is_small = not rewritten and batch.row_count * buffered < 16 * BLOCK_BYTES
    if buffered + zeroed:
        rows = <int64_t>(
            <double>(REUSED_BLOCK_BYTES if is_small else BLOCK_BYTES) / (buffered + zeroed)
        )
        batch.block_rows = min(batch.block_rows, max(batch.grain, rows & ~15 or rows))


cdef void set_frame_layout(Batch* batch) noexcept nogil:
    cdef int64_t* strides = batch.strides
    cdef Array* array
    cdef int64_t step
    cdef int index, dim
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        array.packed_step = array.packed_size
        if batch.across and array.batched:
            array.packed_step = array.itemsize
            for dim in range(array.core_ndim):
                array.packed_strides[dim] *= batch.block_rows * batch.row_size
        if not array.batched or array.constant:
            batch.steps[index] = 0
        else:
            step = array.packed_step if array.buffered else array.strides[batch.ndim - 1]
            batch.steps[index] = in_items(step, array.itemsize)
        if array.buffered:
            for dim in range(array.core_ndim):
                strides[dim] = in_items(array.packed_strides[dim], array.itemsize)
        strides += array.core_ndim


cdef int plan_batch(Batch* batch, const Job* job, bint may_reorder) except -1:
    # Nothing here may depend on the number of threads: blocks decide the order of additions.
    cdef int64_t* strides = batch.strides
    cdef double cost = clamp_cost(job.kernel.cost(job.values))
    cdef uint64_t scalars = scalar_operands(job)
    cdef int64_t lanes
    cdef int index
    count_elements(batch, job)
    batch.kernel = job.kernel
    batch.elementwise = job.elementwise
    batch.array_count = job.operand_count
    batch.reordered = batch.sequential = batch.accumulates = False
    batch.setup_cost = 0
    for index in range(job.operand_count):
        describe_array(&batch.arrays[index], &job.operands[index], strides)
        strides += job.operands[index].core_ndim
        batch.arrays[index].batched &= not scalars >> index & 1
        if batch.count == 0:  # all that is left to do is to zero the accumulators
            batch.arrays[index].core_fits = True
    if batch.count > 1:
        choose_accumulators(batch)
    arrange_dims(batch, job, may_reorder and not (batch.sequential or batch.accumulates))
    batch.across = lies_across(batch) or has_short_rows(job, batch.count)
    batch.elementwise |= batch.across
    choose_rows(batch, cost, job.bounded)
    choose_blocks(batch, cost)
    if batch.across:
        lanes = min(max(batch.count // 4, NARROW_ACROSS), WIDE_ACROSS)
        batch.grain = max(batch.grain, lanes // batch.row_size)
    set_frame_layout(batch)
    return 0
