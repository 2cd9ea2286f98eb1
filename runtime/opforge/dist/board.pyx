# cython: cdivision=True
"""Swaps between processes, through memory that all of them have mapped.

Each rank owns two pages and writes them in turn. Whoever has finished swap k knows that all have
begun it, and so have done with the pages of swap k - 1: one wait for each swap is enough.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcmp, memcpy
from posix.time cimport nanosleep, timespec

from ..pthread cimport sched_yield
from ..system cimport CACHE_LINE, align_up, atomic_load, atomic_store, nanoseconds, relax

from .engine import TAG_SIZE

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides,
        void* data, int flags, void* parent,
    )


cdef enum:
    TAG_BYTES = 16
    BRIEF_COPY = 16 << 10  # bytes that are not worth releasing the GIL for

cdef enum:  # nanoseconds
    BRIEF_WAIT = 2_000
    LONGEST_NAP = 1_000_000
    IDLE_PERIOD = 20_000_000

assert TAG_SIZE == TAG_BYTES


cdef struct Span:
    int64_t start  # from the beginning of the page
    int64_t size


cdef struct Page:
    int64_t swap
    char tag[TAG_BYTES]
    Span spans[1]  # one for each rank, and then the parcels


cdef inline size_t head_size(int ranks) noexcept nogil:
    return align_up(sizeof(Page) + ranks * sizeof(Span), CACHE_LINE)


cdef inline size_t page_size(int ranks, size_t capacity) noexcept nogil:
    return head_size(ranks) + align_up(capacity, CACHE_LINE) + ranks * CACHE_LINE


def board_size(int ranks, size_t capacity):
    """The bytes that a board needs."""
    return 2 * ranks * page_size(ranks, capacity) + CACHE_LINE


cdef class Board:
    """`memory` starts as zeros. A wait spins for `spin` seconds, then naps and calls `idle`."""

    cdef unsigned char[::1] memory
    cdef char* pages
    cdef size_t page_size
    cdef int rank, ranks
    cdef int64_t spin
    cdef int64_t swaps

    def __cinit__(self, memory, int rank, int ranks, size_t capacity, double spin):
        self.memory = memory
        if not 0 <= rank < ranks or self.memory.shape[0] < board_size(ranks, capacity):
            raise ValueError("the memory has no room for this rank's pages")
        self.pages = <char*>align_up(<uintptr_t>&self.memory[0], CACHE_LINE)
        self.page_size = page_size(ranks, capacity)
        self.rank, self.ranks, self.spin = rank, ranks, <int64_t>(spin * 1e9)

    def swap(self, bytes tag not None, parcels, idle):
        cdef int rank
        if len(tag) != TAG_BYTES:
            raise ValueError(f"a tag has {TAG_SIZE} bytes")
        self.swaps += 1
        cdef cnp.ndarray sample = self.post(tag, parcels)
        if not self.spin_for(BRIEF_WAIT):
            self.wait(idle)
        for rank in range(self.ranks):
            if memcmp(self.page(rank).tag, <char*>tag, TAG_BYTES):
                return None
        return [self.parcel_from(rank, sample.descr) for rank in range(self.ranks)]

    cdef inline Page* page(self, int rank) noexcept nogil:
        return <Page*>(self.pages + (2 * rank + (self.swaps & 1)) * self.page_size)

    cdef cnp.ndarray post(self, bytes tag, parcels):
        cdef Page* page = self.page(self.rank)
        cdef Span* spans = page.spans
        cdef Span span = Span(head_size(self.ranks), 0)
        cdef cnp.ndarray parcel = None
        cdef bint each = isinstance(parcels, list)
        cdef int rank
        for rank in range(self.ranks):
            if each or rank == 0:
                parcel = parcels[rank] if each else parcels
                span = self.write(page, span.start + align_up(span.size, CACHE_LINE), parcel)
            spans[rank] = span
        memcpy(page.tag, <char*>tag, TAG_BYTES)
        atomic_store(&page.swap, self.swaps)
        return parcel

    cdef Span write(self, Page* page, size_t start, cnp.ndarray parcel) except *:
        cdef size_t size = cnp.PyArray_NBYTES(parcel)
        cdef void* data = cnp.PyArray_DATA(parcel)
        if start + size > self.page_size or not cnp.PyArray_IS_C_CONTIGUOUS(parcel):
            raise ValueError("parcels must be contiguous, and within the board's capacity")
        if size <= BRIEF_COPY:
            memcpy(<char*>page + start, data, size)
        else:
            with nogil:
                memcpy(<char*>page + start, data, size)
        return Span(start, size)

    cdef object parcel_from(self, int rank, cnp.dtype dtype):
        cdef Page* page = self.page(rank)
        cdef Span* span = &page.spans[0] + self.rank
        cdef cnp.npy_intp count = span.size // dtype.itemsize
        Py_INCREF(dtype)  # NumPy takes a reference
        parcel = PyArray_NewFromDescr(
            cnp.ndarray, dtype, 1, &count, NULL, <char*>page + span.start, 0, NULL
        )
        cnp.set_array_base(parcel, self)
        return parcel

    cdef bint all_posted(self) noexcept nogil:
        cdef int rank
        for rank in range(self.ranks):
            if atomic_load(&self.page(rank).swap) != self.swaps:
                return False
        return True

    cdef bint spin_for(self, int64_t duration) noexcept nogil:
        cdef int64_t deadline = nanoseconds() + duration
        while not self.all_posted():
            if nanoseconds() > deadline:
                return False
            if duration <= BRIEF_WAIT:
                relax()
            else:
                sched_yield()  # the awaited rank may need this very CPU
        return True

    cdef bint nap_for(self, int64_t duration, int64_t began) noexcept nogil:
        cdef int64_t deadline = nanoseconds() + duration
        cdef timespec nap = timespec(0, 0)
        while not self.all_posted():
            if nanoseconds() > deadline:
                return False
            nap.tv_nsec = min((nanoseconds() - began) // 8, <int64_t>LONGEST_NAP)
            nanosleep(&nap, NULL)
        return True

    cdef wait(self, idle):
        cdef int64_t began = nanoseconds()
        cdef bint over
        with nogil:
            over = self.spin_for(self.spin) or self.nap_for(IDLE_PERIOD, began)
        while not over:
            PyErr_CheckSignals()
            idle()
            with nogil:
                over = self.nap_for(IDLE_PERIOD, began)
