# Aligned memory for outputs and scratch.

from numpy cimport dtype, npy_intp


# An uninitialised ndarray that owns its data. `strides`, if given, permute those of a
# contiguous array. Borrows `descr`.
cdef object new_array(int ndim, const npy_intp* shape, const npy_intp* strides, dtype descr)

# Uninitialised and aligned to a cache line; NULL if there is not enough.
cdef void* allocate(size_t size) noexcept nogil
cdef void release(void* data) noexcept nogil
