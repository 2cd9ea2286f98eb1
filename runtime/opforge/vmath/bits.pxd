# What every family builds on: bit casts, multiply-add and clamps.

from libc.stdint cimport uint32_t, uint64_t


cdef extern from * nogil:
    """
    #if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    #define OPFORGE_HAS_FMA 1
    #else
    #define OPFORGE_HAS_FMA 0
    #endif
    __attribute__((weak, visibility("hidden"))) const float opforge_opaque_zero;
    """
    const bint HAS_FMA "OPFORGE_HAS_FMA"
    # A zero that the optimiser cannot see through. gcc turns a clamp to a known constant into
    # separate paths, joined by many blends, but a clamp to an unknown one into one instruction.
    const float OPAQUE_ZERO "opforge_opaque_zero"
    float fused_f32 "__builtin_fmaf"(float, float, float)
    double fused_f64 "__builtin_fma"(double, double, double)


cdef union Word32:
    float real
    uint32_t bits


cdef union Word64:
    double real
    uint64_t bits


cdef inline uint32_t to_bits_f32(float x) noexcept nogil:
    cdef Word32 word
    word.real = x
    return word.bits


cdef inline uint64_t to_bits_f64(double x) noexcept nogil:
    cdef Word64 word
    word.real = x
    return word.bits


cdef inline float from_bits_f32(uint32_t bits) noexcept nogil:
    cdef Word32 word
    word.bits = bits
    return word.real


cdef inline double from_bits_f64(uint64_t bits) noexcept nogil:
    cdef Word64 word
    word.bits = bits
    return word.real


# These round once where the target has the instruction, and twice elsewhere.
cdef inline float fma_f32(float a, float b, float c) noexcept nogil:
    return fused_f32(a, b, c) if HAS_FMA else a * b + c


cdef inline double fma_f64(double a, double b, double c) noexcept nogil:
    return fused_f64(a, b, c) if HAS_FMA else a * b + c


# The clamps take a constant limit, and let a NaN through.
cdef inline float at_most_f32(float x, float limit) noexcept nogil:
    limit += OPAQUE_ZERO
    return limit if limit < x else x


cdef inline double at_most_f64(double x, double limit) noexcept nogil:
    limit += OPAQUE_ZERO
    return limit if limit < x else x


cdef inline float at_least_f32(float x, float limit) noexcept nogil:
    limit += OPAQUE_ZERO
    return limit if x < limit else x


cdef inline double at_least_f64(double x, double limit) noexcept nogil:
    limit += OPAQUE_ZERO
    return limit if x < limit else x
