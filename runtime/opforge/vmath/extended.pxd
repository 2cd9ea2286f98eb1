# What float64 arithmetic rounds away, for the functions that need more than 53 bits.

from opforge.vmath.bits cimport HAS_FMA, fma_f64, from_bits_f64, to_bits_f64


cdef inline double leading_half(double x) noexcept nogil:
    return from_bits_f64(to_bits_f64(x) & 0xFFFFFFFFF8000000ULL)


# a b - product, where `product` is a b to within rounding.
cdef inline double product_error(double a, double b, double product) noexcept nogil:
    if HAS_FMA:
        return fma_f64(a, b, -product)
    cdef double a_high = leading_half(a), b_high = leading_half(b), b_low = b - b_high
    return ((a_high * b_high - product) + a_high * b_low) + (a - a_high) * b


# a + b - total, where `total` is the rounded sum, and a is zero or has the larger exponent.
cdef inline double sum_error(double a, double b, double total) noexcept nogil:
    return (a - total) + b
