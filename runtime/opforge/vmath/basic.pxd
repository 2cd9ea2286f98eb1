# Functions of an instruction or two.

cdef extern from * nogil:
    const float INFINITY "__builtin_inff()"
    const float NAN "__builtin_nanf(\"\")"
    float abs_f32 "__builtin_fabsf"(float)
    double abs_f64 "__builtin_fabs"(double)
    float copysign_f32 "__builtin_copysignf"(float, float)
    double copysign_f64 "__builtin_copysign"(double, double)
    float sqrt_f32 "__builtin_sqrtf"(float)
    double sqrt_f64 "__builtin_sqrt"(double)


cdef inline bint isnan_f32(float x) noexcept nogil:
    return x != x


cdef inline bint isnan_f64(double x) noexcept nogil:
    return x != x


cdef inline bint isinf_f32(float x) noexcept nogil:
    return abs_f32(x) == INFINITY


cdef inline bint isinf_f64(double x) noexcept nogil:
    return abs_f64(x) == INFINITY


cdef inline bint isfinite_f32(float x) noexcept nogil:
    return abs_f32(x) < INFINITY


cdef inline bint isfinite_f64(double x) noexcept nogil:
    return abs_f64(x) < INFINITY
