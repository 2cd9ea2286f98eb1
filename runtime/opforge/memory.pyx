# cython: cdivision=True
"""Aligned memory for outputs and scratch, with a small cache that saves page faults."""

from cpython.object cimport PyObject, PyTypeObject
from cpython.pycapsule cimport PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove, memset, strcpy
from numpy cimport (
    NPY_ARRAY_OWNDATA, NPY_ARRAY_WRITEABLE, PyArray_ENABLEFLAGS, dtype, import_array, ndarray,
    npy_intp,
)
from posix.mman cimport madvise

from .system cimport (
    CACHE_LINE, align_up, atomic_add, atomic_replace, atomic_store, multiply_overflows,
)

from numpy.lib import tracemalloc_domain


cdef extern from "<sys/mman.h>":
    """
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    enum:
        MADV_FREE
        MADV_HUGEPAGE


cdef extern from "Python.h":
    int PyTraceMalloc_Track(unsigned int domain, uintptr_t data, size_t size)


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* (*malloc)(void* context, size_t size) noexcept nogil
        void* (*calloc)(void* context, size_t count, size_t size) noexcept nogil
        void* (*realloc)(void* context, void* data, size_t size) noexcept nogil
        void (*free)(void* context, void* data, size_t size) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char name[127]
        uint8_t version
        PyDataMemAllocator allocator

    ctypedef struct PyArrayObject_fields:
        PyObject* mem_handler

    PyTypeObject PyArray_Type
    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyArray_NewFromDescr(  # steals `descr`
        PyTypeObject* subtype, dtype descr, int ndim, const npy_intp* shape,
        const npy_intp* strides, void* data, int flags, PyObject* parent,
    )


cdef enum:
    SMALL_ARRAY = 1024  # NumPy keeps free lists below this
    PAGE = 4096
    HUGE_PAGE = 2 << 20
    LARGE_BLOCK = 64 << 10  # from here up, `free` may hand pages back to the system
    RECLAIMABLE_BLOCK = 32 << 20
    CACHE_BLOCKS = 8
    CACHE_BYTES = 256 << 20


cdef struct Header:  # just before a block's data
    void* allocation
    size_t capacity


cdef struct Cache:
    int64_t locked  # nobody waits for it, so a fork cannot leave a thread stuck
    int count
    size_t size
    void* blocks[CACHE_BLOCKS]  # oldest first


cdef Cache large_blocks, small_blocks  # apart, so that small arrays do not push large ones out
cdef int64_t fresh_blocks


cdef inline Header* header(void* data) noexcept nogil:
    return <Header*>data - 1


cdef inline bint suits(void* data, size_t size) noexcept nogil:
    return size <= header(data).capacity <= size + size // 4


cdef inline Cache* cache_for(size_t size) noexcept nogil:
    return &large_blocks if size >= LARGE_BLOCK else &small_blocks


cdef void* remove_cached(Cache* cache, int position) noexcept nogil:
    cdef void* data = cache.blocks[position]
    cache.count -= 1
    cache.size -= header(data).capacity
    memmove(
        cache.blocks + position, cache.blocks + position + 1,
        (cache.count - position) * sizeof(void*),
    )
    return data


cdef void evict_down_to(Cache* cache, int count, size_t size) noexcept nogil:
    while cache.count > count or cache.size > size:
        free(header(remove_cached(cache, 0)).allocation)


cdef void empty_cache() noexcept nogil:
    cdef Cache* cache = &large_blocks
    if atomic_replace(&cache.locked, False, True):
        evict_down_to(cache, 0, 0)
        atomic_store(&cache.locked, False)


cdef void* take_cached(size_t size) noexcept nogil:
    cdef Cache* cache = cache_for(size)
    cdef void* data = NULL
    cdef int position
    if atomic_replace(&cache.locked, False, True):
        for position in reversed(range(cache.count)):
            if suits(cache.blocks[position], size):
                data = remove_cached(cache, position)
                break
        atomic_store(&cache.locked, False)
    return data


cdef void* allocate_fresh(size_t size) noexcept nogil:
    cdef size_t alignment = CACHE_LINE, offset = 0
    if size >= LARGE_BLOCK:
        alignment = HUGE_PAGE if size >= HUGE_PAGE else PAGE
        # Loads stall behind stores to nearly the same place in another page (4K aliasing), so
        # blocks take turns at the quarters of a page where NumPy's large arrays do not start.
        offset = (1 + atomic_add(&fresh_blocks, 1) % 3) * (PAGE // 4)
    cdef void* allocation = malloc(sizeof(Header) + alignment + offset + size)
    if allocation == NULL:
        return NULL
    cdef char* start = <char*>align_up(<uintptr_t>allocation + sizeof(Header), alignment)
    if size >= HUGE_PAGE:
        madvise(start, offset + size, MADV_HUGEPAGE)
    header(start + offset)[0] = Header(allocation, size)
    return start + offset


cdef void make_reclaimable(void* data) noexcept nogil:
    """The system may take the pages if it runs short; until then, reuse is free of faults."""
    cdef uintptr_t start = align_up(<uintptr_t>data, HUGE_PAGE)
    cdef size_t size = <uintptr_t>data + header(data).capacity - start
    madvise(<void*>start, size - size % HUGE_PAGE, MADV_FREE)


cdef void* allocate(size_t size) noexcept nogil:
    if size > <size_t>INT64_MAX:
        return NULL
    cdef void* data = take_cached(size)
    if data == NULL:
        data = allocate_fresh(size)
    if data == NULL:
        empty_cache()
        data = allocate_fresh(size)
    return data


cdef void release(void* data) noexcept nogil:
    if data == NULL:
        return
    cdef size_t size = header(data).capacity
    cdef Cache* cache = cache_for(size)
    if not (size <= CACHE_BYTES and atomic_replace(&cache.locked, False, True)):
        free(header(data).allocation)
        return
    if size >= RECLAIMABLE_BLOCK:
        make_reclaimable(data)
    evict_down_to(cache, CACHE_BLOCKS - 1, CACHE_BYTES - size)
    cache.blocks[cache.count] = data
    cache.count += 1
    cache.size += size
    atomic_store(&cache.locked, False)


cdef void* handle_malloc(void* context, size_t size) noexcept nogil:
    return allocate(size)


cdef void* handle_calloc(void* context, size_t count, size_t size) noexcept nogil:
    cdef int64_t total
    cdef void* data = NULL if multiply_overflows(count, size, &total) else allocate(total)
    return memset(data, 0, total) if data != NULL else NULL


cdef void* handle_realloc(void* context, void* data, size_t size) noexcept nogil:
    if data == NULL:
        return allocate(size)
    if suits(data, size):
        return data
    cdef size_t capacity = header(data).capacity
    # Room to spare keeps a run of small enlargements linear.
    cdef void* moved = allocate(max(size, capacity + capacity // 8) if size > capacity else size)
    if moved != NULL:
        memcpy(moved, data, min(size, capacity))
        release(data)
    return moved


cdef void handle_free(void* context, void* data, size_t size) noexcept nogil:
    release(data)


import_array()

cdef PyDataMem_Handler handler
strcpy(handler.name, b"opforge")
handler.version = 1
handler.allocator.malloc = handle_malloc
handler.allocator.calloc = handle_calloc
handler.allocator.realloc = handle_realloc
handler.allocator.free = handle_free
cdef object handler_capsule = PyCapsule_New(&handler, b"mem_handler", NULL)
cdef unsigned int trace_domain = tracemalloc_domain


cdef object new_array(int ndim, const npy_intp* shape, const npy_intp* strides, dtype descr):
    cdef int64_t size = descr.itemsize
    cdef int dim
    for dim in range(ndim):
        if multiply_overflows(size, shape[dim], &size):
            size = 0
    cdef void* data = NULL
    if size >= SMALL_ARRAY and PyDataMem_GetHandler() is <object>PyDataMem_DefaultHandler:
        data = allocate(size)
    Py_INCREF(descr)
    if data == NULL:  # NumPy also words the error for an array that is too big
        return PyArray_NewFromDescr(&PyArray_Type, descr, ndim, shape, strides, NULL, 0, NULL)

    # Handing the block over is several times quicker than making our handler the current one.
    try:
        array = PyArray_NewFromDescr(
            &PyArray_Type, descr, ndim, shape, strides, data, NPY_ARRAY_WRITEABLE, NULL
        )
    except BaseException:
        release(data)
        raise
    Py_INCREF(handler_capsule)
    (<PyArrayObject_fields*>array).mem_handler = <PyObject*>handler_capsule
    PyArray_ENABLEFLAGS(<ndarray>array, NPY_ARRAY_OWNDATA)
    PyTraceMalloc_Track(trace_domain, <uintptr_t>data, size)
    return array


def cached_bytes():
    """Return the size of the large freed blocks that are being kept for reuse."""
    return large_blocks.size


def release_cache():
    """Free the large blocks that are being kept for reuse."""
    empty_cache()
