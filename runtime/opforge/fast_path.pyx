# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Takes a call along its route. Functions that return an int return 0 to decline the call.

An elementwise call on arrays of one shape in C order is *flat*: it needs no layout at all.
"""

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from .abi cimport MAX_OPERANDS, Value
from .aliasing cimport separate
from .call cimport Call, adopt, attach, has_dtype
from .executor cimport MAX_BATCH_DIMS, Job, Operand, execute
from .layout cimport (
    EVERY_AXIS, Array, Axes, View, as_array, broadcast, find_axes, follow_order, has_shape,
    is_empty, is_native, last_axes, same_core_axes, spans_batch, within_limit,
)
from .memory cimport new_array
from .outputs cimport gather
from .route cimport (
    ABSENT, ARRAY, BOOL, ENUM, FIELD, FLOAT, HEIGHT, SCALAR, Dim, Port, Route, Setting,
)

from . import arrays, results

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    int PyArray_Pack(cnp.dtype dtype, void* item, object value) except -1


cdef object run(Route route, PyObject** arguments):
    cdef Call call
    cdef const Array* model
    cdef int index
    call.arguments = arguments
    call.view_count = call.batch.ndim = 0
    for index in range(route.value_count):
        call.values[index] = route.defaults[index]
    try:
        model = common_array(route, arguments) if route.may_be_flat else NULL
        if not (read_flat(route, &call, model) if model else read_inputs(route, &call)):
            return NotImplemented
        if not read_settings(route, &call):
            return NotImplemented
        if route.program is not None and not route.program.run(call.values):
            return NotImplemented
        if model:
            allocate_flat(route, &call, model)
        elif not (align_batches(route, &call) and place_outputs(route, &call)):
            return NotImplemented
        if route.writes_to_arguments and not separate(route, &call):
            return NotImplemented
        launch(route, &call)
        if route.makes_one_array:
            return <object>call.views[route.input_count].array
        return gather(route, &call)
    finally:
        for index in range(call.view_count):
            Py_XDECREF(call.views[index].owned)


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
    view.owned = NULL
    view.batch_ndim = 0
    call.view_count = index + 1
    operand[0] = route.ports[index].operand
    operand.core_shape, operand.core_strides = view.core_shape, view.core_strides
    return view


cdef inline const Array* common_array(Route route, PyObject** arguments) noexcept:
    """One of the arrays, if all have its shape, in C order, and so can be walked as vectors."""
    cdef const Array* model = NULL
    cdef const Array* array
    cdef int index
    for index in range(route.input_count):
        if route.ports[index].source == ARRAY:
            array = <Array*>arguments[route.ports[index].position]
            if not array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
                return NULL
            if not is_native(array, route.ports[index].operand.itemsize):
                return NULL
            if model and not has_shape(array, model.ndim, <int64_t*>model.shape):
                return NULL
            model = array
    return model


cdef inline int read_flat(Route route, Call* call, const Array* model) except -1:
    cdef Port* port
    cdef View* view
    cdef int index
    cdef int64_t size = 1
    for index in range(model.ndim):
        size *= model.shape[index]
    call.batch.ndim = 1
    call.batch.shape[MAX_BATCH_DIMS - 1] = size
    for index in range(route.input_count):
        port, view = &route.ports[index], open_view(route, call, index)
        if port.source == ARRAY:
            call.operands[index].data = (<Array*>call.arguments[port.position]).data
        elif port.source == SCALAR:
            call.operands[index].data = <char*>view.scalar
            if not read_scalar(port, <object>call.arguments[port.position], view.scalar):
                return 0
    return within_limit(model.ndim, <int64_t*>model.shape)


cdef inline int allocate_flat(Route route, Call* call, const Array* model) except -1:
    cdef View* view
    cdef int index
    for index in range(route.input_count, route.port_count):
        view = open_view(route, call, index)
        adopt(view, new_array(model.ndim, model.shape, NULL, <cnp.dtype>route.ports[index].dtype))
        call.operands[index].data = view.array.data
    return 0


cdef inline int read_inputs(Route route, Call* call) except -1:
    cdef Port* port
    cdef View* view
    cdef PyObject* value
    cdef int index
    if not read_axes(route, call):
        return 0
    for index in range(route.input_count):
        port, view = &route.ports[index], open_view(route, call, index)
        if port.source == ABSENT:
            memset(view.core_shape, 0, sizeof(view.core_shape))
            memset(view.core_strides, 0, sizeof(view.core_strides))
            continue
        value = call.arguments[port.position]
        if port.source == SCALAR:
            call.operands[index].data = <char*>view.scalar
            if not read_scalar(port, <object>value, view.scalar):
                return 0
        else:
            if port.source == FIELD:
                adopt(view, getattr(<object>value, <object>port.field))
                value = view.owned
            view.array = as_array(value)
            if not (view.array and read_array(port, call, view, &call.operands[index])):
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


cdef inline int read_array(const Port* port, Call* call, View* view, Operand* operand) except -1:
    cdef const Array* array = view.array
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
    if not (operand.writes or (has_dtype(array, operand) and is_native(array, operand.itemsize))):
        converted = arrays.cast(<object>array, <object>port.dtype)
        if converted is None:
            return 0
        adopt(view, converted)
    attach(view, operand)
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


cdef inline int align_batches(Route route, Call* call) except -1:
    cdef int index, position, start = MAX_BATCH_DIMS - call.batch.ndim
    cdef View* view
    for index in range(route.input_count):
        if call.operands[index].batch_strides:
            view = &call.views[index]
            if call.operands[index].writes and not spans_batch(&call.batch, view):
                return 0
            for position in range(start, MAX_BATCH_DIMS - view.batch_ndim):
                view.batch_strides[position] = 0
            call.operands[index].batch_strides = view.batch_strides + start
    return within_limit(call.batch.ndim, call.batch.shape + start)


cdef inline int place_outputs(Route route, Call* call) except -1:
    cdef int64_t shape[MAX_BATCH_DIMS]
    cdef int index, ndim, first = route.input_count, start = MAX_BATCH_DIMS - call.batch.ndim
    cdef Port* port
    cdef View* view
    cdef PyObject** given = NULL if route.out_position < 0 else &call.arguments[route.out_position]
    if given and not as_array(given[0]):  # then it is a tuple
        if len(<tuple>given[0]) != route.port_count - first:
            return 0
        given = PySequence_Fast_ITEMS(<object>given[0])
    for index in range(first, route.port_count):
        port, view = &route.ports[index], open_view(route, call, index)
        ndim = find_output_shape(port, call, shape, &view.core_mask)
        if ndim < 0 or not within_limit(ndim, shape):
            return 0
        if given == NULL or given[index - first] == <PyObject*>None:
            adopt(view, allocate(port, call, first, view.core_mask, ndim, shape))
        else:
            view.array = as_array(given[index - first])
            if not (view.array and has_shape(view.array, ndim, shape)):
                return 0
        attach(view, &call.operands[index])
        if port.batched:
            call.operands[index].batch_strides = view.batch_strides + start
    return 1


cdef inline object allocate(
    const Port* port, const Call* call, int inputs, uint64_t core_mask, int ndim, int64_t* shape
):
    cdef int64_t strides[MAX_BATCH_DIMS]
    cdef bint ordered = ndim > 1 and not core_mask and follow_order(
        call.operands, inputs, ndim, shape, port.operand.itemsize, strides
    )
    cdef cnp.npy_intp* order = <cnp.npy_intp*>strides if ordered else NULL
    return new_array(ndim, <cnp.npy_intp*>shape, order, <cnp.dtype>port.dtype)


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
        wanted = wanted or not is_empty(call.views[index].array)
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
