# cython: cdivision=True
"""Runs a batch whose kernel adds to outputs without a batch.

The kernel adds a leaf of rows to zeroed private copies of those outputs, which together make one
*sum*. Sums are then added pairwise: within a chunk by its thread, and across chunks by the caller.
"""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from .abi cimport MAX_OPERANDS, OUT_OF_MEMORY
from .batch cimport NPY_BOOL, NPY_CDOUBLE, NPY_CFLOAT, NPY_DOUBLE, NPY_FLOAT, PAIRWISE_LEAF, Array
from .buffering cimport open_cursor, run_rows
from .loops cimport Loop, run_loop, run_outer_loop
from .system cimport CACHE_LINE, align_up, divide_up, piece_start
from .workspace cimport LEVEL_SITES, PARTIALS_SITE, scratch


ctypedef fused Number:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double


cdef enum:
    MAX_CHUNKS = 64
    MAX_CHUNK_SUMS_BYTES = 32 << 20
    SHORTEST_CHUNK = 4000  # nanoseconds
    MERGE_RATE = 12  # the bytes of a sum that are zeroed and added in a nanosecond
    # How many times the cost of merging a sum the work behind it should be.
    LEAF_WORK = 8
    CHUNK_WORK = 16
    RUNS_PER_LEAF = 16


cdef struct Tree:
    const Batch* batch
    int64_t offsets[MAX_OPERANDS]  # of each accumulator within a sum
    int64_t sum_size
    int64_t leaf_rows
    int64_t chunks
    char* chunk_sums


cdef void add_numbers(Number* total, const char* part, int64_t size) noexcept nogil:
    cdef int64_t i
    for i in range(size // <int64_t>sizeof(Number)):
        total[i] += (<const Number*>part)[i]


cdef void add_array(const Array* array, char* total, const char* part) noexcept nogil:
    cdef int64_t size = array.packed_size, i
    if array.type_number in (NPY_FLOAT, NPY_CFLOAT):
        add_numbers(<float*>total, part, size)
    elif array.type_number in (NPY_DOUBLE, NPY_CDOUBLE):
        add_numbers(<double*>total, part, size)
    elif array.type_number == NPY_BOOL:
        for i in range(size):
            total[i] |= part[i]
    elif array.itemsize == 1:
        add_numbers(<uint8_t*>total, part, size)
    elif array.itemsize == 2:
        add_numbers(<uint16_t*>total, part, size)
    elif array.itemsize == 4:
        add_numbers(<uint32_t*>total, part, size)
    else:
        add_numbers(<uint64_t*>total, part, size)


cdef void add_sum(const Tree* tree, char* total, const char* part) noexcept nogil:
    cdef int64_t offset
    cdef int index
    for index in range(tree.batch.array_count):
        if tree.batch.arrays[index].accumulates:
            offset = tree.offsets[index]
            add_array(&tree.batch.arrays[index], total + offset, part + offset)


cdef int sum_rows(
    Workspace* space, const Tree* tree, int64_t first, int64_t last, char* total, int depth
) noexcept nogil:
    cdef int index
    if last - first <= tree.leaf_rows:
        memset(total, 0, tree.sum_size)
        for index in range(tree.batch.array_count):
            if tree.batch.arrays[index].accumulates:
                space.frame.data[index] = total + tree.offsets[index]
        return run_rows(space, tree.batch, first, last)
    cdef int64_t middle = first + divide_up(last - first, tree.leaf_rows) // 2 * tree.leaf_rows
    cdef char* second = <char*>scratch(&space.frame, LEVEL_SITES - depth, tree.sum_size)
    if second == NULL:
        return OUT_OF_MEMORY
    cdef int status = (
        sum_rows(space, tree, first, middle, total, depth + 1)
        or sum_rows(space, tree, middle, last, second, depth + 1)
    )
    if status == 0:
        add_sum(tree, total, second)
    return status


cdef int sum_chunks(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil:
    cdef const Tree* tree = <const Tree*>argument
    cdef int status = open_cursor(space, tree.batch)
    while status == 0 and first < last:
        status = sum_rows(
            space,
            tree,
            piece_start(tree.batch.row_count, tree.chunks, first),
            piece_start(tree.batch.row_count, tree.chunks, first + 1),
            tree.chunk_sums + first * tree.sum_size,
            0,
        )
        first += 1
    return status


cdef void plan_tree(Tree* tree, const Batch* batch, bint bounded) noexcept nogil:
    cdef bint rounds = False, rounds_each_element = False
    cdef const Array* array
    cdef int index
    tree.batch = batch
    tree.sum_size = 0
    for index in range(batch.array_count):
        array = &batch.arrays[index]
        if array.accumulates:
            tree.offsets[index] = tree.sum_size
            tree.sum_size += align_up(array.packed_size, CACHE_LINE)
            if array.type_number >= NPY_FLOAT:
                rounds = True
                # A kernel sums into a scalar accurately, however long the run that it is given.
                rounds_each_element |= array.core_ndim > 0

    cdef double merge_cost = <double>tree.sum_size / <double>MERGE_RATE
    cdef double leaf_rows = batch.row_count
    if rounds_each_element:
        leaf_rows = max(
            <double>(PAIRWISE_LEAF // batch.row_size), LEAF_WORK * merge_cost / batch.row_cost
        )
    elif rounds:
        leaf_rows = <double>batch.block_rows * RUNS_PER_LEAF
    tree.leaf_rows = <int64_t>min(leaf_rows, <double>batch.row_count)

    cdef double shortest = SHORTEST_CHUNK if bounded else 0
    cdef double chunk_cost = max(shortest, CHUNK_WORK * merge_cost)
    cdef int64_t most = min(batch.row_count, MAX_CHUNKS, MAX_CHUNK_SUMS_BYTES // tree.sum_size)
    tree.chunks = 1
    while 2 * tree.chunks <= min(<double>most, batch.row_count * batch.row_cost / chunk_cost):
        tree.chunks *= 2


cdef int accumulate(Workspace* space, const Batch* batch, bint splits_loops) noexcept nogil:
    cdef Tree tree
    cdef Loop loop
    plan_tree(&tree, batch, space.call.bounded)
    if tree.chunks == 1 and tree.leaf_rows >= batch.row_count:
        loop = Loop(run_rows, batch, batch.row_count, batch.row_cost, batch.row_count, False)
        return run_loop(space, &loop)

    tree.chunk_sums = <char*>scratch(&space.frame, PARTIALS_SITE, tree.chunks * tree.sum_size)
    if tree.chunk_sums == NULL:
        return OUT_OF_MEMORY
    cdef double chunk_cost = batch.row_count * batch.row_cost / tree.chunks
    loop = Loop(sum_chunks, &tree, tree.chunks, chunk_cost, 1, True)
    cdef int status = run_outer_loop(space, &loop, splits_loops)
    if status:
        return status
    add_chunk_sums(&tree, tree.chunk_sums, tree.chunks)
    cdef int index
    for index in range(batch.array_count):
        if batch.arrays[index].accumulates:
            add_array(
                &batch.arrays[index], space.frame.data[index], tree.chunk_sums + tree.offsets[index]
            )
    return 0


cdef void add_chunk_sums(const Tree* tree, char* sums, int64_t count) noexcept nogil:
    """Leaves the total of a power of two of sums in the first."""
    cdef char* second = sums + count // 2 * tree.sum_size
    if count > 1:
        add_chunk_sums(tree, sums, count // 2)
        add_chunk_sums(tree, second, count // 2)
        add_sum(tree, sums, second)
