# Atomics, the clock, other builtins that Cython cannot spell, and arithmetic on sizes.

cimport cython
from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from * nogil:
    """
    #if defined(__x86_64__)
    #define opforge_relax() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define opforge_relax() __asm__ volatile("yield")
    #else
    #define opforge_relax() ((void)0)
    #endif
    #define opforge_load(cell) __atomic_load_n(cell, __ATOMIC_SEQ_CST)
    #define opforge_store(cell, value) __atomic_store_n(cell, value, __ATOMIC_SEQ_CST)
    #define opforge_add(cell, value) __atomic_fetch_add(cell, value, __ATOMIC_SEQ_CST)
    """
    void relax "opforge_relax"()  # one turn of a spin loop
    int64_t atomic_load "opforge_load"(const int64_t* cell)
    void atomic_store "opforge_store"(int64_t* cell, int64_t value)
    int64_t atomic_add "opforge_add"(int64_t* cell, int64_t value)  # returns the old value
    bint atomic_replace "__sync_bool_compare_and_swap"(int64_t* cell, int64_t old, int64_t new)
    bint multiply_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* product)
    int trailing_zeros "__builtin_ctz"(unsigned int value)
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    CACHE_LINE = 64


cdef inline int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1_000_000_000 + now.tv_nsec


cdef inline size_t align_up(size_t size, size_t power_of_two) noexcept nogil:
    return (size + power_of_two - 1) & ~(power_of_two - 1)


@cython.cdivision(True)
cdef inline int64_t divide_up(int64_t count, int64_t size) noexcept nogil:
    return count // size + (count % size != 0)


@cython.cdivision(True)
cdef inline int64_t piece_start(int64_t count, int64_t pieces, int64_t piece) noexcept nogil:
    # Pieces are nearly equal, and long ones start on a multiple of 64 to keep vectors whole.
    cdef int64_t size = count // pieces
    cdef int64_t start = piece * size + min(piece, count % pieces)
    return start & ~63 if size >= 512 and piece < pieces else start
