# The 16-bit float types, to and from float32. Narrowing rounds to nearest, ties to even.

from libc.stdint cimport int32_t, uint16_t, uint32_t

from opforge.vmath.bits cimport fma_f32, from_bits_f32, to_bits_f32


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
    cdef uint32_t bits = to_bits_f32(x)
    cdef int32_t size = min(<int32_t>(bits & 0x7FFFFFFFU), <int32_t>0x47800000)  # 2**16: infinity
    cdef uint32_t exponent = max(<int32_t>(size & 0x7F800000), <int32_t>0x38800000)  # 2**-14
    # Adding 2**13 times that power rounds to float16's spacing, and leaves the mantissa lowest.
    cdef float shifter = from_bits_f32(exponent + (13U << 23))
    cdef uint32_t mantissa = to_bits_f32(from_bits_f32(size) + shifter)
    cdef uint32_t half = mantissa + (exponent >> 13) - (113U << 10)
    return <uint16_t>(half | bits >> 16 & 0x8000U | -<uint32_t>(x != x) & 0x0200U)


cdef inline float bfloat16_to_f32(uint16_t half) noexcept nogil:
    return from_bits_f32(<uint32_t>half << 16)


cdef inline uint16_t f32_to_bfloat16(float x) noexcept nogil:
    cdef uint32_t bits = to_bits_f32(x)
    cdef uint32_t rounded = bits + 0x7FFFU + (bits >> 16 & 1U) | -<uint32_t>(x != x)
    return <uint16_t>(rounded >> 16)
