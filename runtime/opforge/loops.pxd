# Runs a loop in pieces, on threads when that pays.

from libc.stdint cimport int64_t

from .abi cimport Host
from .workspace cimport Workspace


# Runs iterations `first <= i < last` and returns a status. How a loop is cut must not matter.
ctypedef int (*Body)(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil


cdef struct Loop:
    Body body
    const void* argument
    int64_t count
    double cost  # nanoseconds per iteration
    int64_t grain  # shorter pieces run less well
    bint threaded


cdef Host host

# The status, and the details left in `parent`, are those of the lowest failing iteration.
cdef int run_loop(Workspace* parent, const Loop* loop) noexcept nogil
# As `run_loop`, but a loop too short to fill the threads leaves them to the loops within it.
cdef int run_outer_loop(Workspace* parent, Loop* loop, bint splits_loops) noexcept nogil
# A cost that is safe to divide by and to multiply by a count.
cdef double clamp_cost(double cost) noexcept nogil
