# With |x| = k log(2) + r and w = 2**-2k, sinh and cosh are
# 2**(k - 1) ((1 + s w) cosh(r) + (1 - s w) sinh(r)), for a sign s of -1 and 1.

from opforge.vmath.basic cimport abs_f32, abs_f64, copysign_f32, copysign_f64
from opforge.vmath.bits cimport at_most_f32, at_most_f64, fma_f32, fma_f64
from opforge.vmath.fits.hyperbolic cimport cosh_fit_f32, cosh_fit_f64, sinh_fit_f32, sinh_fit_f64
from opforge.vmath.scaling cimport (
    HOLD_F32, HOLD_F64, LOG2_E, inverse_power_f32, inverse_power_f64,
    reduce_f32, reduce_f64, scale_f32, scale_f64,
)


cdef inline float hyperbolic_f32(float x, float sign) noexcept nogil:
    cdef float a = at_most_f32(abs_f32(x), 90)
    cdef float held = fma_f32(a, LOG2_E, HOLD_F32), r = reduce_f32(a, held), z = r * r
    cdef float root = inverse_power_f32(at_most_f32(held, HOLD_F32 + <float>32))
    cdef float even = fma_f32(sign * root, root, 1), odd = fma_f32(-sign * root, root, 1)
    cdef float rest = z * fma_f32(odd * r, sinh_fit_f32(z), even * cosh_fit_f32(z))
    return scale_f32(even + fma_f32(odd, r, rest), held - <float>1)


cdef inline double hyperbolic_f64(double x, double sign) noexcept nogil:
    cdef double a = at_most_f64(abs_f64(x), 711)
    cdef double held = fma_f64(a, LOG2_E, HOLD_F64), r = reduce_f64(a, held), z = r * r
    cdef double root = inverse_power_f64(at_most_f64(held, HOLD_F64 + 32))
    cdef double even = fma_f64(sign * root, root, 1), odd = fma_f64(-sign * root, root, 1)
    cdef double rest = z * fma_f64(odd * r, sinh_fit_f64(z), even * cosh_fit_f64(z))
    return scale_f64(even + fma_f64(odd, r, rest), held - 1)


cdef inline float sinh_f32(float x) noexcept nogil:
    return copysign_f32(hyperbolic_f32(x, -1), x)


cdef inline double sinh_f64(double x) noexcept nogil:
    return copysign_f64(hyperbolic_f64(x, -1), x)


cdef inline float cosh_f32(float x) noexcept nogil:
    return hyperbolic_f32(x, 1)


cdef inline double cosh_f64(double x) noexcept nogil:
    return hyperbolic_f64(x, 1)
