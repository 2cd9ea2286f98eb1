# Unsigned integers in the order of the values that they stand for: NaN last, and -0 equal to 0.

from libc.stdint cimport UINT32_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t

from ..vmath.bits cimport to_bits_f32, to_bits_f64
from .numbers cimport number


cdef inline uint64_t sort_key(number value) noexcept nogil:
    cdef uint32_t narrow
    cdef uint64_t wide
    if number is float:
        narrow = to_bits_f32(value + <float>0)
        return UINT32_MAX if value != value else ~narrow if value < 0 else narrow | 0x80000000U
    elif number is double:
        wide = to_bits_f64(value + 0.0)
        return UINT64_MAX if value != value else ~wide if value < 0 else wide | (1ULL << 63)
    elif number is uint64_t:
        return value
    else:
        return <uint64_t><int64_t>value ^ (1ULL << 63)
