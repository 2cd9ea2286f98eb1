# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""All that can be settled about a call from the names, kinds and dtypes of its arguments."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint64_t

from .abi cimport Kernel
from .program cimport Program

import sys

from .containers import LoDTensor
from .dtypes import dtype_named, name_of

cnp.import_array()

cdef dict SETTING_KINDS = {"int": INT, "float": FLOAT, "bool": BOOL, "enum": ENUM}


class Slots(dict):
    """Gives each name a slot on first use, after those of the kernel."""

    def __missing__(self, name):
        if len(self) == MAX_VALUES:
            raise ValueError(f"a call can have at most {MAX_VALUES} sizes and attributes")
        return self.setdefault(name, len(self))


@cython.final
cdef class Route:
    def __cinit__(self, call):
        # Not at the top, so that importing a package of ops is quick.
        from .loader import kernels
        from .schedule import schedule

        entry, body = call.entry, call.entry.body
        slots = Slots((name, slot) for slot, name in enumerate(body.slots))
        absent = {arg.name for arg in entry.args if call.value(arg.name) is None}
        measured = []
        self.referents = []
        plan_ports(self, call, slots, absent, measured)
        plan_settings(self, call, slots, absent, measured)
        plan_results(self, call, slots)
        for dim, (offset, extent) in call.cuts.dims.items():
            self.defaults[<int>slots[f"offset({dim})"]].integer = offset
            self.defaults[<int>slots[f"extent({dim})"]].integer = extent
        if steps := schedule(entry, measured, absent, call.cuts.dims):
            self.program = Program(steps, dict(slots), dict(entry.attributes), absent)
        self.value_count = len(slots)

        self.axis_position = call.positions.get("axis", -1)
        self.keepdims_position = call.positions.get("keepdims", -1)
        self.out_position = -1 if call.option("out", None) is None else call.positions["out"]
        self.reduces = "keepdims" in entry.options
        self.runs_if_empty = self.has_inout or call.cuts.runs_if_empty or not entry.outputs
        self.in_place = body.in_place
        self.writes_to_arguments = self.has_inout or self.out_position >= 0
        self.makes_one_array = (
            self.port_count == self.input_count + 1
            and not (self.writes_to_arguments or entry.dynamic)
        )
        self.may_be_flat = self.makes_one_array and needs_no_layout(call)

        self.job.kernel = <Kernel*>PyCapsule_GetPointer(kernels(call.table), "opforge.kernels.1")
        self.job.kernel += <Py_ssize_t>(body.first + call.variant)
        self.job.operand_count = self.port_count
        self.job.batched = any([operand.type.batched for operand in entry.operands])
        self.job.elementwise = body.elementwise
        self.job.splits_loops = body.splits_loops
        self.job.bounded = body.bounded
        self.job.infallible = not body.failures


cdef bint needs_no_layout(call) except -1:
    """Whether the op is elementwise, and is given arrays of the dtypes that it computes in."""
    if any([operand.type.dims or not operand.type.batched for operand in call.entry.operands]):
        return False
    exact = [
        name_of(value.dtype) == call.dtype(operand)
        for operand, value in call.inputs()
        if cnp.PyArray_Check(value)
    ]
    return len(exact) > 0 and all(exact)


cdef PyObject* kept(Route route, referent) except NULL:
    route.referents.append(referent)
    return <PyObject*>referent


cdef Dim measure(entry, str dim, slots, list measured) except *:
    cdef Dim found = Dim(slots[entry.measurement(dim)], dim not in measured)
    if found.binds:
        measured.append(dim)
    return found


cdef plan_ports(Route route, call, slots, absent, list measured):
    cdef Port* port
    cdef cnp.dtype dtype
    entry = call.entry
    along_axis = {}
    for position, operand in enumerate(entry.operands):
        port = &route.ports[route.port_count]
        route.port_count += 1
        route.input_count += not operand.is_output
        name = operand.parameter.name
        dtype = dtype_named(call.dtype(operand))
        port.dtype = kept(route, dtype)
        port.batched = operand.type.batched
        port.operand.type_number = dtype.type_num
        port.operand.itemsize = dtype.itemsize
        port.operand.core_ndim = len(operand.type.dims)
        port.operand.reads = not operand.is_output
        port.operand.writes = operand.written
        port.operand.zeroed = operand.name in entry.body.zeroed
        port.operand.any_stride = operand.name in entry.body.any_stride
        if operand.is_output:
            port.source = OUTPUT
            for index, dim in enumerate(operand.type.dims):
                port.dims[index].slot = slots[dim]
        elif name not in absent:
            port.position = call.positions[name]
            if operand.field:
                port.source = FIELD
                port.field = kept(route, sys.intern(operand.field))
            else:
                port.source = ARRAY if cnp.PyArray_Check(call.value(name)) else SCALAR
            route.has_inout |= operand.written
            port.twin = -1
            if operand.type.batched and len(operand.type.dims) == 1:
                port.twin = along_axis.get(operand.type.dims, -1)
                along_axis.setdefault(operand.type.dims, position)
            for index, dim in enumerate(operand.type.dims):
                port.dims[index] = measure(entry, dim, slots, measured)
        if port.batched and port.source != ABSENT:
            port.flat_stride = 0 if port.source == SCALAR else dtype.itemsize
            port.operand.batch_strides = &port.flat_stride


cdef plan_settings(Route route, call, slots, absent, list measured):
    cdef Setting* setting
    cdef int slot
    entry = call.entry
    for arg in entry.args:
        setting = &route.settings[route.setting_count]
        setting.position = call.positions.get(arg.name, -1)
        if arg.height and arg.name not in absent:
            setting.kind = HEIGHT
            setting.target = measure(entry, arg.height, slots, measured)
            route.setting_count += 1
        elif arg.name in entry.attributes:
            slot = slots[arg.name]
            choices = {choice: index for index, choice in enumerate(arg.type.choices)}
            if arg.name in absent:
                route.job.absent |= <uint64_t>1 << slot
            elif setting.position >= 0:
                setting.kind = SETTING_KINDS[arg.type.kind]
                setting.target.slot = slot
                setting.choices = kept(route, choices)
                route.setting_count += 1
            elif arg.type.kind == "float":
                route.defaults[slot].real = arg.default
            else:
                route.defaults[slot].integer = choices.get(arg.default, arg.default)


cdef plan_results(Route route, call, slots):
    entry = call.entry
    route.name = call.table.name
    route.failures = entry.body.failures
    route.result_type = entry.result
    route.dynamic_slots = tuple([slots[name] for name in entry.dynamic])
    # Each output's kind, its name in messages, and where the rest of it comes from: a height's
    # slot, or the argument whose sequences it has, and so whose outer levels it keeps.
    containers = []
    for output in entry.outputs:
        kind, source = getattr(output.type, "kind", None), None
        if output.height:
            source = slots[output.height]
        elif kind:
            source = find_sequences(call, output.type.extent)
        containers.append((kind, f"{route.name}: the output {output.name}", source))
    route.containers = tuple(containers) if any([each[0] for each in containers]) else ()


cdef object find_sequences(call, str extent):
    for arg in call.entry.args:
        if isinstance(call.value(arg.name), LoDTensor) and arg.type.extent == extent:
            return call.positions[arg.name]
    return None
