# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Takes a call along its route. Functions that return an int return 0 to decline the call."""

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memset

from .abi cimport MAX_OPERANDS, Value
from .aliasing cimport separate
from .call cimport Call, attach, has_dtype
from .executor cimport MAX_BATCH_DIMS, Job, Operand, execute
from .layout cimport (
    EVERY_AXIS, Axes, View, broadcast, find_axes, follow_order, is_empty, is_native, last_axes,
    same_core_axes, spans_batch, within_limit,
)
from .memory cimport new_array
from .route cimport ABSENT, BOOL, ENUM, FIELD, FLOAT, HEIGHT, SCALAR, Dim, Port, Route, Setting

from . import arrays, results

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype dtype, void* item, object value) except -1

cdef object new_tuple = tuple.__new__


cdef object run(Route route, PyObject** arguments):
    cdef Call call
    cdef int index
    call.arguments = arguments
    call.view_count = call.batch.ndim = 0
    try:
        if not (
            read_axes(route, &call)
            and read_inputs(route, &call)
            and read_settings(route, &call)
            and (route.program is None or route.program.run(call.values))
            and place_outputs(route, &call)
        ):
            return NotImplemented
        if (route.has_inout or route.out_position >= 0) and not separate(route, &call):
            return NotImplemented
        launch(route, &call)
        return gather_results(route, &call)
    finally:
        for index in range(call.view_count):
            Py_XDECREF(call.views[index].array)
            Py_XDECREF(call.views[index].original)


