# Past 1/2, asin(a) = pi / 2 - 2 asin(sqrt((1 - a) / 2)).

from opforge.vmath.basic cimport abs_f32, abs_f64, copysign_f32, copysign_f64, sqrt_f32, sqrt_f64
from opforge.vmath.bits cimport fma_f32, fma_f64
from opforge.vmath.fits.asin cimport asin_fit_f32, asin_fit_f64


cdef extern from *:
    const double HALF_PI "1.5707963267948966"


# The arcsine of a up to 1/2, and of sqrt((1 - a) / 2) past it.
cdef inline float reduced_asin_f32(float a) noexcept nogil:
    cdef float square = a * a, folded = fma_f32(a, -0.5, 0.5)
    cdef float z = square if square < folded else folded, root = sqrt_f32(folded)
    cdef float r = a if a < root else root
    return fma_f32(asin_fit_f32(z), z * r, r)


cdef inline double reduced_asin_f64(double a) noexcept nogil:
    cdef double square = a * a, folded = fma_f64(a, -0.5, 0.5)
    cdef double z = square if square < folded else folded, root = sqrt_f64(folded)
    cdef double r = a if a < root else root
    return fma_f64(asin_fit_f64(z), z * r, r)


cdef inline float asin_f32(float x) noexcept nogil:
    cdef float a = abs_f32(x), angle = reduced_asin_f32(a)
    return copysign_f32(angle if a <= <float>0.5 else fma_f32(angle, -2, HALF_PI), x)


cdef inline double asin_f64(double x) noexcept nogil:
    cdef double a = abs_f64(x), angle = reduced_asin_f64(a)
    return copysign_f64(angle if a <= 0.5 else fma_f64(angle, -2, HALF_PI), x)


cdef inline float acos_f32(float x) noexcept nogil:
    cdef float a = abs_f32(x), angle = copysign_f32(reduced_asin_f32(a), x)
    cdef float end = <float>HALF_PI - copysign_f32(HALF_PI, x)
    return <float>HALF_PI - angle if a <= <float>0.5 else fma_f32(angle, 2, end)


cdef inline double acos_f64(double x) noexcept nogil:
    cdef double a = abs_f64(x), angle = copysign_f64(reduced_asin_f64(a), x)
    cdef double end = HALF_PI - copysign_f64(HALF_PI, x)
    return HALF_PI - angle if a <= 0.5 else fma_f64(angle, 2, end)
