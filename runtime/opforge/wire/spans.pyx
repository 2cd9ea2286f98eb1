"""Runs of raw bytes: viewing, allocating and copying them."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.memoryview cimport PyMemoryView_FromObject
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy
from posix.mman cimport madvise

from ..system cimport align_up

import mmap


cdef enum:
    HUGE_PAGE = 2 << 20
    LONG_COPY = 1 << 20

cdef int HUGE_PAGE_ADVICE = getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL)


@cython.final
@cython.auto_pickle(False)
cdef class Span:
    """Exports an object's memory as plain bytes, which NumPy does not do for every dtype."""

    cdef object owner
    cdef const char* data
    cdef size_t size
    cdef bint writable

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, <void*>self.data, self.size, not self.writable, flags)


cdef object view_of(object owner, const char* data, size_t size, bint writable):
    cdef Span span = Span.__new__(Span)
    span.owner, span.data, span.size, span.writable = owner, data, size, writable
    return PyMemoryView_FromObject(span)


cdef bytes new_bytes(size_t size):
    cdef bytes fresh = PyBytes_FromStringAndSize(NULL, size)
    cdef uintptr_t start = <uintptr_t>PyBytes_AS_STRING(fresh)
    cdef uintptr_t first_page = align_up(start, HUGE_PAGE)
    if size >= 2 * HUGE_PAGE:  # faults on small pages would cost more than filling them
        madvise(<void*>first_page, (start + size - first_page) & -HUGE_PAGE, HUGE_PAGE_ADVICE)
    return fresh


cdef void copy(char* destination, const char* source, size_t size) noexcept:
    if size < LONG_COPY:
        memcpy(destination, source, size)
    else:
        with nogil:
            memcpy(destination, source, size)
