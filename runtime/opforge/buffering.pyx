# cython: cdivision=True
"""Feeds a batch to its kernel block by block: gather, run, scatter."""

from libc.stdint cimport int64_t

from .abi cimport MAX_OPERANDS, OUT_OF_MEMORY
from .batch cimport Array
from .job cimport MAX_BATCH_DIMS
from .strided cimport Copy, add_axis, run_copy, start_copy
from .system cimport multiply_overflows
from .workspace cimport BUFFER_SITES, CURSOR_SITE, poll, scratch


cdef enum:
    BLOCKS_PER_POLL = 32


cdef enum Transfer:
    GATHER
    SCATTER
    ZERO_ARRAY
    ZERO_BUFFER


cdef struct Cursor:
    char* data[MAX_OPERANDS]  # what the kernel sees
    const char* held[MAX_OPERANDS]  # the block that a read-only operand's buffer holds
    int64_t held_rows[MAX_OPERANDS]
    unsigned int blocks_run


cdef int64_t[2] zero = [0, 0]


cdef inline void add_transfer_axis(
    Copy* copy, Transfer kind, int64_t extent, int64_t stride, int64_t packed_stride
) noexcept nogil:
    add_axis(
        copy,
        extent,
        packed_stride if kind == GATHER or kind == ZERO_BUFFER else stride,
        stride if kind == GATHER else packed_stride if kind == SCATTER else 0,
    )


cdef int transfer(
    Workspace* space, const Batch* batch, const Array* array, Transfer kind,
    char* block, char* buffer, int64_t rows,
) noexcept nogil:
    cdef Copy copy
    cdef int64_t packed_stride = array.packed_step
    cdef int dim
    if array.packed_size == 0:
        return 0
    start_copy(
        &copy,
        buffer if kind == GATHER or kind == ZERO_BUFFER else block,
        block if kind == GATHER else buffer if kind == SCATTER else <char*>zero,
        array.itemsize,
    )
    if array.batched and not array.constant:
        packed_stride *= batch.row_size
        add_transfer_axis(&copy, kind, rows, array.strides[batch.row_dim], packed_stride)
        for dim in range(batch.row_dim + 1, batch.ndim):
            packed_stride //= batch.shape[dim]
            add_transfer_axis(&copy, kind, batch.shape[dim], array.strides[dim], packed_stride)
    for dim in range(array.core_ndim):
        add_transfer_axis(
            &copy, kind, array.core_shape[dim], array.core_strides[dim], array.packed_strides[dim]
        )
    return run_copy(space, &copy)


cdef inline int load(
    Workspace* space, const Batch* batch, const Array* array,
    char* block, char* buffer, int64_t rows,
) noexcept nogil:
    if array.zeroed:
        return transfer(
            space, batch, array, ZERO_BUFFER if array.buffered else ZERO_ARRAY, block, buffer, rows
        )
    if array.buffered and array.reads:
        return transfer(space, batch, array, GATHER, block, buffer, rows)
    return 0


cdef int load_unbatched(Workspace* space, const Batch* batch) noexcept nogil:
    cdef char** data = space.frame.data
    cdef const Array* array
    cdef int index, status
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        data[index] = array.data
        if array.batched:
            continue
        if array.buffered:
            data[index] = <char*>scratch(&space.frame, BUFFER_SITES - index, array.packed_size)
            if data[index] == NULL:
                return OUT_OF_MEMORY
        status = load(space, batch, array, array.data, data[index], 1)
        if status:
            return status
    return 0


cdef int store_unbatched(Workspace* space, const Batch* batch) noexcept nogil:
    cdef const Array* array
    cdef int index, status
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.buffered and array.writes and not array.batched:
            status = transfer(space, batch, array, SCATTER, array.data, space.frame.data[index], 1)
            if status:
                return status
    return 0


cdef int open_cursor(Workspace* space, const Batch* batch) noexcept nogil:
    if space.cursor != NULL:
        return 0
    cdef Cursor* cursor = <Cursor*>scratch(&space.frame, CURSOR_SITE, sizeof(Cursor))
    cdef const Array* array
    cdef int64_t elements, size
    cdef int index
    if cursor == NULL:
        return OUT_OF_MEMORY
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        cursor.data[index] = space.frame.data[index]
        cursor.held[index] = NULL
        if array.batched and array.buffered:
            elements = 1 if array.constant else batch.block_rows * batch.row_size
            if multiply_overflows(elements, array.packed_size, &size):
                return OUT_OF_MEMORY
            cursor.data[index] = <char*>scratch(&space.frame, BUFFER_SITES - index, size)
            if cursor.data[index] == NULL:
                return OUT_OF_MEMORY
    cursor.blocks_run = 0
    space.cursor = cursor
    space.frame.data = cursor.data
    return 0


cdef inline int run_block(
    Workspace* space, const Batch* batch, char** blocks, int64_t rows
) noexcept nogil:
    cdef Cursor* cursor = <Cursor*>space.cursor
    cdef const Array* array
    cdef bint scatters = False
    cdef int index, status
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if not array.batched:
            continue
        if not array.buffered:
            cursor.data[index] = blocks[index]
        elif array.writes:
            scatters = True
        elif cursor.held[index] == blocks[index] and rows <= cursor.held_rows[index]:
            continue
        else:
            cursor.held[index] = blocks[index]
            cursor.held_rows[index] = batch.block_rows if array.constant else rows
        status = load(space, batch, array, blocks[index], cursor.data[index], rows)
        if status:
            cursor.held[index] = NULL
            return status

    status = (batch.kernel.across if batch.across else batch.kernel.run)(&space.frame, rows * batch.row_size)

    # After a failure the buffers hold leftovers, which must not reach the user's arrays.
    for index in range(batch.array_count if scatters else 0):
        array = &batch.arrays[index]
        if status == 0 and array.batched and array.buffered and array.writes:
            status = transfer(space, batch, array, SCATTER, blocks[index], cursor.data[index], rows)
    cursor.blocks_run += 1
    if status == 0 and cursor.blocks_run % BLOCKS_PER_POLL == 0:
        return poll(&space.frame)
    return status


cdef inline void move_blocks(
    const Batch* batch, char** blocks, int dim, int64_t distance
) noexcept nogil:
    cdef int index
    for index in range(batch.array_count):
        if batch.arrays[index].batched:
            blocks[index] += distance * batch.arrays[index].strides[dim]


cdef int run_rows(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil:
    cdef const Batch* batch = <const Batch*>argument
    cdef char* blocks[MAX_OPERANDS]
    cdef int64_t position[MAX_BATCH_DIMS]
    cdef int64_t left = last - first, rows
    cdef int index, dim
    cdef int status = open_cursor(space, batch)
    for index in range(batch.array_count):
        blocks[index] = batch.arrays[index].data
    for dim in reversed(range(batch.row_dim + 1)):
        position[dim] = first % batch.shape[dim] if dim else first
        first = first // batch.shape[dim] if dim else 0
        move_blocks(batch, blocks, dim, position[dim])
    while status == 0:
        dim = batch.row_dim
        rows = min(left, batch.block_rows, batch.shape[dim] - position[dim])
        status = run_block(space, batch, blocks, rows)
        left -= rows
        if left == 0:
            break
        while position[dim] + rows == batch.shape[dim]:
            if position[dim]:
                move_blocks(batch, blocks, dim, -position[dim])
                position[dim] = 0
            dim -= 1
            rows = 1
        position[dim] += rows
        move_blocks(batch, blocks, dim, rows)
    return status
