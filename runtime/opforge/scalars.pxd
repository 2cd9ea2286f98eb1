# Reads the Python numbers of a call. Functions that return an int return 0 to decline the call.

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyObject
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from .abi cimport Value
from .layout cimport within_limit
from .route cimport BOOL, ENUM, FLOAT, HEIGHT, Dim, Port, Route, Setting

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype dtype, void* item, object value) except -1


cdef inline int read_integer(value, int64_t* target) except -1:
    cdef int overflow
    target[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow


cdef inline bint bind(Value* values, Dim dim, int64_t size) noexcept:
    if dim.binds:
        values[dim.slot].integer = size
    return values[dim.slot].integer == size


cdef inline int read_scalar(const Port* port, value, void* item) except -1:
    cdef int wanted = port.operand.type_number
    cdef int64_t integer
    cdef double real
    if PyFloat_CheckExact(value):
        real = PyFloat_AS_DOUBLE(value)
    elif PyLong_CheckExact(value) and read_integer(value, &integer):
        if wanted == cnp.NPY_INT64:
            (<int64_t*>item)[0] = integer
            return 1
        if wanted == cnp.NPY_INT32 and integer == <int32_t>integer:
            (<int32_t*>item)[0] = <int32_t>integer
            return 1
        real = integer
    else:
        return pack_scalar(port, value, item)
    if wanted == cnp.NPY_FLOAT64:
        (<double*>item)[0] = real
    elif wanted == cnp.NPY_FLOAT32 and fabs(real) <= FLT_MAX:
        (<float*>item)[0] = <float>real
    else:
        return pack_scalar(port, value, item)
    return 1


cdef inline int pack_scalar(const Port* port, value, void* item) except -1:
    cdef int wanted = port.operand.type_number
    try:
        if cnp.PyTypeNum_ISINTEGER(wanted):
            value = int(value)  # NumPy checks the range of Python's integers only
        elif cnp.PyTypeNum_ISUSERDEF(wanted):
            value = float(value)
        PyArray_Pack(<cnp.dtype>port.dtype, item, value)
    except OverflowError:
        return 0
    return 1


cdef inline void load_defaults(Route route, Value* values) noexcept:
    cdef int slot
    for slot in range(route.value_count):
        values[slot] = route.defaults[slot]


cdef inline int read_settings(Route route, PyObject** arguments, Value* values) except -1:
    """Reads attributes and heights, then works out the sizes that follow."""
    cdef Setting* setting
    cdef Value* target
    cdef int64_t height
    cdef int index
    for index in range(route.setting_count):
        setting = &route.settings[index]
        target = &values[setting.target.slot]
        value = <object>arguments[setting.position]
        if setting.kind == FLOAT:
            if PyFloat_CheckExact(value):
                target.real = PyFloat_AS_DOUBLE(value)
            elif not read_real(value, &target.real):
                return 0
        elif setting.kind == BOOL:
            target.integer = <bint>value
        elif setting.kind == ENUM:
            value = (<dict>setting.choices).get(value)
            if value is None:
                return 0
            target.integer = value
        elif setting.kind == HEIGHT:
            value = value.height
            if not (PyLong_CheckExact(value) and read_integer(value, &height) and height >= 0):
                return 0
            if not (within_limit(1, &height) and bind(values, setting.target, height)):
                return 0
        elif not read_integer(value, &target.integer):
            return 0
    return route.program is None or route.program.run(values)


cdef inline int read_real(value, double* target) except -1:
    try:
        target[0] = value
    except OverflowError:
        return 0
    return 1
