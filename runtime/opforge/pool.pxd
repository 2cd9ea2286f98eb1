# The process's worker threads, which serve one team at a time.

from libc.stdint cimport int64_t


cdef enum:
    # The nanoseconds of work that make one more thread worth having, if it is awake.
    SHARE_COST = 3000


# Runs on each thread that joins, and claims chunks until none is left. The caller has seat 0.
ctypedef void (*Work)(void* argument, int seat) noexcept nogil
# Runs on the caller now and then, while it waits for the last workers.
ctypedef void (*Idle)(void* argument) noexcept nogil


cdef int thread_count() noexcept nogil
# The threads to use for `cost` nanoseconds of work in at most `chunks` pieces. An answer above 1
# reserves the pool, and `run_team` must follow.
cdef int reserve_team(int64_t chunks, double cost) noexcept nogil
cdef void run_team(Work work, Idle idle, void* argument, int64_t chunks, int width) noexcept nogil
# A chunk below `limit` that nobody has taken, or -1.
cdef int64_t claim_chunk(int seat, int64_t limit) noexcept nogil
