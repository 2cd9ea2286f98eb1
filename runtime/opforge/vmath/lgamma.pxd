# cython: cdivision=True
# Three formulas cover x >= 0; the middle one factors out the zeros at 1 and 2. Negative x, which
# has zeros without end, is far: it goes to libm, in a wider type.

from opforge.vmath.basic cimport INFINITY
from opforge.vmath.bits cimport at_least_f32, at_least_f64, fma_f32, fma_f64
from opforge.vmath.fits.lgamma cimport (
    large_fit_f32, large_fit_f64, middle_fit_f32, middle_fit_f64, small_fit_f32, small_fit_f64,
)
from opforge.vmath.log cimport log_fraction_f32, log_fraction_f64
from opforge.vmath.splitting cimport Split32, Split64, split_f32, split_f64


# Unlike lgamma, these write no global variable. Not every math.h declares them.
cdef extern from * nogil:
    """
    double lgamma_r(double, int*);
    long double lgammal_r(long double, int*);
    """
    double lgamma_r(double, int*)
    long double lgammal_r(long double, int*)


cdef inline float lgamma_near_f32(float x) noexcept nogil:
    cdef Split32 split = split_f32(x)
    cdef float rest = log_fraction_f32(split.fraction)
    rest = fma_f32(split.exponent, 1.428606765330187e-06, rest)
    cdef float lead = split.exponent * <float>0.693145751953125, one = 1
    cdef float t = (lead - one) + rest  # log(x) - 1
    cdef float small = fma_f32(x, small_fit_f32(x), -rest) - lead
    cdef float zeros = fma_f32(x - one, x - <float>2, 0)  # adding 0 turns -0 into +0
    cdef float middle = fma_f32(zeros, middle_fit_f32(t), zeros * <float>0.5)
    cdef float inverse = one / at_least_f32(x, 4)
    cdef float large = fma_f32(inverse, large_fit_f32(inverse * inverse), 0.4189385332046727)
    cdef float value = middle if x < <float>4 else fma_f32(x - <float>0.5, t, large)
    value = small if x < <float>0.625 else value
    return INFINITY if x == <float>0 else value


cdef inline double lgamma_near_f64(double x) noexcept nogil:
    cdef Split64 split = split_f64(x)
    cdef double rest = log_fraction_f64(split.fraction)
    rest = fma_f64(split.exponent, -1.7239444525614835e-13, rest)
    cdef double lead = split.exponent * 0.6931471805601177
    cdef double t = (lead - 1) + rest
    cdef double small = fma_f64(x, small_fit_f64(x), -rest) - lead
    cdef double zeros = fma_f64(x - 1, x - 2, 0)
    cdef double middle = fma_f64(zeros, middle_fit_f64(t), zeros * 0.5)
    cdef double inverse = 1 / at_least_f64(x, 4)
    cdef double large = fma_f64(inverse, large_fit_f64(inverse * inverse), 0.4189385332046727)
    cdef double value = middle if x < 4 else fma_f64(x - 0.5, t, large)
    value = small if x < 0.625 else value
    return INFINITY if x == 0 else value


cdef inline bint lgamma_is_far_f32(float x) noexcept nogil:
    return x < <float>0


cdef inline bint lgamma_is_far_f64(double x) noexcept nogil:
    return x < 0


cdef inline float lgamma_f32(float x) noexcept nogil:
    cdef int sign
    return <float>lgamma_r(x, &sign) if lgamma_is_far_f32(x) else lgamma_near_f32(x)


cdef inline double lgamma_f64(double x) noexcept nogil:
    cdef int sign
    return <double>lgammal_r(x, &sign) if lgamma_is_far_f64(x) else lgamma_near_f64(x)
