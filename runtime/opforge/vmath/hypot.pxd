# Both sides are scaled by the larger one's power of two, so that no square overflows or vanishes.

from opforge.vmath.basic cimport INFINITY, abs_f32, abs_f64, sqrt_f32, sqrt_f64
from opforge.vmath.bits cimport (
    at_least_f32, at_least_f64, at_most_f32, at_most_f64, fma_f32, fma_f64,
    from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)


cdef inline float hypot_f32(float x, float y) noexcept nogil:
    cdef float a = abs_f32(x), b = abs_f32(y)
    cdef float larger = at_most_f32(at_least_f32(b if a < b else a, 1e-37), 1e37)
    cdef float unit = from_bits_f32(to_bits_f32(larger) & 0x7F800000U)
    cdef float inverse = from_bits_f32(0x7F000000U - to_bits_f32(unit))
    cdef float u = a * inverse, v = b * inverse
    cdef float length = sqrt_f32(fma_f32(u, u, v * v)) * unit
    return INFINITY if (a == INFINITY) | (b == INFINITY) else length


cdef inline double hypot_f64(double x, double y) noexcept nogil:
    cdef double a = abs_f64(x), b = abs_f64(y)
    cdef double larger = at_most_f64(at_least_f64(b if a < b else a, 1e-307), 1e307)
    cdef double unit = from_bits_f64(to_bits_f64(larger) & 0x7FF0000000000000ULL)
    cdef double inverse = from_bits_f64(0x7FE0000000000000ULL - to_bits_f64(unit))
    cdef double u = a * inverse, v = b * inverse
    cdef double length = sqrt_f64(fma_f64(u, u, v * v)) * unit
    return INFINITY if (a == INFINITY) | (b == INFINITY) else length
