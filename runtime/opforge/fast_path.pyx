# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Takes a call along its route. Functions that return an int return 0 to decline the call."""

cimport numpy as cnp
from cpython.long cimport PyLong_CheckExact
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

from .aliasing cimport separate
from .call cimport Call, adopt, attach, has_dtype
from .executor cimport execute
from .job cimport MAX_BATCH_DIMS, Job, Operand
from .layout cimport (
    EVERY_AXIS, Array, Axes, View, as_array, broadcast, find_axes, follow_order, has_shape,
    is_empty, is_native, last_axes, same_core_axes, spans_batch, within_limit,
)
from .memory cimport new_array
from .outputs cimport failure, gather
from .route cimport ABSENT, FIELD, SCALAR, Port, Route
from .scalars cimport bind, load_defaults, read_integer, read_scalar, read_settings

from . import arrays

cnp.import_array()


cdef object run(Route route, PyObject** arguments):
    cdef Call call
    cdef int index
    call.arguments = arguments
    call.view_count = call.batch.ndim = 0
    load_defaults(route, call.values)
    try:
        if not (
            read_axes(route, &call)
            and read_inputs(route, &call)
            and read_settings(route, arguments, call.values)
            and align_batches(route, &call)
            and place_outputs(route, &call)
        ):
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


cdef inline int read_inputs(Route route, Call* call) except -1:
    cdef Port* port
    cdef View* view
    cdef PyObject* value
    cdef int index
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
        if not bind(call.values, port.dims[axis], view.core_shape[axis]):
            return 0
    return port.twin < 0 or call.axes.count == 1 or same_core_axes(view, &call.views[port.twin])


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
    cdef bint wanted = route.runs_if_empty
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
        raise failure(route, status, call.details)
    return 0
