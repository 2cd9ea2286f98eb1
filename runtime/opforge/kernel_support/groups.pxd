# Moves of a whole group of elements: a multiple of 8, and of 32 bytes where it is streamed.

from libc.stdint cimport int64_t, uint16_t, uintptr_t

from ..vmath.half cimport f32_to_float16, float16_to_f32


cdef extern from * nogil:
    """
    #define OPFORGE_VECTOR(name, type, bytes) \\
        typedef type name __attribute__((vector_size(bytes), aligned(1), may_alias))
    OPFORGE_VECTOR(opforge_floats, float, 32);
    OPFORGE_VECTOR(opforge_halves, short, 16);
    OPFORGE_VECTOR(opforge_bytes, long long, 16);
    #define opforge_copy(to, from) (*(opforge_floats*)(to) = *(const opforge_floats*)(from))

    #ifdef __F16C__
    #define OPFORGE_HAS_F16C 1
    #define opforge_widen(to, from) \\
        (*(opforge_floats*)(to) = __builtin_ia32_vcvtph2ps256(*(const opforge_halves*)(from)))
    #define opforge_narrow(to, from) \\
        (*(opforge_halves*)(to) = __builtin_ia32_vcvtps2ph256(*(const opforge_floats*)(from), 0))
    #else
    #define OPFORGE_HAS_F16C 0
    #define opforge_widen(to, from) __builtin_unreachable()
    #define opforge_narrow(to, from) __builtin_unreachable()
    #endif

    #if !defined(__x86_64__)
    #define opforge_stream(to, from) (*(opforge_bytes*)(to) = *(const opforge_bytes*)(from))
    #elif defined(__clang__)
    #define opforge_stream(to, from) __builtin_nontemporal_store( \\
        *(const opforge_bytes*)(from), (long long __attribute__((vector_size(16)))*)(to))
    #else
    #define opforge_stream(to, from) __builtin_ia32_movntdq((void*)(to), *(const opforge_bytes*)(from))
    #endif
    """
    const bint HAS_F16C "OPFORGE_HAS_F16C"
    void widen_8 "opforge_widen"(float* target, const uint16_t* source)
    void narrow_8 "opforge_narrow"(uint16_t* target, const float* source)
    void copy_32_bytes "opforge_copy"(char* target, const char* source)
    void stream_16_bytes "opforge_stream"(char* target, const char* source)
    void prefetch_line "__builtin_prefetch"(const void* address)


# The row may lie outside its array, so its address is only ever an integer.
cdef inline void prefetch_row(const void* array, int64_t offset, int64_t length, size_t itemsize) noexcept nogil:
    cdef uintptr_t start = <uintptr_t>array + offset * itemsize
    cdef size_t at
    for at in range(0, min(length * itemsize + 63, <size_t>512), 64):
        prefetch_line(<const void*>(start + at))


cdef inline void widen_group(float* target, const uint16_t* source, int count) noexcept nogil:
    cdef int i
    if HAS_F16C:
        for i in range(0, count, 8):
            widen_8(target + i, source + i)
    else:
        for i in range(count):
            target[i] = float16_to_f32(source[i])


cdef inline void narrow_group(uint16_t* target, const float* source, int count) noexcept nogil:
    cdef int i
    if HAS_F16C:
        for i in range(0, count, 8):
            narrow_8(target + i, source + i)
    else:
        for i in range(count):
            target[i] = f32_to_float16(source[i])


# The locked instruction that ends a thread's share of a call publishes these stores.
cdef inline void stream_group(void* target, const void* source, int size, bint streams) noexcept nogil:
    cdef int i
    if streams & (<uintptr_t>target & 15 == 0):
        for i in range(0, size, 16):
            stream_16_bytes(<char*>target + i, <const char*>source + i)
    else:
        for i in range(0, size, 32):
            copy_32_bytes(<char*>target + i, <const char*>source + i)
