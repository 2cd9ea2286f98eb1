"""A half-precision sum over the batch is taken in float32, and rounded once."""

from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t
from numpy cimport (
    NPY_ARRAY_WRITEABLE, NPY_FLOAT32, PyArray_BYTES, PyArray_DescrFromType, PyArray_EMPTY,
    PyArray_STRIDES, dtype, import_array, ndarray, npy_intp,
)


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(  # steals `descr`
        PyTypeObject* subtype, dtype descr, int ndim, const npy_intp* shape,
        const npy_intp* strides, void* data, int flags, PyObject* parent,
    )


import_array()


cdef list widen_totals(const Job* job, Operand* operands):
    """Copies the job's operands with those sums replaced. Returns each sum and its stand-in."""
    cdef Operand* operand
    cdef ndarray wide
    cdef int index
    pairs = []
    for index in range(job.operand_count):
        operands[index] = job.operands[index]
        operand = &operands[index]
        if not is_half_total(job, operand):
            continue
        descr = PyArray_DescrFromType(operand.type_number)
        Py_INCREF(descr)
        narrow = PyArray_NewFromDescr(
            &PyArray_Type, descr, operand.core_ndim, <const npy_intp*>operand.core_shape,
            <const npy_intp*>operand.core_strides, operand.data, NPY_ARRAY_WRITEABLE, NULL,
        )
        wide = PyArray_EMPTY(operand.core_ndim, <npy_intp*>operand.core_shape, NPY_FLOAT32, False)
        operand.data = PyArray_BYTES(wide)
        operand.core_strides = <const int64_t*>PyArray_STRIDES(wide)
        operand.type_number = NPY_FLOAT32
        operand.itemsize = 4
        pairs.append((narrow, wide))
    return pairs
