# The steps that exponentials share: x = k log(2) + r, and then a product with 2**k.
#
# k is "held" in a float as k + HOLD. The spacing of floats there is 1, so the sum rounds k to an
# integer, and its low bits are k plus twice the exponent bias.

from libc.stdint cimport uint32_t, uint64_t

from opforge.vmath.bits cimport (
    fma_f32, fma_f64, from_bits_f32, from_bits_f64, to_bits_f32, to_bits_f64,
)


cdef extern from *:
    const float HOLD_F32 "(0x1.8p23f + 254)"
    const double HOLD_F64 "(0x1.8p52 + 2046)"
    const double LOG2_E "1.4426950408889634"


# r for a held k. The leading part of log(2) is short, so that its product with k is exact.
cdef inline float reduce_f32(float x, float held) noexcept nogil:
    cdef float k = held - HOLD_F32
    return fma_f32(k, -1.428606765330187e-06, fma_f32(k, -0.693145751953125, x))


cdef inline double reduce_f64(double x, double held) noexcept nogil:
    cdef double k = held - HOLD_F64
    return fma_f64(k, 1.7239444525614835e-13, fma_f64(k, -0.6931471805601177, x))


# p 2**k, in two factors, which reach subnormals and infinity. At the lowest k, -254 or -2046,
# both are zero, so that a very negative x gives 0 with no slow underflow.
cdef inline float scale_f32(float p, float held) noexcept nogil:
    cdef uint32_t bits = to_bits_f32(held), half = bits >> 1 << 23
    return p * from_bits_f32(half) * from_bits_f32((bits << 23) - half)


cdef inline double scale_f64(double p, double held) noexcept nogil:
    cdef uint64_t bits = to_bits_f64(held), half = bits >> 1 << 52
    return p * from_bits_f64(half) * from_bits_f64((bits << 52) - half)


# 2**-k, for a k whose power is a normal number.
cdef inline float inverse_power_f32(float held) noexcept nogil:
    return from_bits_f32((254U + 127U - to_bits_f32(held)) << 23)


cdef inline double inverse_power_f64(double held) noexcept nogil:
    return from_bits_f64((2046U + 1023U - to_bits_f64(held)) << 52)
