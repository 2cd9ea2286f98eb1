# What `cython` bodies and the runtime agree on. In an op's table, such a body is a `Kernel` whose
# `cost` is NULL and whose `run` is really a `Body`.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from .abi cimport MAX_OPERANDS, Frame, Value


# A batch, as runs of evenly spaced elements. Half types arrive as float32, and bools as bytes.
cdef struct Walk:
    # Moves `data` to the next run and returns its length, or 0 after the last.
    int64_t (*next_run)(Walk* walk) except -1
    char* data[MAX_OPERANDS]  # NULL only for None
    int64_t steps[MAX_OPERANDS]  # in bytes
    # For an operand with core dimensions: None, or a C-contiguous array in the shape of one
    # element, which keeps the memory of every element alive.
    PyObject** elements
    const Value* values  # these three are as in a `Frame`
    uint64_t absent
    int64_t* dynamic


ctypedef int (*Body)(Walk* walk) except -1
ctypedef int (*KernelRun)(Frame* frame, int64_t count) noexcept nogil
