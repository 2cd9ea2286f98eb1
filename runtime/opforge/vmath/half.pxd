# The 16-bit float types, to and from float32. Narrowing rounds to nearest, ties to even.

from libc.stdint cimport uint16_t, uint32_t

from opforge.vmath.basic cimport abs_f32
from opforge.vmath.bits cimport at_least_f32, at_most_f32, fma_f32, from_bits_f32, to_bits_f32


cdef inline float float16_to_f32(uint16_t half) noexcept nogil:
    cdef uint32_t wide = half
    # Rebiased in two steps, by 224 and then -112, so that the top exponent stays the top one.
    cdef float normal = from_bits_f32(wide << 13 & 0x0FFFE000U | 224U << 23)
    normal *= from_bits_f32((127U - 112U) << 23)
    # The subnormal reading is the smaller one exactly when the exponent is zero.
    cdef float subnormal = fma_f32(normal, 2, -6.103515625e-05)
    cdef float size = subnormal if subnormal < normal else normal
    return from_bits_f32(to_bits_f32(size) | wide >> 15 << 31)


cdef inline uint16_t f32_to_float16(float x) noexcept nogil:
    cdef float size = at_most_f32(abs_f32(x), 65536)  # which becomes infinity
    cdef uint32_t exponent = to_bits_f32(at_least_f32(size, 6.103515625e-05)) & 0x7F800000U
    # Adding 2**13 times that power rounds to float16's spacing, and leaves the mantissa lowest.
    cdef uint32_t mantissa = to_bits_f32(size + from_bits_f32(exponent + (13U << 23)))
    # Assembled in the top 16 bits, so that vector code narrows once.
    cdef uint32_t top = (mantissa << 16) + ((exponent - (113U << 23)) << 3)
    return <uint16_t>((top | to_bits_f32(x) & 0x80000000U | -<uint32_t>(x != x)) >> 16)


cdef inline float bfloat16_to_f32(uint16_t half) noexcept nogil:
    return from_bits_f32(<uint32_t>half << 16)


cdef inline uint16_t f32_to_bfloat16(float x) noexcept nogil:
    cdef uint32_t bits = to_bits_f32(x)
    cdef uint32_t rounded = bits + 0x7FFFU + (bits >> 16 & 1U) | -<uint32_t>(x != x)
    return <uint16_t>(rounded >> 16)
