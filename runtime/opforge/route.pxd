cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint32_t

from .abi cimport MAX_CORE_DIMS, MAX_OPERANDS, MAX_SLOTS, Kernel, Value
from .job cimport Job, Operand
from .program cimport Program


cdef enum:
    MAX_ARGUMENTS = MAX_OPERANDS + MAX_SLOTS + 3
    # A kernel's slots, the measurements beside them, and a height for each container.
    MAX_VALUES = 2 * MAX_SLOTS + 2 * MAX_OPERANDS


# Where an operand comes from.
cdef enum:
    ABSENT, ARRAY, SCALAR, FIELD, OUTPUT


# How an attribute is read.
cdef enum:
    INT, FLOAT, BOOL, ENUM, HEIGHT


# A size that an argument shows, or that an output takes.
cdef struct Dim:
    int slot
    bint binds  # nothing has shown it yet


cdef struct Port:
    int source
    int position  # among the call's arguments
    PyObject* field  # of a container
    PyObject* dtype
    bint batched
    int twin  # an earlier port that `axis` gives the same core dimension, or -1
    Dim dims[MAX_CORE_DIMS]
    Operand operand  # what is the same in every call; its batch is that of a flat one
    int64_t flat_stride


cdef struct Setting:
    int kind
    int position
    Dim target
    PyObject* choices  # an enum's, each with its position


@cython.final
cdef class Route:
    # What the calls that take this route have in common.
    cdef Py_ssize_t argument_count
    cdef uint32_t codes[MAX_ARGUMENTS]
    cdef tuple keywords

    cdef Port ports[MAX_OPERANDS]
    cdef int input_count, port_count  # outputs come last
    cdef Setting settings[MAX_ARGUMENTS]
    cdef int setting_count
    cdef Value defaults[MAX_VALUES]
    cdef int value_count
    cdef Program program  # None if it has no steps
    cdef int axis_position, keepdims_position, out_position  # -1 if not passed
    cdef bint reduces, in_place, has_inout, writes_to_arguments, may_be_flat, makes_one_array
    cdef bint runs_if_empty
    cdef Job job  # what is the same in every call

    cdef tuple dynamic_slots
    cdef tuple containers  # empty if every output is a plain array
    cdef object result_type, name, failures
    cdef list referents  # of the pointers above
