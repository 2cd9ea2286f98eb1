# cython: boundscheck=False, wraparound=False
"""Turns what a kernel wrote into the outcome of a call."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM

from .abi cimport MAX_DETAILS, Value
from .call cimport Call
from .contents cimport offsets_are_sound, rows_are_sound
from .layout cimport View
from .route cimport Port, Route

from . import arrays, results
from .containers import LoDTensor, SelectedRows

cnp.import_array()

cdef extern from "Python.h":
    object PyType_GenericAlloc(type, Py_ssize_t)


cdef object gather(Route route, Call* call):
    cdef int index, first = route.input_count, count = route.port_count - first
    cdef View* view
    for index in range(route.port_count):
        view = &call.views[index]
        if view.original:
            cnp.PyArray_CopyInto(<cnp.ndarray>view.original, <cnp.ndarray>view.array)
            view.array = view.original
    if route.dynamic_slots or route.containers:
        return assemble(route, call)
    if count < 2:
        return <object>call.views[first].array if count else None
    result = PyType_GenericAlloc(<type>route.result_type, count)
    for index in range(count):
        Py_INCREF(<object>call.views[first + index].array)
        PyTuple_SET_ITEM(result, index, <object>call.views[first + index].array)
    return result


cdef object failure(Route route, int status, const Value* details):
    packed = (<const char*>details)[: MAX_DETAILS * sizeof(Value)]
    return results.failure_error(route.name, route.failures[status - 1], packed)


cdef object assemble(Route route, const Call* call):
    cdef int index
    made = [
        trim(route, call, &route.ports[index], <object>call.views[index].array)
        for index in range(route.input_count, route.port_count)
    ]
    if route.containers:
        made = wrap(route, call, iter(made))
    return made[0] if route.result_type is None else route.result_type._make(made)


cdef object trim(Route route, const Call* call, const Port* port, array):
    cdef int axis
    if not route.dynamic_slots:
        return array
    shape = list(array.shape)
    for axis in range(port.operand.core_ndim):
        if port.dims[axis].slot in route.dynamic_slots:
            shape[axis] = call.dynamic[<int>route.dynamic_slots.index(port.dims[axis].slot)]
    return arrays.trimmed(array, tuple(shape))


cdef list wrap(Route route, const Call* call, made):
    outputs = []
    for kind, label, source in route.containers:
        if kind is None:
            outputs.append(next(made))
        elif kind == "SelectedRows":
            height = call.values[<int>source].integer
            outputs.append(selected_rows(label, next(made), next(made), height))
        else:
            lod = [] if source is None else (<object>call.arguments[<int>source]).lod
            outputs.append(lod_tensor(label, next(made), next(made), lod))
    return outputs


# The constructors' own checks take microseconds, so they are left to word what is wrong.
cdef object selected_rows(label, rows, value, height):
    if not rows_are_sound(rows, value, height):
        return results.selected_rows(label, rows, value, height)
    record = SelectedRows.__new__(SelectedRows)
    record.rows, record.value, record.height = rows, value, height
    return record


cdef object lod_tensor(label, values, offsets, lod):
    if len(lod) > 1 or not offsets_are_sound([offsets], values):
        return results.lod_tensor(label, values, offsets, lod)
    record = LoDTensor.__new__(LoDTensor)
    record.values, record.lod = values, [offsets]
    return record
