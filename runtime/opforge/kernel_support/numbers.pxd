# The types that kernels compute in.

from libc.stdint cimport int32_t, int64_t, uint64_t


ctypedef fused integer:
    int64_t
    uint64_t


ctypedef fused number:
    int32_t
    int64_t
    uint64_t
    float
    double
