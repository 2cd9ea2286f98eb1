# cython: cdivision=True
"""Loops over threads, and `Host.split`."""

from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy

from .abi cimport MAX_PARTIAL_BYTES, OUT_OF_MEMORY, SPLIT_COST, Frame, Merge, Task, Value
from .pool cimport claim_chunk, reserve_team, run_team, thread_count
from .sorting cimport rank, sort
from .system cimport (
    CACHE_LINE, align_up, atomic_load, atomic_replace, atomic_store, divide_up, nanoseconds,
    piece_start, relax,
)
from .workspace cimport PARTIALS_SITE, close_workspace, open_child, poll, scratch


cdef enum:  # nanoseconds
    SHORTEST_CHUNK = 2_000
    SHORTEST_GUESSED_CHUNK = 500
    LONGEST_CHUNK = 100_000
    POLLED_PIECE = 2_000_000

cdef enum:
    CHUNKS_PER_THREAD = 8
    UNEVEN_CHUNKS_PER_THREAD = 64  # when the cost is a guess
    PROBE_FRACTION = 32
    MAX_PARTIALS = 128
    MAX_PARTIAL_VALUES = MAX_PARTIAL_BYTES // 8


cdef struct Team:
    Workspace* parent
    const Loop* loop
    int64_t first
    int64_t chunk_size
    int64_t failed_chunk
    int64_t recording  # a lock round `status` and the parent's details
    int status


cdef double clamp_cost(double cost) noexcept nogil:
    return min(cost, 1e15) if cost > 0.01 else 0.01


cdef inline int64_t iterations_in(double time, double cost, int64_t most) noexcept nogil:
    return <int64_t>(time / cost) + 1 if time / cost < <double>most else most


cdef inline void pass_details(Workspace* parent, const Workspace* space) noexcept nogil:
    memcpy(parent.frame.details, space.frame.details, sizeof(space.frame.details))


cdef void record_failure(Team* team, const Workspace* space, int status) noexcept nogil:
    while not atomic_replace(&team.recording, False, True):
        relax()
    if space.chunk < atomic_load(&team.failed_chunk):
        team.status = status
        pass_details(team.parent, space)
        atomic_store(&team.failed_chunk, space.chunk)
    atomic_store(&team.recording, False)


cdef void run_chunks(void* argument, int seat) noexcept nogil:
    cdef Team* team = <Team*>argument
    cdef const Loop* loop = team.loop
    cdef Workspace space
    cdef int64_t first, size
    cdef int status
    open_child(&space, team.parent)
    space.on_caller = space.on_caller and seat == 0
    space.failed_chunk = &team.failed_chunk
    while True:
        space.chunk = claim_chunk(seat, atomic_load(&team.failed_chunk))
        if space.chunk < 0:
            break
        first = team.first + space.chunk * team.chunk_size
        size = min(team.chunk_size, loop.count - first)
        status = poll(&space.frame) or loop.body(&space, loop.argument, first, first + size)
        if status:
            record_failure(team, &space, status)
    close_workspace(&space)


cdef void poll_while_waiting(void* argument) noexcept nogil:
    poll(&(<Team*>argument).parent.frame)


cdef int64_t chunk_size(
    int64_t count, double cost, int64_t grain, int width, bint bounded, bint timed
) noexcept nogil:
    cdef int64_t chunks = width * (CHUNKS_PER_THREAD if bounded else UNEVEN_CHUNKS_PER_THREAD)
    cdef double shortest = SHORTEST_CHUNK if bounded or timed else SHORTEST_GUESSED_CHUNK
    cdef double time = min(max(count * cost / chunks, shortest), <double>LONGEST_CHUNK)
    cdef int64_t size = max(grain, iterations_in(time, cost, count))
    size = divide_up(count, divide_up(divide_up(count, size), width) * width)
    # Whole vectors and cache lines, where that leaves the shares nearly equal.
    return align_up(size, 64 if size >= 512 else 16 if size >= 48 else 1)


cdef int run_on_team(
    Workspace* parent, const Loop* loop, int64_t first, double cost, int width
) noexcept nogil:
    cdef int64_t left = loop.count - first
    cdef int64_t size = chunk_size(left, cost, loop.grain, width, parent.call.bounded, first > 0)
    cdef Team team = Team(parent, loop, first, size, INT64_MAX, False, 0)
    run_team(run_chunks, poll_while_waiting, &team, divide_up(left, size), width)
    return team.status


