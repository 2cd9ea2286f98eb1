cdef object view_of(object owner, const char* data, size_t size, bint writable)
cdef bytes new_bytes(size_t size)  # uninitialised
cdef void copy(char* destination, const char* source, size_t size) noexcept
