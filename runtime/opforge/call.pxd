# The state of one call on the fast path. It lives on the stack.

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t

from .abi cimport MAX_DETAILS, MAX_OPERANDS, MAX_SLOTS, Value
from .executor cimport Operand
from .layout cimport Axes, Batch, View, split
from .route cimport MAX_VALUES, Port


cdef struct Call:
    PyObject** arguments
    int view_count
    Batch batch
    Axes axes
    Value details[MAX_DETAILS]
    int64_t dynamic[MAX_SLOTS]
    Value values[MAX_VALUES]
    Operand operands[MAX_OPERANDS]
    View views[MAX_OPERANDS]


cdef inline int attach(Call* call, int index, cnp.ndarray array) except -1:
    """Makes the array, which has the view's `core_mask`, the memory of an operand."""
    cdef View* view = &call.views[index]
    cdef Operand* operand = &call.operands[index]
    if not split(view, array, operand.core_ndim, operand.itemsize):
        from .arrays import with_axes_adjacent
        array = with_axes_adjacent(array, view.core_mask)
        split(view, array, operand.core_ndim, operand.itemsize)
    Py_INCREF(array)
    Py_XDECREF(view.array)
    view.array, operand.data = <PyObject*>array, array.data
    return 1


cdef inline bint has_dtype(cnp.ndarray array, const Port* port) noexcept:
    cdef int found = cnp.PyArray_TYPE(array), wanted = port.operand.type_number
    return found == wanted or cnp.PyArray_EquivTypenums(found, wanted)
