# cython: cdivision=True
# Python's `//` and `%`. Kernels test for an integer zero first; here it gives 0, and never traps.

from libc.math cimport copysign, floor, fmod
from libc.stdint cimport int64_t, uint64_t

from .numbers cimport number


cdef inline number modulo(number a, number b) noexcept nogil:
    cdef number rest
    if number is float or number is double:
        rest = fmod(a, b)
        if rest == 0:
            return copysign(0, b)
    else:
        if b == 0 or (number is int64_t and b == <number>-1):
            return 0
        rest = a % b
    return rest + b if (rest != 0) & ((rest < 0) != (b < 0)) else rest


cdef inline number floor_divide(number a, number b) noexcept nogil:
    cdef number rest, quotient
    if number is float or number is double:
        if b == 0:
            return a / b
        rest = fmod(a, b)
        quotient = (a - rest) / b - <number>((rest != 0) & ((rest < 0) != (b < 0)))
        if quotient == 0:
            return copysign(0, a / b)
        # The quotient is whole but for rounding.
        rest = floor(quotient)
        return rest + <number>(quotient - rest > 0.5)
    else:
        if b == 0 or (number is int64_t and b == <number>-1):
            return a * b
        rest = a % b
        return a // b - <number>((rest != 0) & ((rest < 0) != (b < 0)))
