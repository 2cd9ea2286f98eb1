# The state of one call on the fast path. It lives on the stack.

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t

from .abi cimport MAX_DETAILS, MAX_OPERANDS, MAX_SLOTS, Value
from .job cimport Operand
from .layout cimport Array, Axes, Batch, View, split
from .route cimport MAX_VALUES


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


cdef inline void adopt(View* view, array) noexcept:
    """Makes the view look at an array that the caller does not hold."""
    Py_INCREF(array)
    Py_XDECREF(view.owned)
    view.owned = <PyObject*>array
    view.array = <Array*>view.owned


cdef inline int attach(View* view, Operand* operand) except -1:
    """Makes the view's array the memory of an operand."""
    while not split(view, operand.core_ndim, operand.itemsize):
        bring_axes_together(view)
    operand.data = view.array.data
    operand.owner = <PyObject*>view.array
    return 0


cdef inline int bring_axes_together(View* view) except -1:
    from .arrays import with_axes_adjacent
    adopt(view, with_axes_adjacent(<object>view.array, view.core_mask))
    return 0


cdef inline bint has_dtype(const Array* array, const Operand* operand) noexcept:
    cdef int found = array.descr.type_num
    return found == operand.type_number or cnp.PyArray_EquivTypenums(found, operand.type_number)
