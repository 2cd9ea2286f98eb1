# cython: boundscheck=False, wraparound=False
"""The commonest call: elementwise, on scalars and on contiguous arrays of one shape and order.

Such arrays are vectors as far as a kernel is concerned, so there is no layout to work out.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from .abi cimport MAX_DETAILS, MAX_OPERANDS, Value
from .executor cimport execute
from .job cimport MAX_BATCH_DIMS, Job, Operand
from .layout cimport Array, has_shape, is_native_order, within_limit
from .memory cimport new_array
from .outputs cimport failure
from .route cimport ARRAY, MAX_VALUES, SCALAR, Port, Route
from .scalars cimport load_defaults, read_scalar, read_settings

cnp.import_array()


cdef object run_flat(Route route, PyObject** arguments):
    cdef Operand operands[MAX_OPERANDS]
    cdef double scalars[MAX_OPERANDS][2]
    cdef Value values[MAX_VALUES]
    cdef Value details[MAX_DETAILS]
    cdef cnp.npy_intp strides[MAX_BATCH_DIMS]
    cdef const Array* first = NULL
    cdef const Array* array
    cdef Port* port = route.ports
    cdef int index, status, flags = ~0, count = route.input_count
    cdef int64_t size = 1

    for index in range(count):
        operands[index] = port.operand
        if port.source == ARRAY:
            array = <Array*>arguments[port.position]
            if first == NULL:
                first = array
            elif not has_shape(array, first.ndim, <int64_t*>first.shape):
                return NotImplemented
            flags &= array.flags if is_native_order(array.descr.byteorder) else 0
            operands[index].data = array.data
        elif port.source == SCALAR:
            if not read_scalar(port, <object>arguments[port.position], scalars[index]):
                return NotImplemented
            operands[index].data = <char*>scalars[index]
        port += 1
    if not (
        flags & cnp.NPY_ARRAY_ALIGNED
        and flags & (cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_F_CONTIGUOUS)
        and within_limit(first.ndim, <int64_t*>first.shape)
    ):
        return NotImplemented
    load_defaults(route, values)
    if not read_settings(route, arguments, values):
        return NotImplemented

    for index in range(first.ndim):
        strides[index] = size * port.operand.itemsize  # Fortran's order
        size *= first.shape[index]
    result = new_array(
        first.ndim,
        first.shape,
        NULL if flags & cnp.NPY_ARRAY_C_CONTIGUOUS else strides,
        <cnp.dtype>port.dtype,
    )
    if size == 0:
        return result
    operands[count] = port.operand
    operands[count].data = (<Array*><PyObject*>result).data

    cdef Job job = route.job
    job.operands, job.values, job.details = operands, values, details
    job.batch_ndim, job.batch_shape = 1, &size
    status = execute(&job)
    if status:
        raise failure(route, status, details)
    return result
