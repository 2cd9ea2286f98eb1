# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Spares calls that have no route the work of resolving them again."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, INT64_MIN

from .contents cimport offsets_are_sound, rows_are_sound

import numpy as np

from .containers import LoDTensor, SelectedRows

cnp.import_array()

cdef enum:
    MAX_NESTING = 64  # NumPy's limit on dimensions

cdef object as_ndarray = np.array
cdef object UNKNOWN = object()


@cython.final
cdef class Shortcuts:
    cdef tuple names
    cdef frozenset decisive, opaque
    cdef dict list_dtypes

    def __cinit__(self, traits):
        self.names, self.list_dtypes = traits.names, traits.list_dtypes
        self.decisive, self.opaque = traits.decisive, traits.opaque

    cdef object name_at(self, Py_ssize_t index, tuple given, tuple keywords):
        cdef Py_ssize_t positional = len(given) - len(keywords)
        if index >= positional:
            return keywords[index - positional]
        return self.names[index] if index < len(self.names) else None

    def handler(self, tuple given, tuple keywords):
        """The first argument, or item of one, that takes calls over; None if there is none."""
        cdef Py_ssize_t index
        for index in range(len(given)):
            value = given[index]
            if type(value) is list or type(value) is tuple:
                value = find_handler(value)
            elif not is_handler(value):
                continue
            if value is not None and self.name_at(index, given, keywords) not in self.opaque:
                return value
        return None

    def with_arrays(self, tuple given, tuple keywords):
        """The arguments with arrays for their plain lists of numbers; None if there are none."""
        cdef list values = None
        cdef Py_ssize_t index
        for index in range(len(given)):
            value = given[index]
            if type(value) is not list and type(value) is not tuple:
                continue
            dtypes = self.list_dtypes.get(self.name_at(index, given, keywords))
            if dtypes and (array := to_array(value, dtypes)) is not None:
                values = values or list(given)
                values[index] = array
        return values and tuple(values)

    def fingerprint(self, tuple given, tuple keywords):
        """Equal for calls that resolve and validate alike, memory apart; None if unsure."""
        cdef list parts = [keywords]
        cdef Py_ssize_t index
        for index in range(len(given)):
            value, name = given[index], self.name_at(index, given, keywords)
            if name in self.opaque:
                part = value is None
            elif type(value) is list or type(value) is tuple:
                items = [describe(item, name in self.decisive) for item in value]
                is_known = all([item is not UNKNOWN for item in items])
                part = (type(value), *items) if is_known else UNKNOWN
            else:
                part = describe(value, name in self.decisive)
            if part is UNKNOWN:
                return None
            parts.append(part)
        return tuple(parts)


cdef inline bint is_handler(value) except -1:
    if cnp.PyArray_CheckExact(value) or type(value) is float or type(value) is int:
        return False
    return hasattr(value, "__opforge_call__")


cdef object find_handler(items):
    for item in items:
        if is_handler(item):
            return item
    return None


cdef object describe(value, bint decisive):
    if cnp.PyArray_CheckExact(value):
        if decisive and cnp.PyArray_NDIM(<cnp.ndarray>value) == 0:
            return UNKNOWN
        return (<cnp.ndarray>value).descr, (<object>value).shape
    if type(value) is int:
        if not INT64_MIN <= value <= INT64_MAX:
            return UNKNOWN
    elif type(value) is float or type(value) is str or type(value) is bool or value is None:
        pass
    elif isinstance(value, cnp.generic):
        if isinstance(value, cnp.unsignedinteger) and value > INT64_MAX:
            return UNKNOWN
        if isinstance(value, cnp.flexible):
            return UNKNOWN
    elif isinstance(value, SelectedRows):
        if not rows_are_sound(value.rows, value.value, value.height):
            return UNKNOWN
        return SelectedRows, len(value.rows), describe(value.value, False), value.height
    elif isinstance(value, LoDTensor):
        if not offsets_are_sound(value.lod, value.values):
            return UNKNOWN
        return LoDTensor, len(value.offsets), describe(value.values, False)
    elif isinstance(value, (list, tuple)):
        return UNKNOWN
    else:
        return (type(value),)
    return type(value), value if decisive else None


cdef object to_array(value, dict dtypes):
    """None for a list that needs a closer look, or a well-worded error."""
    if not is_plain(value, 0):
        return None
    try:
        array = as_ndarray(value)
        dtype = dtypes.get((<cnp.ndarray>array).descr)
        if dtype is None or cnp.PyArray_SIZE(<cnp.ndarray>array) == 0:
            return None
        return array if dtype is (<cnp.ndarray>array).descr else as_ndarray(array.tolist(), dtype)
    except (ValueError, OverflowError):
        return None


cdef bint is_plain(value, int depth) except -1:
    """Whether there is nothing in it, such as a mask, that NumPy would quietly drop."""
    if type(value) is float or type(value) is int or type(value) is bool or type(value) is complex:
        return True
    if type(value) is not list and type(value) is not tuple:
        return cnp.PyArray_CheckExact(value) or isinstance(value, cnp.number)
    if depth == MAX_NESTING:
        return False
    for item in value:
        if not is_plain(item, depth + 1):
            return False
    return True
