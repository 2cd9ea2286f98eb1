# Integer operations that wrap, and are defined for every operand.

from libc.stdint cimport int64_t, uint64_t

from .numbers cimport integer


cdef inline integer shift_left(integer value, int64_t count) noexcept nogil:
    return <integer>(<uint64_t>value << count) if <uint64_t>count < 64 else 0


cdef inline integer shift_right(integer value, int64_t count) noexcept nogil:
    return value >> count if <uint64_t>count < 64 else (value >> 63) >> 1


cdef inline integer integer_abs(integer value) noexcept nogil:
    return value if value > 0 else -value


cdef inline integer integer_pow(integer base, integer exponent) noexcept nogil:
    cdef integer power = 1
    while exponent > 0:
        if exponent & 1:
            power *= base
        base *= base
        exponent >>= 1
    return power
