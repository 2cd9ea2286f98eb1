# Rounding to an integer. Without an instruction for it, adding and subtracting 2**23 (or 2**52)
# rounds the fraction away.

from opforge.vmath.basic cimport abs_f32, abs_f64, copysign_f32, copysign_f64


cdef extern from * nogil:
    """
    #if defined(__SSE4_1__) || defined(__aarch64__)
    #define OPFORGE_HAS_ROUNDING 1
    #else
    #define OPFORGE_HAS_ROUNDING 0
    #endif
    """
    const bint HAS_ROUNDING "OPFORGE_HAS_ROUNDING"
    float __builtin_rintf(float)
    float __builtin_floorf(float)
    float __builtin_ceilf(float)
    float __builtin_truncf(float)
    double __builtin_rint(double)
    double __builtin_floor(double)
    double __builtin_ceil(double)
    double __builtin_trunc(double)


cdef inline float rint_f32(float x) noexcept nogil:
    if HAS_ROUNDING:
        return __builtin_rintf(x)
    cdef float a = abs_f32(x), whole = 8388608.0
    return copysign_f32((a + whole) - whole if a < whole else a, x)


cdef inline float floor_f32(float x) noexcept nogil:
    if HAS_ROUNDING:
        return __builtin_floorf(x)
    cdef float nearest = rint_f32(x)
    return nearest - <float>1 if nearest > x else nearest


cdef inline float ceil_f32(float x) noexcept nogil:
    return __builtin_ceilf(x) if HAS_ROUNDING else -floor_f32(-x)


cdef inline float trunc_f32(float x) noexcept nogil:
    return __builtin_truncf(x) if HAS_ROUNDING else copysign_f32(floor_f32(abs_f32(x)), x)


cdef inline double rint_f64(double x) noexcept nogil:
    if HAS_ROUNDING:
        return __builtin_rint(x)
    cdef double a = abs_f64(x), whole = 4503599627370496.0
    return copysign_f64((a + whole) - whole if a < whole else a, x)


cdef inline double floor_f64(double x) noexcept nogil:
    if HAS_ROUNDING:
        return __builtin_floor(x)
    cdef double nearest = rint_f64(x)
    return nearest - 1 if nearest > x else nearest


cdef inline double ceil_f64(double x) noexcept nogil:
    return __builtin_ceil(x) if HAS_ROUNDING else -floor_f64(-x)


cdef inline double trunc_f64(double x) noexcept nogil:
    return __builtin_trunc(x) if HAS_ROUNDING else copysign_f64(floor_f64(abs_f64(x)), x)
