# cython: cdivision=True
"""`Host.sort` and `Host.rank`, on NumPy's vectorised sort."""

from libc.stdint cimport UINT32_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset
from numpy cimport (
    NPY_FLOAT32, NPY_FLOAT64, NPY_INT32, NPY_INT64, NPY_QUICKSORT, NPY_UINT64,
    PyArray_DescrFromType, dtype, import_array, npy_intp,
)

from .abi cimport SORT_FLOAT32, SORT_FLOAT64, SORT_INT32, SORT_INT64, SORT_UINT64


ctypedef int (*Sorter)(void* values, npy_intp count, void* unused) noexcept nogil


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyArray_ArrFuncs:
        Sorter sort[3]

    PyArray_ArrFuncs* PyDataType_GetArrFuncs(dtype descr)


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(unsigned long long value)


cdef enum:
    FEW = 12  # as many as insertion sorts quickest
    MANY = 256
    MAX_DIGITS = 3
    MAX_DIGIT_BITS = 11


import_array()

cdef Sorter sorters[5]
for kind, number in (
    (SORT_FLOAT32, NPY_FLOAT32),
    (SORT_FLOAT64, NPY_FLOAT64),
    (SORT_INT32, NPY_INT32),
    (SORT_INT64, NPY_INT64),
    (SORT_UINT64, NPY_UINT64),
):
    sorters[kind] = PyDataType_GetArrFuncs(PyArray_DescrFromType(number)).sort[<int>NPY_QUICKSORT]


cdef void sort(void* values, int64_t count, Sortable kind) noexcept nogil:
    if count > 1:
        sorters[<int>kind](values, count, NULL)


cdef void rank(int64_t* order, const uint64_t* keys, int64_t count) noexcept nogil:
    cdef int64_t i
    cdef bint falls = False
    for i in range(count):
        order[i] = i
        falls |= keys[i] < keys[i - (i > 0)]
    if falls:
        arrange(<uint64_t*>order, keys, count, 64 - leading_zeros(count - 1))


cdef void insertion_sort(uint64_t* order, const uint64_t* keys, int64_t count) noexcept nogil:
    cdef int64_t i, at
    cdef uint64_t index
    for i in range(1, count):
        index, at = order[i], i
        while at and keys[order[at - 1]] > keys[index]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = index


cdef bint radix_sort(
    uint64_t* order, const uint64_t* keys, int64_t count, uint64_t low, uint64_t span
) noexcept nogil:
    """Declines if the keys, such as row numbers, do not fit a few digits, or memory is short."""
    cdef uint32_t starts[MAX_DIGITS][1 << MAX_DIGIT_BITS]
    cdef int bits = 64 - leading_zeros(span), digit, digit_bits = min(MAX_DIGIT_BITS, 63 - leading_zeros(count))
    cdef int digits = (bits + digit_bits - 1) // digit_bits
    if digits > MAX_DIGITS or bits > 32:
        return False
    digit_bits = (bits + digits - 1) // digits
    cdef uint64_t* spare = <uint64_t*>malloc(count * sizeof(uint64_t))
    if spare == NULL:
        return False
    cdef uint64_t mask = (1 << digit_bits) - 1, word
    cdef uint64_t* source = order
    cdef uint64_t* target = spare
    cdef uint32_t total
    cdef int64_t i
    for digit in range(digits):
        memset(starts[digit], 0, (mask + 1) * sizeof(uint32_t))
    for i in range(count):
        word = keys[order[i]] - low
        order[i] |= word << 32
        for digit in range(digits):
            starts[digit][word >> (digit * digit_bits) & mask] += 1
    for digit in range(digits):
        total = 0
        for i in range(<int64_t>mask + 1):
            starts[digit][i], total = total, total + starts[digit][i]
        for i in range(count):
            word = source[i] >> (32 + digit * digit_bits) & mask
            target[starts[digit][word]] = source[i]
            starts[digit][word] += 1
        source, target = target, source
    for i in range(count):
        order[i] = source[i] & UINT32_MAX
    free(spare)
    return True


cdef void arrange(uint64_t* order, const uint64_t* keys, int64_t count, int index_bits) noexcept nogil:
    """Sorts ascending indices by their keys.

    A key's leading bits go above its index in one word, which makes any sort of the words stable.
    Indices whose leading bits tie are then arranged by the rest.
    """
    cdef uint64_t low = UINT64_MAX, high = 0, leading
    cdef int64_t i, first = 0
    if count <= FEW:
        insertion_sort(order, keys, count)
        return
    for i in range(count):
        low, high = min(low, keys[order[i]]), max(high, keys[order[i]])
    if low == high:
        return
    cdef int dropped = max(index_bits - leading_zeros(high - low), 0)
    if index_bits < 32 and count >= MANY and radix_sort(order, keys, count, low, high - low):
        return
    for i in range(count):
        order[i] |= (keys[order[i]] - low) >> dropped << index_bits
    sort(order, count, SORT_UINT64)
    for i in range(count):
        leading = order[i] >> index_bits
        order[i] -= leading << index_bits
        if dropped and (i + 1 == count or order[i + 1] >> index_bits != leading):
            arrange(order + first, keys, i + 1 - first, index_bits)
            first = i + 1
