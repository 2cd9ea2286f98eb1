from libc.stdint cimport int64_t, uint64_t

from .abi cimport Sortable


cdef void sort(void* values, int64_t count, Sortable kind) noexcept nogil
cdef void rank(int64_t* order, const uint64_t* keys, int64_t count) noexcept nogil
