# What the call path asks of the executor.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from .abi cimport Kernel, Value


cdef enum:
    MAX_BATCH_DIMS = 64


cdef struct Operand:
    char* data  # aligned and in native byte order; NULL for None
    PyObject* owner  # the array that holds `data`, at least if there are core dimensions
    int type_number  # NumPy's
    int itemsize
    int core_ndim
    const int64_t* core_shape
    const int64_t* core_strides  # in bytes, as `batch_strides`; multiples of `itemsize`
    const int64_t* batch_strides  # 0 where broadcast; NULL for an operand without a batch
    bint reads  # an input or an `inout`
    bint writes  # an output or an `inout`; without a batch in a batched op, it accumulates
    bint zeroed  # the executor fills it with zeros first
    bint any_stride


cdef struct Job:
    const Kernel* kernel
    const Operand* operands
    int operand_count
    bint batched  # the op has a batch, even if this call's has no dimensions
    int batch_ndim
    const int64_t* batch_shape
    const Value* values
    uint64_t absent
    int64_t* dynamic
    Value* details  # filled when the status is a failure
    bint elementwise
    bint splits_loops
    bint bounded
    bint infallible  # the kernel has no failures, so the order of its elements cannot be seen
