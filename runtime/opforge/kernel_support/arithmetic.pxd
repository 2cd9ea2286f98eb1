# Small operations without branches, so that loops over them vectorise.

from libc.stdint cimport int64_t, uint64_t

from .numbers cimport number


# Both give NaN if either operand is NaN, and `a` on a tie.
cdef inline number minimum(number a, number b) noexcept nogil:
    cdef number least = b if b < a else a
    return b if b != b else least


cdef inline number maximum(number a, number b) noexcept nogil:
    cdef number greatest = b if b > a else a
    return b if b != b else greatest


cdef inline number square(number x) noexcept nogil:
    return x * x


cdef inline number cube(number x) noexcept nogil:
    return x * x * x


# Exactly what rounding `a + b` loses.
cdef inline double rounding_error(double a, double b) noexcept nogil:
    cdef double total = a + b
    cdef double from_b = total - a
    return (a - (total - from_b)) + (b - from_b)


# The error of a sum that is no longer finite is NaN, and means nothing.
cdef inline double corrected(double total, double error) noexcept nogil:
    return total + error if error == error else total


cdef union DoubleBits:
    double real
    uint64_t bits


# Each half is placed in the mantissa of a power of two, which is then subtracted.
cdef inline double int_to_double(int64_t value) noexcept nogil:
    cdef DoubleBits high, low
    high.bits = (<uint64_t>value >> 32) ^ 0x4530000080000000ULL  # 2**84, and the sign as a bias
    low.bits = (<uint64_t>value & 0xFFFFFFFFULL) | 0x4330000000000000ULL  # 2**52
    return (high.real - (2.0**84 + 2.0**63 + 2.0**52)) + low.real
