# cython: cdivision=True
# The smaller side over the larger gives an angle up to pi / 4, which is reflected into its octant.

from opforge.vmath.basic cimport abs_f32, abs_f64, copysign_f32, copysign_f64
from opforge.vmath.bits cimport (
    fma_f32, fma_f64, from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)
from opforge.vmath.fits.atan cimport atan_fit_f32, atan_fit_f64


cdef extern from *:
    const double HALF_PI "1.5707963267948966"


cdef inline float octant_f32(float ratio) noexcept nogil:
    cdef float z = ratio * ratio
    return fma_f32(atan_fit_f32(z), z * ratio, ratio)


cdef inline double octant_f64(double ratio) noexcept nogil:
    cdef double z = ratio * ratio
    return fma_f64(atan_fit_f64(z), z * ratio, ratio)


cdef inline float atan_f32(float x) noexcept nogil:
    cdef float a = abs_f32(x), inverse = <float>1 / a
    cdef float angle = octant_f32(a if a < inverse else inverse)
    return copysign_f32(<float>HALF_PI - angle if a > <float>1 else angle, x)


cdef inline double atan_f64(double x) noexcept nogil:
    cdef double a = abs_f64(x), inverse = 1 / a
    cdef double angle = octant_f64(a if a < inverse else inverse)
    return copysign_f64(HALF_PI - angle if a > 1 else angle, x)


cdef inline float atan2_f32(float y, float x) noexcept nogil:
    cdef float a = abs_f32(x), b = abs_f32(y), quarter = HALF_PI
    cdef float smaller = a if a < b else b
    # Three selects on one condition would make gcc compute the whole angle twice.
    cdef float larger = from_bits_f32(to_bits_f32(a) ^ to_bits_f32(b) ^ to_bits_f32(smaller))
    cdef float angle = octant_f32(smaller / larger)
    angle = quarter - angle if a - b < <float>0 else angle
    # Equal sides include two zeros and two infinities, which have no ratio.
    cdef float diagonal = a if a == <float>0 else quarter / <float>2
    angle = diagonal if a == b else angle
    angle = (quarter - copysign_f32(quarter, x)) + copysign_f32(angle, x)
    return copysign_f32(angle, y)


cdef inline double atan2_f64(double y, double x) noexcept nogil:
    cdef double a = abs_f64(x), b = abs_f64(y), quarter = HALF_PI
    cdef double smaller = a if a < b else b
    cdef double larger = from_bits_f64(to_bits_f64(a) ^ to_bits_f64(b) ^ to_bits_f64(smaller))
    cdef double angle = octant_f64(smaller / larger)
    angle = quarter - angle if a - b < 0 else angle
    cdef double diagonal = a if a == 0 else quarter / 2
    angle = diagonal if a == b else angle
    angle = (quarter - copysign_f64(quarter, x)) + copysign_f64(angle, x)
    return copysign_f64(angle, y)
