# Pointers that are the only way to their memory, which Cython has no word for.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from *:
    ctypedef float* only_float "float* __restrict__"
    ctypedef double* only_double "double* __restrict__"
    ctypedef int8_t* only_int8_t "int8_t* __restrict__"
    ctypedef int16_t* only_int16_t "int16_t* __restrict__"
    ctypedef int32_t* only_int32_t "int32_t* __restrict__"
    ctypedef int64_t* only_int64_t "int64_t* __restrict__"
    ctypedef uint8_t* only_uint8_t "uint8_t* __restrict__"
    ctypedef uint16_t* only_uint16_t "uint16_t* __restrict__"
    ctypedef uint32_t* only_uint32_t "uint32_t* __restrict__"
    ctypedef uint64_t* only_uint64_t "uint64_t* __restrict__"
