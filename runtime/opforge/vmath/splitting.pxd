# The steps that logarithms share: x = 2**exponent (1 + fraction), where 1 + fraction is between
# sqrt(1/2) and sqrt(2). For an x that is not positive and finite, both parts are finite nonsense.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from opforge.vmath.basic cimport INFINITY, NAN
from opforge.vmath.bits cimport (
    OPAQUE_ZERO, from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)


cdef struct Split32:
    float exponent
    float fraction


cdef struct Split64:
    double exponent
    double fraction


cdef inline Split32 split_f32(float x) noexcept nogil:
    cdef uint32_t bits = to_bits_f32(x), root_half = 0x3F3504F3U
    # A subnormal is its bits times 2**-149, and converting them to a float normalises them.
    cdef int32_t low = min(<int32_t>bits, <int32_t>0x00800000)
    bits += to_bits_f32(<float>low) - <uint32_t>low - ((149U << 23) + root_half)
    cdef Split32 split
    split.exponent = <float>(<int32_t>bits >> 23)
    split.fraction = from_bits_f32((bits & 0x007FFFFFU) + root_half) - <float>1
    return split


cdef inline Split64 split_f64(double x) noexcept nogil:
    cdef uint64_t root_half = 0x3FE6A09E667F3BCDULL
    cdef double two_52 = 4503599627370496.0
    cdef double boost = two_52 + OPAQUE_ZERO if x < 2.2250738585072014e-308 else 1.0 + OPAQUE_ZERO
    # The exponent is biased by 2048 here: vectors have neither a signed shift of 64 bits nor a
    # conversion, so it is read as the mantissa of 2**52.
    cdef uint64_t bits = to_bits_f64(x * boost) - to_bits_f64(boost) + ((3071ULL << 52) - root_half)
    cdef Split64 split
    split.exponent = from_bits_f64(bits >> 52 | to_bits_f64(two_52)) - (two_52 + 2048)
    split.fraction = from_bits_f64((bits & 0x000FFFFFFFFFFFFFULL) + root_half) - 1
    return split


# `value` if x is positive and finite, else the logarithm of x. x less the largest number is below
# any logarithm, unless x is infinity or NaN.
cdef inline float or_special_f32(float value, float x) noexcept nogil:
    cdef float beyond = x - <float>3.4028234663852886e38
    cdef float special = from_bits_f32(to_bits_f32(-INFINITY) | -<uint32_t>(x < <float>0))
    value = value if beyond < value else beyond
    return special if x <= <float>0 else value


cdef inline double or_special_f64(double value, double x) noexcept nogil:
    cdef double beyond = x - 1.7976931348623157e308
    value = value if beyond < value else beyond
    value = -INFINITY if x == 0 else value
    return NAN if x < 0 else value
