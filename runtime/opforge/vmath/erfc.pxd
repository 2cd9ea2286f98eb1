# cython: cdivision=True
# erfc(a) = exp(-a**2) g(a) / (1 + 2 a), where g stays between 1 and 1.3; erfc(-a) = 2 - erfc(a).

from opforge.vmath.basic cimport abs_f32, abs_f64
from opforge.vmath.bits cimport (
    at_most_f32, at_most_f64, fma_f32, fma_f64, from_bits_f32, to_bits_f32,
)
from opforge.vmath.extended cimport product_error
from opforge.vmath.fits.erfc cimport erfc_fit_f32, erfc_fit_f64
from opforge.vmath.fits.expm1 cimport expm1_fit_f32, expm1_fit_f64
from opforge.vmath.scaling cimport (
    HOLD_F32, HOLD_F64, LOG2_E, reduce_f32, reduce_f64, scale_f32, scale_f64,
)


cdef inline float erfc_f32(float x) noexcept nogil:
    cdef float a = at_most_f32(abs_f32(x), 10.25), held = fma_f32(-a * a, LOG2_E, HOLD_F32)
    cdef float high = from_bits_f32(to_bits_f32(a) & 0xFFFFF000U)  # whose square is exact
    cdef float r = fma_f32(high - a, high + a, reduce_f32(-high * high, held))
    cdef float u = (a + a) / (a + <float>4), p = u * erfc_fit_f32(u - <float>1)
    cdef float q = fma_f32(expm1_fit_f32(r) * r, r, r)
    cdef float tail = scale_f32((<float>1 + fma_f32(p, q, p + q)) / fma_f32(2, a, 1), held)
    return <float>2 - tail if x < <float>0 else tail


cdef inline double erfc_f64(double x) noexcept nogil:
    cdef double a = at_most_f64(abs_f64(x), 27.5), power = -a * a
    cdef double held = fma_f64(power, LOG2_E, HOLD_F64)
    cdef double r = reduce_f64(power, held) + product_error(-a, a, power)
    cdef double u = 2 * a / (a + 4), p = u * erfc_fit_f64(u - 1)
    cdef double q = fma_f64(expm1_fit_f64(r) * r, r, r)
    cdef double tail = scale_f64((1 + fma_f64(p, q, p + q)) / fma_f64(2, a, 1), held)
    return 2 - tail if x < 0 else tail
