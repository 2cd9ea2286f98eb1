"""`Host.scratch` and `Host.poll`."""

from libc.stdint cimport INT64_MAX, int64_t, uintptr_t

from .abi cimport INTERRUPTED, Frame
from .memory cimport allocate, release
from .pthread cimport pthread_atfork
from .system cimport CACHE_LINE, align_up, atomic_load, atomic_store, nanoseconds

import threading


cdef extern from "Python.h":
    int PyErr_CheckSignals()  # no `except`: the exception stays set until the call has wound down
    unsigned long PyThread_get_thread_native_id() nogil


cdef enum:
    SIGNAL_PERIOD = 50_000_000  # nanoseconds


cdef unsigned long main_thread = threading.main_thread().native_id


cdef void* scratch(Frame* frame, int site, size_t size) noexcept nogil:
    cdef Workspace* space = <Workspace*>frame
    cdef Area** link = &space.areas
    while link[0] != NULL and link[0].site != site:
        link = &link[0].next
    cdef Area* area = link[0]
    if area != NULL:
        if size <= area.size:
            return <char*>area + CACHE_LINE
        size = max(size, area.size + area.size // 2)
        link[0] = area.next
        if area.allocated:
            release(area)
    return add_area(space, site, size)


cdef void* add_area(Workspace* space, int site, size_t size) noexcept nogil:
    if size > <size_t>INT64_MAX:
        return NULL
    size = align_up(size, CACHE_LINE)
    cdef size_t footprint = CACHE_LINE + size
    cdef bint allocated = space.arena_used + footprint > ARENA_BYTES
    cdef Area* area
    if allocated:
        area = <Area*>allocate(footprint)
        if area == NULL:
            return NULL
    else:
        area = <Area*>(align_up(<uintptr_t>space.arena, CACHE_LINE) + space.arena_used)
        space.arena_used += footprint
    area[0] = Area(space.areas, size, site, allocated)
    space.areas = area
    return <char*>area + CACHE_LINE


cdef void release_areas(Workspace* space) noexcept nogil:
    cdef Area* area
    while space.areas != NULL:
        area = space.areas
        space.areas = area.next
        if area.allocated:
            release(area)


cdef bint signal_handler_raised() noexcept with gil:
    return PyErr_CheckSignals() < 0


cdef void watch_signals(Call* call) noexcept nogil:
    cdef int64_t now = nanoseconds()
    if call.next_signal_check == 0:
        call.next_signal_check = now + SIGNAL_PERIOD
    elif now >= call.next_signal_check:
        # Handlers run on the main thread alone, so no other need queue for the GIL.
        if PyThread_get_thread_native_id() == main_thread and signal_handler_raised():
            atomic_store(&call.interrupted, True)
        call.next_signal_check = nanoseconds() + SIGNAL_PERIOD


cdef int poll(Frame* frame) noexcept nogil:
    cdef const Workspace* space = <Workspace*>frame
    if space.on_caller and not atomic_load(&space.call.interrupted):
        watch_signals(space.call)
    if atomic_load(&space.call.interrupted):
        return INTERRUPTED
    # One thread would never have reached a chunk beyond a failure, so it need not finish.
    while space != NULL:
        if space.failed_chunk != NULL and atomic_load(space.failed_chunk) < space.chunk:
            return INTERRUPTED
        space = space.parent
    return 0


cdef void become_main_thread() noexcept nogil:
    global main_thread
    main_thread = PyThread_get_thread_native_id()


pthread_atfork(NULL, NULL, become_main_thread)
