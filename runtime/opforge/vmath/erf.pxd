# Below 1, an odd polynomial. From there on, 1 less the eighth power of a polynomial, which needs
# no exponential or division, and cannot pass 1.

from opforge.vmath.basic cimport abs_f32, abs_f64, copysign_f32, copysign_f64
from opforge.vmath.bits cimport at_most_f32, at_most_f64, fma_f32, fma_f64
from opforge.vmath.fits.erf cimport large_fit_f32, large_fit_f64, small_fit_f32, small_fit_f64


cdef inline float erf_f32(float x) noexcept nogil:
    cdef float a = at_most_f32(abs_f32(x), 4.25)
    cdef float small = fma_f32(small_fit_f32(a * a), a, a), root = large_fit_f32(a)
    root *= root
    root *= root
    return copysign_f32(small if a < <float>1 else fma_f32(-root, root, 1), x)


cdef inline double erf_f64(double x) noexcept nogil:
    cdef double a = at_most_f64(abs_f64(x), 6.125)
    cdef double small = fma_f64(small_fit_f64(a * a), a, a), root = large_fit_f64(a)
    root *= root
    root *= root
    return copysign_f64(small if a < 1 else fma_f64(-root, root, 1), x)
