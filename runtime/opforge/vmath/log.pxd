# cython: cdivision=True
from libc.stdint cimport uint32_t, uint64_t

from opforge.vmath.basic cimport copysign_f32, copysign_f64
from opforge.vmath.bits cimport (
    fma_f32, fma_f64, from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)
from opforge.vmath.fits.log cimport atanh_fit_f64, log1p_fit_f32
from opforge.vmath.splitting cimport (
    Split32, Split64, or_special_f32, or_special_f64, split_f32, split_f64,
)


cdef extern from *:
    const double LN_2 "0.6931471805599453"


# log(1 + f), for the fraction of a split.
cdef inline float log_fraction_f32(float f) noexcept nogil:
    return fma_f32(log1p_fit_f32(f), f * f, f)


cdef inline double log_fraction_f64(double f) noexcept nogil:
    # This is 2 atanh(s), led by f, which is exact, since 2 s = f - s f.
    cdef double s = f / (2 + f), z = s * s
    return fma_f64(s, fma_f64(z, atanh_fit_f64(z), -f), f)


cdef inline float log_f32(float x) noexcept nogil:
    cdef Split32 split = split_f32(x)
    return or_special_f32(fma_f32(split.exponent, LN_2, log_fraction_f32(split.fraction)), x)


cdef inline double log_f64(double x) noexcept nogil:
    cdef Split64 split = split_f64(x)
    return or_special_f64(fma_f64(split.exponent, LN_2, log_fraction_f64(split.fraction)), x)


cdef inline float log2_f32(float x) noexcept nogil:
    cdef Split32 split = split_f32(x)
    cdef float rest = log_fraction_f32(split.fraction)
    return or_special_f32(fma_f32(rest, 1.4426950408889634, split.exponent), x)


cdef inline double log2_f64(double x) noexcept nogil:
    cdef Split64 split = split_f64(x)
    cdef double rest = log_fraction_f64(split.fraction)
    return or_special_f64(fma_f64(rest, 1.4426950408889634, split.exponent), x)


# log10(2) comes in two parts, so that powers of ten give integers.
cdef inline float log10_f32(float x) noexcept nogil:
    cdef Split32 split = split_f32(x)
    cdef float rest = split.exponent * <float>4.605039066518657e-06
    rest = fma_f32(log_fraction_f32(split.fraction), 0.4342944819032518, rest)
    return or_special_f32(fma_f32(split.exponent, 0.301025390625, rest), x)


cdef inline double log10_f64(double x) noexcept nogil:
    cdef Split64 split = split_f64(x)
    cdef double rest = split.exponent * -8.532344317057107e-14
    rest = fma_f64(log_fraction_f64(split.fraction), 0.4342944819032518, rest)
    return or_special_f64(fma_f64(split.exponent, 0.3010299956640665, rest), x)


# 1 + x rounds, so it gives only the exponent k, and the fraction is x 2**-k + (2**-k - 1).
cdef inline float log1p_f32(float x) noexcept nogil:
    cdef float total = x + <float>1
    cdef uint32_t shift = (to_bits_f32(total) - 0x3F3504F3U) & 0xFF800000U
    cdef float offset = fma_f32(from_bits_f32(to_bits_f32(4) - shift), 0.25, -1)
    cdef float rest = log_fraction_f32(from_bits_f32(to_bits_f32(x) - shift) + offset)
    cdef float value = fma_f32(<float><int>shift, LN_2 / 8388608, rest)
    return copysign_f32(or_special_f32(value, total), x)


cdef inline double log1p_f64(double x) noexcept nogil:
    cdef double total = x + 1
    cdef uint64_t shift = (to_bits_f64(total) - 0x3FE6A09E667F3BCDULL) & 0xFFF0000000000000ULL
    cdef double offset = fma_f64(from_bits_f64(to_bits_f64(4) - shift), 0.25, -1)
    cdef double rest = log_fraction_f64(from_bits_f64(to_bits_f64(x) - shift) + offset)
    cdef double value = fma_f64(split_f64(total).exponent, LN_2, rest)
    return copysign_f64(or_special_f64(value, total), x)
