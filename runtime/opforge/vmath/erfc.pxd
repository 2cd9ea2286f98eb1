# cython: cdivision=True
# erfc(a) = exp(-a**2) g(a) / (1 + 2 a), where g stays between 1 and 1.3; erfc(-a) = 2 - erfc(a).

from opforge.vmath.basic cimport abs_f32, abs_f64
from opforge.vmath.bits cimport at_most_f32, at_most_f64, fma_f64
from opforge.vmath.extended cimport product_error
from opforge.vmath.fits.erfc cimport erfc_fit_f64, short_erfc_fit_f64, short_exp_fit_f64
from opforge.vmath.fits.expm1 cimport expm1_fit_f64
from opforge.vmath.scaling cimport HOLD_F64, LOG2_E, reduce_f64, scale_f64


# In float64, where the square is exact, with polynomials no longer than float32 needs.
cdef inline float erfc_f32(float x) noexcept nogil:
    cdef double a = at_most_f32(abs_f32(x), 10.25), power = -a * a
    cdef double held = fma_f64(power, LOG2_E, HOLD_F64), r = reduce_f64(power, held)
    cdef double linear = fma_f64(2, a, 1), inverse = 1 / (linear * (a + 4))
    cdef double p = short_erfc_fit_f64((a - 4) * linear * inverse)
    cdef double factor = fma_f64(short_exp_fit_f64(r), r, 1) * (a + 4) * inverse
    cdef float tail = <float>scale_f64(fma_f64(factor, p, factor), held)
    return <float>2 - tail if x < <float>0 else tail


cdef inline double erfc_f64(double x) noexcept nogil:
    cdef double a = at_most_f64(abs_f64(x), 27.5), power = -a * a
    cdef double held = fma_f64(power, LOG2_E, HOLD_F64)
    cdef double r = reduce_f64(power, held) + product_error(-a, a, power)
    cdef double p = erfc_fit_f64(fma_f64(2, a / (a + 4), -1))
    cdef double q = fma_f64(expm1_fit_f64(r) * r, r, r)
    cdef double tail = scale_f64((1 + fma_f64(p, q, p + q)) / fma_f64(2, a, 1), held)
    return 2 - tail if x < 0 else tail