cdef inline int read_integer(value, int64_t* target) except -1:
    cdef int overflow
    target[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow


cdef inline int read_axes(Route route, Call* call) except -1:
    cdef Axes* axes = &call.axes
    cdef int index
    axes.count, axes.kept, axes.given[0] = 1, 1, -1
    axes.keepdims = route.keepdims_position >= 0 and <object>call.arguments[route.keepdims_position]
    if route.axis_position < 0:
        return 1
    axis = <object>call.arguments[route.axis_position]
    if axis is None:
        axes.count, axes.kept = EVERY_AXIS, 0
    elif type(axis) is not tuple:
        return read_integer(axis, axes.given)
    elif len(<tuple>axis) > MAX_BATCH_DIMS:
        return 0
    else:
        axes.count = axes.kept = len(<tuple>axis)
        for index in range(axes.count):
            item = (<tuple>axis)[index]
            if not (PyLong_CheckExact(item) and read_integer(item, &axes.given[index])):
                return 0
    return route.reduces


cdef inline bint bind(Call* call, Dim dim, int64_t size) noexcept:
    if dim.binds:
        call.values[dim.slot].integer = size
    return call.values[dim.slot].integer == size


cdef inline View* open_view(Route route, Call* call, int index) noexcept:
    cdef View* view = &call.views[index]
    cdef Operand* operand = &call.operands[index]
    view.array = view.original = NULL
    view.batch_ndim = 0
    call.view_count = index + 1
    operand[0] = route.ports[index].operand
    operand.core_shape, operand.core_strides = view.core_shape, view.core_strides
    return view


cdef inline int read_inputs(Route route, Call* call) except -1:
    cdef Port* port
    cdef View* view
    cdef int index
    for index in range(route.value_count):
        call.values[index] = route.defaults[index]
    for index in range(route.input_count):
        port, view = &route.ports[index], open_view(route, call, index)
        if port.source == ABSENT:
            memset(view.core_shape, 0, sizeof(view.core_shape))
            memset(view.core_strides, 0, sizeof(view.core_strides))
            continue
        value = <object>call.arguments[port.position]
        if port.source == SCALAR:
            call.operands[index].data = <char*>view.scalar
            if not read_scalar(port, value, view.scalar):
                return 0
            continue
        if port.source == FIELD:
            value = getattr(value, <object>port.field)
        if not (cnp.PyArray_CheckExact(value) and read_array(port, call, index, <cnp.ndarray>value)):
            return 0
    return 1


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


cdef int pack_scalar(const Port* port, value, void* item) except -1:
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


cdef inline int read_array(const Port* port, Call* call, int index, cnp.ndarray array) except -1:
    cdef View* view = &call.views[index]
    cdef int axis, ndim = array.ndim, core_ndim = port.operand.core_ndim
    if not within_limit(ndim, <int64_t*>array.shape):
        return 0
    if port.batched and core_ndim == 1:
        if not find_axes(&call.axes, ndim, &view.core_mask):
            return 0
        if call.axes.count == EVERY_AXIS:
            call.axes.kept = max(call.axes.kept, ndim)
    elif ndim == core_ndim or (port.batched and ndim > core_ndim):
        view.core_mask = last_axes(core_ndim, ndim)
    else:
        return 0
    if port.batched and not broadcast(&call.batch, array, view.core_mask):
        return 0
    if not port.operand.writes and not (
        has_dtype(array, port) and is_native(array, port.operand.itemsize)
    ):
        array = arrays.cast(array, <object>port.dtype)
        if array is None:
            return 0
    attach(call, index, array)
    for axis in range(core_ndim):
        if not bind(call, port.dims[axis], view.core_shape[axis]):
            return 0
    return port.twin < 0 or call.axes.count == 1 or same_core_axes(view, &call.views[port.twin])


cdef inline int read_settings(Route route, Call* call) except -1:
    cdef Setting* setting
    cdef Value* target
    cdef int64_t height
    cdef int index
    for index in range(route.setting_count):
        setting = &route.settings[index]
        target = &call.values[setting.target.slot]
        value = <object>call.arguments[setting.position]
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
            if not (within_limit(1, &height) and bind(call, setting.target, height)):
                return 0
        elif not read_integer(value, &target.integer):
            return 0
    return 1


cdef int read_real(value, double* target) except -1:
    try:
        target[0] = value
    except OverflowError:
        return 0
    return 1


cdef inline int place_outputs(Route route, Call* call) except -1:
    cdef const int64_t* ordering[MAX_OPERANDS]
    cdef int64_t shape[MAX_BATCH_DIMS]
    cdef int64_t strides[MAX_BATCH_DIMS]
    cdef int index, ndim, ordering_count = 0, start = MAX_BATCH_DIMS - call.batch.ndim
    cdef bint ordered
    cdef Port* port
    cdef View* view
    if not within_limit(call.batch.ndim, call.batch.shape + start):
        return 0
    for index in range(route.input_count):
        port, view = &route.ports[index], &call.views[index]
        if port.batched and port.source != ABSENT:
            if port.operand.writes and not spans_batch(&call.batch, view):
                return 0
            for ndim in range(start, MAX_BATCH_DIMS - view.batch_ndim):
                view.batch_strides[ndim] = 0
            call.operands[index].batch_strides = ordering[ordering_count] = view.batch_strides + start
            ordering_count += 1

    out = None if route.out_position < 0 else <object>call.arguments[route.out_position]
    if out is not None and (
        len(<tuple>out) if type(out) is tuple else 1
    ) != route.port_count - route.input_count:
        return 0
    for index in range(route.input_count, route.port_count):
        port, view = &route.ports[index], open_view(route, call, index)
        ndim = find_output_shape(port, call, shape, &view.core_mask)
        if ndim < 0 or not within_limit(ndim, shape):
            return 0
        array = (<tuple>out)[index - route.input_count] if type(out) is tuple else out
        if array is None:
            ordered = ndim > 1 and port.batched and not view.core_mask and follow_order(
                ordering, ordering_count, ndim, shape, port.operand.itemsize, strides
            )
            array = new_array(
                ndim,
                <cnp.npy_intp*>shape,
                <cnp.npy_intp*>strides if ordered else NULL,
                <cnp.dtype>port.dtype,
            )
        elif not (cnp.PyArray_CheckExact(array) and has_shape(<cnp.ndarray>array, ndim, shape)):
            return 0
        attach(call, index, <cnp.ndarray>array)
        if port.batched:
            call.operands[index].batch_strides = view.batch_strides + start
    return 1


cdef inline bint has_shape(cnp.ndarray array, int ndim, const int64_t* shape) noexcept:
    return array.ndim == ndim and (not ndim or not memcmp(array.shape, shape, ndim * sizeof(int64_t)))


cdef inline int find_output_shape(
    const Port* port, const Call* call, int64_t* shape, uint64_t* mask
) noexcept:
    """Returns the number of dimensions, or -1."""
    cdef int axis, core = 0, batch = MAX_BATCH_DIMS - call.batch.ndim
    cdef bint keeps = port.batched and call.axes.keepdims
    cdef int count = call.axes.kept if keeps else port.operand.core_ndim
    cdef int ndim = count + (call.batch.ndim if port.batched else 0)
    if ndim > MAX_BATCH_DIMS:
        return -1
    mask[0] = last_axes(count, ndim)
    if port.batched and (count > 0 if keeps else count == 1) and call.axes.count != EVERY_AXIS:
        if not find_axes(&call.axes, ndim, mask):
            return -1
    for axis in range(ndim):
        if mask[0] >> axis & 1:
            shape[axis] = 1 if keeps else call.values[port.dims[core].slot].integer
            core += 1
        else:
            shape[axis] = call.batch.shape[batch]
            batch += 1
    return ndim


cdef inline int launch(Route route, Call* call) except -1:
    cdef Job job = route.job
    cdef int index, status
    cdef bint wanted = route.has_inout or route.port_count == route.input_count
    for index in range(len(route.dynamic_slots)):
        call.dynamic[index] = 0
    for index in range(route.input_count, route.port_count):
        wanted = wanted or not is_empty(<cnp.ndarray>call.views[index].array)
    if not wanted:
        return 0
    job.operands = call.operands
    job.batch_ndim = call.batch.ndim
    job.batch_shape = call.batch.shape + (MAX_BATCH_DIMS - call.batch.ndim)
    job.values, job.dynamic, job.details = call.values, call.dynamic, call.details
    status = execute(&job)
    if status:
        details = (<char*>call.details)[: sizeof(call.details)]
        raise results.failure_error(route.name, route.failures[status - 1], details)
    return 0


cdef inline object gather_results(Route route, Call* call):
    cdef int index, count = route.port_count - route.input_count
    cdef View* view
    for index in range(route.port_count):
        view = &call.views[index]
        if view.original:
            cnp.PyArray_CopyInto(<cnp.ndarray>view.original, <cnp.ndarray>view.array)
            view.array, view.original = view.original, view.array
    if count == 0:
        return None
    if count == 1 and not route.dynamic_slots:
        return <object>call.views[route.input_count].array
    made = PyTuple_New(count)
    for index in range(count):
        array = <object>call.views[route.input_count + index].array
        if route.dynamic_slots:
            array = trim(route, call, &route.ports[route.input_count + index], array)
        Py_INCREF(array)
        PyTuple_SET_ITEM(made, index, array)
    if route.containers:
        made = wrap(route, call, iter(made))
    return made[0] if route.result_type is None else new_tuple(route.result_type, made)


cdef object trim(Route route, const Call* call, const Port* port, array):
    cdef int axis
    shape = list(array.shape)
    for axis in range(port.operand.core_ndim):
        if port.dims[axis].slot in route.dynamic_slots:
            shape[axis] = call.dynamic[<int>route.dynamic_slots.index(port.dims[axis].slot)]
    return arrays.trimmed(array, tuple(shape))


cdef tuple wrap(Route route, const Call* call, made):
    outputs = []
    for kind, label, source in route.containers:
        if kind is None:
            outputs.append(next(made))
        elif kind == "SelectedRows":
            height = call.values[<int>source].integer
            outputs.append(results.selected_rows(label, next(made), next(made), height))
        else:
            lod = [] if source is None else (<object>call.arguments[<int>source]).lod
            outputs.append(results.lod_tensor(label, next(made), next(made), lod))
    return tuple(outputs)
