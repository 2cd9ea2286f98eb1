# The types that kernels compute in.

from libc.stdint cimport int64_t, uint64_t


ctypedef fused integer:
    int64_t
    uint64_t


ctypedef fused number:
    int64_t
    uint64_t
    float
    double