cdef int run_loop(Workspace* parent, const Loop* loop) noexcept nogil:
    # The caller works alone until a team is free and worth having. While it does, it times
    # ever longer pieces of a loop whose cost is a guess.
    cdef bint threaded = loop.threaded and thread_count() > 1
    cdef bint probing = threaded and not parent.call.bounded and loop.count > 2
    cdef double cost = clamp_cost(loop.cost)
    cdef int64_t first = 0, started = 0, left, size
    cdef int status = 0, width = 1
    cdef Workspace space
    open_child(&space, parent)
    while first < loop.count:
        left = loop.count - first
        if threaded:
            width = reserve_team(left, left * cost)
            if width > 1:
                break
        size = iterations_in(POLLED_PIECE, cost, left)
        if probing:
            size = min(size, 1 + max(first, loop.count // PROBE_FRACTION) * (4 if first else 1))
            started = nanoseconds()
        size = min(<int64_t>align_up(max(size, loop.grain), 64 if size >= 512 else 1), left)
        status = loop.body(&space, loop.argument, first, first + size)
        first += size
        if status == 0 and first < loop.count:
            if probing:
                cost = clamp_cost(<double>(nanoseconds() - started) / size)
            status = poll(&space.frame)
        if status:
            pass_details(parent, &space)
            break
    close_workspace(&space)
    return run_on_team(parent, loop, first, cost, width) if width > 1 else status


cdef int run_outer_loop(Workspace* parent, Loop* loop, bint splits_loops) noexcept nogil:
    if splits_loops and loop.cost >= SPLIT_COST and 2 * loop.count <= thread_count():
        loop.threaded = False
    return run_loop(parent, loop)


cdef struct Split:
    Task task
    const void* captured
    int64_t count
    Merge merge
    int64_t chunks  # each has one partial
    int64_t piece  # the iterations between polls, since a vectorised task makes none
    char* partials
    size_t partial_step


cdef int run_task(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil:
    cdef const Split* split = <const Split*>argument
    return split.task(&space.frame, split.captured, first, last, NULL)


cdef int reduce_chunk(Frame* frame, const Split* split, int64_t chunk) noexcept nogil:
    cdef Value later[MAX_PARTIAL_VALUES]
    cdef void* partial = split.partials + chunk * split.partial_step
    cdef int64_t first = piece_start(split.count, split.chunks, chunk)
    cdef int64_t last = piece_start(split.count, split.chunks, chunk + 1)
    cdef int64_t size = min(split.piece, last - first)
    cdef int status = split.task(frame, split.captured, first, first + size, partial)
    while status == 0 and first + size < last:
        first += size
        size = min(split.piece, last - first)
        status = poll(frame) or split.task(frame, split.captured, first, first + size, later)
        if status == 0:
            split.merge(partial, later)
    return status


cdef int reduce_chunks(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil:
    cdef int status = 0
    while status == 0 and first < last:
        status = reduce_chunk(&space.frame, <const Split*>argument, first)
        first += 1
    return status


cdef int split_loop(
    Frame* frame, Task task, const void* captured, int64_t count, double cost,
    Merge merge, void* total, size_t partial_bytes,
) noexcept nogil:
    if count <= 0:
        return 0
    cdef Split split = Split(task, captured, count, merge, 1, count, NULL, 0)
    cdef Loop loop = Loop(run_task, &split, count, cost, 1, True)
    if merge == NULL:
        return run_loop(<Workspace*>frame, &loop)

    # A power of two divides evenly among the usual numbers of threads.
    cdef double whole_cost = count * clamp_cost(cost)
    cdef int64_t most_chunks = iterations_in(whole_cost, SHORTEST_CHUNK, min(count, MAX_PARTIALS))
    while 2 * split.chunks <= most_chunks:
        split.chunks *= 2
    split.piece = iterations_in(POLLED_PIECE, clamp_cost(cost), count)
    split.partial_step = align_up(partial_bytes, CACHE_LINE)
    split.partials = <char*>scratch(frame, PARTIALS_SITE, split.chunks * split.partial_step)
    if split.partials == NULL:
        return OUT_OF_MEMORY
    loop = Loop(reduce_chunks, &split, split.chunks, whole_cost / split.chunks, 1, True)
    cdef int status = run_loop(<Workspace*>frame, &loop)
    cdef int64_t chunk
    if status == 0:
        for chunk in range(split.chunks):
            merge(total, split.partials + chunk * split.partial_step)
    return status


host.split = split_loop
host.scratch = scratch
host.poll = poll
host.sort = sort
host.rank = rank
