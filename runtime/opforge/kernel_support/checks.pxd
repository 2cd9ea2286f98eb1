# cython: cdivision=True
# Tests of indices and sizes, none of which can be fooled by overflow.

from libc.stdint cimport INT64_MAX, int64_t, uint64_t


cdef extern from * nogil:
    long expect "__builtin_expect"(long value, long expected)
    bint product_overflows "__builtin_mul_overflow"(int64_t a, int64_t b, int64_t* product)


cdef inline bint rarely(bint condition) noexcept nogil:
    return expect(condition, 0)


cdef inline bint outside(int64_t index, int64_t size) noexcept nogil:
    return <uint64_t>index >= <uint64_t>size


# Whether `first + k * stride` is an index for every `0 <= k < count`.
cdef inline bint all_inside(int64_t first, int64_t stride, int64_t count, int64_t size) noexcept nogil:
    cdef int64_t reach
    cdef bint too_far = product_overflows(count - 1, stride, &reach)
    return not (too_far | outside(first, size) | outside(first + reach, size))


# -1 if the product overflows, or if `a` is the -1 of an earlier product.
cdef inline int64_t checked_product(int64_t a, int64_t b) noexcept nogil:
    cdef int64_t product
    return -1 if product_overflows(a, b, &product) or a < 0 else product


cdef inline int64_t range_length(int64_t start, int64_t stop, int64_t step) noexcept nogil:
    if step == 0 or (start >= stop if step > 0 else start <= stop):
        return 0
    cdef uint64_t span = stop - start if step > 0 else start - stop
    cdef uint64_t length = (span - 1) // <uint64_t>(step if step > 0 else -step) + 1
    return INT64_MAX if length > <uint64_t>INT64_MAX else <int64_t>length
