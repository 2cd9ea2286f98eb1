from opforge.vmath.bits cimport (
    at_least_f32, at_least_f64, at_most_f32, at_most_f64, fma_f32, fma_f64,
)
from opforge.vmath.fits.exp cimport exp2_fit_f32, exp2_fit_f64, exp_fit_f32, exp_fit_f64
from opforge.vmath.scaling cimport (
    HOLD_F32, HOLD_F64, LOG2_E, reduce_f32, reduce_f64, scale_f32, scale_f64,
)


cdef inline float exp_f32(float x) noexcept nogil:
    x = at_least_f32(at_most_f32(x, 89), -176)
    cdef float held = fma_f32(x, LOG2_E, HOLD_F32), r = reduce_f32(x, held)
    return scale_f32(fma_f32(exp_fit_f32(r), r, 1), held)


cdef inline double exp_f64(double x) noexcept nogil:
    x = at_least_f64(at_most_f64(x, 710), -1418)
    cdef double held = fma_f64(x, LOG2_E, HOLD_F64), r = reduce_f64(x, held)
    return scale_f64(fma_f64(exp_fit_f64(r), r, 1), held)


cdef inline float exp2_f32(float x) noexcept nogil:
    x = at_least_f32(at_most_f32(x, 129), -254)
    cdef float held = x + HOLD_F32, r = x - (held - HOLD_F32)
    return scale_f32(fma_f32(exp2_fit_f32(r), r, 1), held)


cdef inline double exp2_f64(double x) noexcept nogil:
    x = at_least_f64(at_most_f64(x, 1025), -2046)
    cdef double held = x + HOLD_F64, r = x - (held - HOLD_F64)
    return scale_f64(fma_f64(exp2_fit_f64(r), r, 1), held)
