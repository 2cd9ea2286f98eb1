# expm1(x) = 2**k (expm1(r) + 1 - 2**-k), where 2**-k no longer counts past k = 64.

from opforge.vmath.basic cimport copysign_f32, copysign_f64
from opforge.vmath.bits cimport (
    at_least_f32, at_least_f64, at_most_f32, at_most_f64, fma_f32, fma_f64,
)
from opforge.vmath.fits.expm1 cimport expm1_fit_f32, expm1_fit_f64
from opforge.vmath.scaling cimport (
    HOLD_F32, HOLD_F64, LOG2_E, inverse_power_f32, inverse_power_f64,
    reduce_f32, reduce_f64, scale_f32, scale_f64,
)


cdef inline float expm1_f32(float x) noexcept nogil:
    x = at_least_f32(at_most_f32(x, 89), -20)
    cdef float held = fma_f32(x, LOG2_E, HOLD_F32), r = reduce_f32(x, held)
    cdef float offset = <float>1 - inverse_power_f32(at_most_f32(held, HOLD_F32 + <float>64))
    return copysign_f32(scale_f32(fma_f32(expm1_fit_f32(r) * r, r, r) + offset, held), x)


cdef inline double expm1_f64(double x) noexcept nogil:
    x = at_least_f64(at_most_f64(x, 710), -40)
    cdef double held = fma_f64(x, LOG2_E, HOLD_F64), r = reduce_f64(x, held)
    cdef double offset = 1 - inverse_power_f64(at_most_f64(held, HOLD_F64 + 64))
    return copysign_f64(scale_f64(fma_f64(expm1_fit_f64(r) * r, r, r) + offset, held), x)
