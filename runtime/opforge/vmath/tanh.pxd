# cython: cdivision=True
# With |x| = k log(2) / 2 + r and s = 2**k, the addition formula gives
# tanh(|x|) = (s - 1 + (s + 1) tanh(r)) / (s + 1 + (s - 1) tanh(r)), which never rounds above 1.
# tanh flattens faster than the error in r grows, so one part of log(2) is enough.

from opforge.vmath.basic cimport abs_f32, abs_f64, copysign_f32, copysign_f64
from opforge.vmath.bits cimport (
    at_most_f32, at_most_f64, fma_f32, fma_f64,
    from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)
from opforge.vmath.fits.tanh cimport tanh_fit_f32, tanh_fit_f64


cdef inline float tanh_f32(float x) noexcept nogil:
    cdef float hold = 12582912.0 + 127  # rounds k, and leaves the exponent of s in the low bits
    cdef float a = at_most_f32(abs_f32(x), 10), held = fma_f32(a, 2.8853900817779268, hold)
    cdef float r = fma_f32(held - hold, -0.34657359027997264, a), z = r * r
    cdef float t = fma_f32(tanh_fit_f32(z), z * r, r)
    cdef float s = from_bits_f32(to_bits_f32(held) << 23)
    cdef float less = s - <float>1, more = s + <float>1
    return copysign_f32(fma_f32(more, t, less) / fma_f32(less, t, more), x)


cdef inline double tanh_f64(double x) noexcept nogil:
    cdef double hold = 6755399441055744.0 + 1023
    cdef double a = at_most_f64(abs_f64(x), 20), held = fma_f64(a, 2.8853900817779268, hold)
    cdef double r = fma_f64(held - hold, -0.34657359027997264, a), z = r * r
    cdef double t = fma_f64(tanh_fit_f64(z), z * r, r)
    cdef double s = from_bits_f64(to_bits_f64(held) << 52), less = s - 1, more = s + 1
    return copysign_f64(fma_f64(more, t, less) / fma_f64(less, t, more), x)
