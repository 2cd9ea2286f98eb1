"""Runs a kernel over a batch in any layout."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from .abi cimport MAX_CORE_DIMS, MAX_OPERANDS, OUT_OF_MEMORY
from .accumulation cimport accumulate
from .batch cimport PAIRWISE_LEAF, Batch, adopt_core, has_short_rows, in_items, plan_batch, scalar_operands
from .buffering cimport load_unbatched, run_rows, store_unbatched
from .loops cimport Loop, host, run_outer_loop
from .pool cimport SHARE_COST
from .strided cimport Copy, add_axis, run_copy, start_copy
from .system cimport multiply_overflows
from .walk cimport walk_batch
from .widening cimport is_half_total, widen_totals
from .workspace cimport BUFFER_SITES, Call, Workspace, close_workspace, open_workspace, scratch

from numpy import errstate


cdef enum:
    # Shorter work, in nanoseconds, gets no second thread and keeps the GIL.
    BRIEF = 2 * SHARE_COST
    BRIEF_ZEROING = 64 << 10  # bytes
    BRIEF_REPEAT = 4 << 10
    STREAMED_BYTES = 20 << 20


cdef struct Run:  # a batch that the kernel can take whole, but for scalars to repeat
    int64_t count
    uint64_t zeroed  # one bit per operand
    uint64_t repeated
    char* data[MAX_OPERANDS]
    int64_t steps[MAX_OPERANDS]
    int64_t zeroed_sizes[MAX_OPERANDS]
    int64_t strides[MAX_OPERANDS * MAX_CORE_DIMS]


cdef inline void open_call(Workspace* space, Call* call, const Job* job) noexcept nogil:
    call[0] = Call(False, 0, job.bounded)
    open_workspace(space, call)
    space.frame.values = job.values
    space.frame.absent = job.absent
    space.frame.dynamic = job.dynamic
    space.frame.host = &host
    space.frame.streams = False


cdef inline int close_call(Workspace* space, const Job* job, int status) except -1:
    close_workspace(space)
    if space.call.interrupted:
        return -1
    if status == OUT_OF_MEMORY:
        raise MemoryError("not enough memory for a kernel's scratch or buffers")
    if status:
        memcpy(job.details, space.frame.details, sizeof(space.frame.details))
    return status


cdef inline int64_t contiguous_size(
    const Operand* operand, int64_t count, int64_t step
) noexcept nogil:
    """The bytes that a written operand covers, or -1 if it has gaps."""
    cdef int64_t size = operand.itemsize
    cdef int dim
    for dim in reversed(range(operand.core_ndim)):
        if operand.core_shape[dim] > 1 and operand.core_strides[dim] != size:
            return -1
        size *= operand.core_shape[dim]
    if operand.batch_strides == NULL or count == 1:
        return size
    return size * count if step == size else -1


cdef inline bint is_plain_vector(const Operand* operand) noexcept nogil:
    return (
        operand.core_ndim == 0 and not operand.zeroed and operand.data != NULL
        and operand.batch_strides != NULL and operand.batch_strides[0] == operand.itemsize
    )


cdef inline bint find_run(Run* run, const Job* job) noexcept nogil:
    cdef const Operand* operand
    cdef int64_t* strides = run.strides
    cdef int64_t count = 1, step, span
    cdef int inner = -1, index, dim
    cdef uint64_t scalars = scalar_operands(job)
    for dim in range(job.batch_ndim):
        if multiply_overflows(count, job.batch_shape[dim], &count) or count == 0:
            return False
        if job.batch_shape[dim] > 1:
            inner = dim
    run.count = count
    run.zeroed = run.repeated = 0
    for index in range(job.operand_count):
        operand = &job.operands[index]
        run.data[index] = operand.data
        if scalars >> index & 1:
            run.steps[index] = 0
            continue
        if inner == 0 and is_plain_vector(operand):
            run.steps[index] = 1
            continue
        if not adopt_core(operand, strides):
            return False
        strides += operand.core_ndim
        run.steps[index] = step = 0
        if operand.data == NULL:
            continue
        if operand.batch_strides != NULL:
            step = span = operand.batch_strides[inner] if inner >= 0 else operand.itemsize
            run.steps[index] = in_items(step, operand.itemsize)
            if job.elementwise and step != operand.itemsize:
                if step or count > in_items(BRIEF_REPEAT, operand.itemsize):
                    return False
                run.repeated |= <uint64_t>1 << index
                run.steps[index] = 1
            for dim in reversed(range(inner)):
                span *= job.batch_shape[dim + 1]
                if job.batch_shape[dim] > 1 and operand.batch_strides[dim] != span:
                    return False
        elif operand.writes and operand.core_ndim and count > PAIRWISE_LEAF:
            return False
        if operand.zeroed:
            run.zeroed |= <uint64_t>1 << index
            run.zeroed_sizes[index] = contiguous_size(operand, count, step)
            if not 0 <= run.zeroed_sizes[index] <= BRIEF_ZEROING:
                return False
    return True


cdef int prepare_run(Workspace* space, Run* run, const Job* job) noexcept nogil:
    cdef Copy copy
    cdef int index, itemsize
    for index in range(job.operand_count):
        if run.zeroed >> index & 1:
            memset(run.data[index], 0, run.zeroed_sizes[index])
        elif run.repeated >> index & 1:
            itemsize = job.operands[index].itemsize
            run.data[index] = <char*>scratch(
                &space.frame, BUFFER_SITES - index, run.count * itemsize
            )
            if run.data[index] == NULL:
                return OUT_OF_MEMORY
            start_copy(&copy, run.data[index], job.operands[index].data, itemsize)
            add_axis(&copy, run.count, itemsize, 0)
            run_copy(space, &copy)
    return 0


cdef bint overflows_cache(const Job* job, int64_t count) noexcept nogil:
    """Whether the outputs are that large, and not in the cache already from being read or zeroed."""
    cdef const Operand* operand
    cdef double total = 0, size
    cdef int index, other, dim
    for index in range(job.operand_count):
        operand = &job.operands[index]
        if operand.writes and not operand.reads and not operand.zeroed:
            for other in range(job.operand_count):
                if job.operands[other].reads and job.operands[other].data == operand.data:
                    return False
            size = <double>operand.itemsize * (count if operand.batch_strides != NULL else 1)
            for dim in range(operand.core_ndim):
                size *= operand.core_shape[dim]
            total += size
    return total >= STREAMED_BYTES


cdef int run_batch(Workspace* space, const Batch* batch, bint splits_loops) noexcept nogil:
    cdef Loop loop = Loop(
        run_rows, batch, batch.row_count, batch.row_cost, batch.grain, not batch.sequential
    )
    cdef int status = load_unbatched(space, batch)
    if status == 0 and batch.accumulates:
        status = accumulate(space, batch, splits_loops)
    elif status == 0:
        status = run_outer_loop(space, &loop, splits_loops)
    return status or store_unbatched(space, batch)


cdef int execute_in_blocks(const Job* job, bint may_reorder) except -1:
    cdef char* data[MAX_OPERANDS]
    cdef Batch batch
    cdef Call call
    cdef Workspace space
    cdef int status
    plan_batch(&batch, job, may_reorder)
    open_call(&space, &call, job)
    space.frame.data = data
    space.frame.steps = batch.steps
    space.frame.strides = batch.strides
    space.frame.streams = not batch.buffers_output and overflows_cache(job, batch.count)
    if job.bounded and batch.setup_cost + batch.row_count * batch.row_cost < BRIEF:
        status = run_batch(&space, &batch, job.splits_loops)
    else:
        with nogil:
            status = run_batch(&space, &batch, job.splits_loops)
    status = close_call(&space, job, status)
    if status and batch.reordered:  # another element may come before the one that failed
        return execute_in_blocks(job, False)
    return status


cdef int execute_widened(const Job* job) except -1:
    cdef Operand operands[MAX_OPERANDS]
    cdef Job widened = job[0]
    widened.operands = operands
    pairs = widen_totals(job, operands)
    cdef int status = execute(&widened)
    if status == 0:
        for narrow, wide in pairs:
            with errstate(over="ignore"):
                narrow[...] = wide
    return status


cdef int execute(const Job* job) except -1:
    cdef Run run
    cdef int index
    if job.kernel.cost == NULL:  # a `cython` body
        return walk_batch(job)
    for index in range(job.operand_count):
        if is_half_total(job, &job.operands[index]):
            return execute_widened(job)
    if not find_run(&run, job) or has_short_rows(job, run.count):
        return execute_in_blocks(job, True)
    cdef bint brief = job.bounded and run.count * job.kernel.cost(job.values) < BRIEF
    if not brief and run.count > 1:
        return execute_in_blocks(job, True)

    cdef Call call
    cdef Workspace space
    open_call(&space, &call, job)
    space.frame.data = run.data
    space.frame.steps = run.steps
    space.frame.strides = run.strides
    cdef int status = prepare_run(&space, &run, job) if run.zeroed | run.repeated else 0
    if status == 0 and brief:
        status = job.kernel.run(&space.frame, run.count)
    elif status == 0:
        space.frame.streams = overflows_cache(job, 1)
        with nogil:
            status = job.kernel.run(&space.frame, 1)
    return close_call(&space, job, status)
