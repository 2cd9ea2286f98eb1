# One thread's share of a call: its Frame, its scratch, and whether it should stop.

from libc.stdint cimport int64_t

from .abi cimport Frame
from .system cimport CACHE_LINE


cdef enum:
    ARENA_BYTES = 8192

cdef enum:  # the runtime's own scratch sites; those of kernels are not negative
    CURSOR_SITE = -1
    PARTIALS_SITE = -2
    BUFFER_SITES = -100  # minus the operand
    LEVEL_SITES = -200  # minus the depth of a pairwise sum


cdef struct Call:
    int64_t interrupted  # a signal handler raised; its exception is set on the calling thread
    int64_t next_signal_check  # 0 until the first poll
    bint bounded  # costs are no guesses


cdef struct Area:  # in the cache line before a site's memory
    Area* next
    size_t size
    int site
    bint allocated


# Lives on its thread's stack, so a call made by a signal handler disturbs nothing.
cdef struct Workspace:
    Frame frame  # first, so that the Host's functions can find the rest
    Call* call
    const Workspace* parent
    bint on_caller
    const int64_t* failed_chunk  # the lowest so far, when working in a team; else NULL
    int64_t chunk
    void* cursor
    Area* areas
    size_t arena_used
    char arena[ARENA_BYTES + CACHE_LINE]


cdef void* scratch(Frame* frame, int site, size_t size) noexcept nogil
cdef int poll(Frame* frame) noexcept nogil
cdef void release_areas(Workspace* space) noexcept nogil


cdef inline void open_workspace(Workspace* space, Call* call) noexcept nogil:
    space.call = call
    space.parent = NULL
    space.on_caller = True
    space.failed_chunk = NULL
    space.cursor = NULL
    space.areas = NULL
    space.arena_used = 0


cdef inline void open_child(Workspace* space, const Workspace* parent) noexcept nogil:
    open_workspace(space, parent.call)
    space.parent = parent
    space.on_caller = parent.on_caller
    space.frame.data = parent.frame.data
    space.frame.steps = parent.frame.steps
    space.frame.strides = parent.frame.strides
    space.frame.values = parent.frame.values
    space.frame.absent = parent.frame.absent
    space.frame.dynamic = parent.frame.dynamic
    space.frame.host = parent.frame.host
    space.frame.streams = parent.frame.streams


cdef inline void close_workspace(Workspace* space) noexcept nogil:
    if space.areas != NULL:
        release_areas(space)
