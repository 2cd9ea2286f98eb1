# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""The object that users call.

Python resolves the first call of each kind, and the op keeps the outcome as a `Route`. Later
calls whose arguments have the same keywords, kinds and dtypes take that route at once. A `python`
body and `vjp` have a *plan* instead, which is remembered by shapes too.

An argument whose class has `__opforge_call__` and `__opforge_vjp__` takes the call over.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport uint32_t

from .contents cimport offsets_are_sound, rows_are_sound
from .fast_path cimport run
from .flat_path cimport run_flat
from .layout cimport Array, as_array
from .route cimport MAX_ARGUMENTS, Route

import importlib

from .containers import LoDTensor, SelectedRows

cnp.import_array()

cdef extern from "Python.h":
    ctypedef struct CallableType "PyTypeObject":
        Py_ssize_t tp_vectorcall_offset
        unsigned long tp_flags
    const unsigned long Py_TPFLAGS_HAVE_VECTORCALL
    Py_ssize_t PyVectorcall_NARGS(size_t)
    object PyVectorcall_Call(object, tuple, dict)
    object PyObject_Vectorcall(object, PyObject**, size_t, PyObject*)

cdef enum:
    MAX_ROUTES = 64
    MAX_PLANS = 1024

# What an argument is. Above these bits, its code holds NumPy's number for its dtype.
cdef enum:
    OTHER, NONE, BOOL, INT, FLOAT, COMPLEX, STR, TUPLE, SCALAR, ARRAY, ARRAY_0D, ROWS, RAGGED
    KIND_BITS = 4

cdef PyTypeObject* selected_rows_type = <PyTypeObject*>SelectedRows
cdef PyTypeObject* lod_tensor_type = <PyTypeObject*>LoDTensor
cdef object loaded_slow_path = None


cdef object slow_path():
    """Imported late, so that importing a package of ops is quick."""
    global loaded_slow_path
    if loaded_slow_path is None:
        loaded_slow_path = importlib.import_module(".slow_path", __package__)
    return loaded_slow_path


@cython.final
cdef class Op:
    """An op of a generated package. Its table and its kernels are loaded on first use."""

    cdef void* vectorcall
    cdef list routes
    cdef str package, name
    cdef dict plans, vjp_plans  # by fingerprint
    cdef object loaded_table, loaded_shortcuts
    cdef object cuts  # None, unless it is for pieces
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, str package not None, str name not None, str doc=None):
        self.vectorcall = <void*>call
        self.routes, self.plans, self.vjp_plans = [], {}, {}
        self.package, self.name = package, name
        vars(self).update(__module__=package, __name__=name, __qualname__=name, __doc__=doc)

    def __call__(self, /, *args, **kwargs):
        return PyVectorcall_Call(self, args, kwargs)

    def infer_meta(self, /, *args, **kwargs):
        """The shapes and dtypes that a call would return. Any array may be given as a `Meta`."""
        return slow_path().infer_meta(self.table, args, kwargs)

    def vjp(self, /, *args, **kwargs):
        """A function from the gradients of this call's outputs to those of its inputs."""
        cdef tuple given = args + tuple(kwargs.values()), keywords = tuple(kwargs)
        if (handler := self.shortcuts().handler(given, keywords)) is not None:
            return handler.__opforge_vjp__(self, given, keywords)
        key = self.shortcuts().fingerprint(given, keywords)
        plan = self.vjp_plans.get(key)
        if plan is None:
            resolved = slow_path().prepare(self.table, given, keywords, self.cuts)
            if resolved.converted:
                return call_with(self.vjp, resolved.values, keywords)
            plan = remember(self.vjp_plans, key, slow_path().vjp(self, resolved))
        return plan(given)

    def on_piece(self, dims, *, runs_if_empty=True):
        """This op for one rank's pieces, with `(offset, extent)` for each dimension that is cut.

        `embedding.on_piece({"v": (4, 10)})(weight[4:7], ids)` needs no group. `let` and `require`
        see the extents. Clear `runs_if_empty` if the whole outputs are empty too.
        """
        cdef Op op = Op(self.package, self.name, self.__doc__)
        op.loaded_table, op.loaded_shortcuts = self.table, self.shortcuts()
        op.cuts = slow_path().cuts(self.table, dims, runs_if_empty)
        return op

    @property
    def parallel(self):
        """The SBP signatures, a line for each."""
        return slow_path().parallel(self.table)

    cdef object shortcuts(self):
        if self.loaded_shortcuts is None:
            self.loaded_shortcuts = slow_path().shortcuts(self.table)
        return self.loaded_shortcuts

    @property
    def table(self):
        """What the generated package says about the op."""
        if self.loaded_table is None:
            self.loaded_table = slow_path().load_table(self.package, self.name)
        return self.loaded_table

    @property
    def __signature__(self):
        return slow_path().signature(self.table)

    def __get__(self, instance, owner):
        # Makes `inspect` and `help` take an op for a function; like a builtin, it does not bind.
        return self

    def __reduce__(self):
        return self.name

    def __repr__(self):
        return f"<op {self.package}.{self.name}>"


cdef object call(Op op, PyObject** arguments, size_t flagged_count, PyObject* names):
    cdef uint32_t codes[MAX_ARGUMENTS]
    cdef tuple keywords = () if names == NULL else <tuple>names
    cdef Py_ssize_t index, count = PyVectorcall_NARGS(flagged_count) + len(keywords)
    cdef Route route = None
    cdef const Array* array
    if count <= MAX_ARGUMENTS:  # more are sure to be refused
        for index in range(count):
            array = as_array(arguments[index])
            codes[index] = classify_array(array) if array else classify(<object>arguments[index])
        route = find_route(op.routes, codes, count, keywords)
    if route is not None:
        result = follow(route, arguments)
        if result is not NotImplemented:
            return result

    given = tuple([<object>arguments[index] for index in range(count)])
    if route is None:
        if (handler := op.shortcuts().handler(given, keywords)) is not None:
            return handler.__opforge_call__(op, given, keywords)
        if has_sequence(given) and (values := op.shortcuts().with_arrays(given, keywords)):
            return call_with(op, values, keywords)
        if op.plans:
            plan = op.plans.get(op.shortcuts().fingerprint(given, keywords))
            if plan is not None:
                return plan(given)

    resolved = slow_path().prepare(op.table, given, keywords, op.cuts)
    if resolved.converted:
        return slow_path().call_converted(op, resolved)
    if slow_path().runs_python(resolved.entry):
        key = op.shortcuts().fingerprint(given, keywords)
        return remember(op.plans, key, slow_path().python_call(resolved))(given)
    if route is None and not any([codes[index] == OTHER for index in range(count)]):
        route = Route(resolved)
        route.argument_count, route.keywords, route.codes = count, keywords, codes
        op.routes = [route, *op.routes[: MAX_ROUTES - 1]]
        result = follow(route, arguments)
        if result is not NotImplemented:
            return result
    slow_path().explain(resolved)


cdef inline bint has_sequence(tuple given) noexcept:
    for value in given:
        if type(value) is list or type(value) is tuple:
            return True
    return False


cdef object call_with(function, tuple values, tuple keywords):
    """The last of the values are those of the keywords."""
    cdef PyObject* names = <PyObject*>keywords if keywords else NULL
    cdef Py_ssize_t positional = len(values) - len(keywords)
    return PyObject_Vectorcall(function, PySequence_Fast_ITEMS(values), positional, names)


cdef object remember(dict plans, key, plan):
    if key is not None:
        if len(plans) >= MAX_PLANS:
            plans.clear()
        plans[key] = plan
    return plan


cdef inline object follow(Route route, PyObject** arguments):
    if route.may_be_flat:
        result = run_flat(route, arguments)
        if result is not NotImplemented:
            return result
    return run(route, arguments)


cdef inline uint32_t classify_array(const Array* array) noexcept:
    return (ARRAY if array.ndim else ARRAY_0D) | array.descr.type_num << KIND_BITS


cdef inline uint32_t classify(value) except? 0:
    if type(value) is float:
        return FLOAT
    if type(value) is int:
        return INT
    if value is None:
        return NONE
    if type(value) is bool:
        return BOOL
    if type(value) is str:
        return STR
    if type(value) is tuple:
        return TUPLE
    if type(value) is complex:
        return COMPLEX
    if PyObject_TypeCheck(value, selected_rows_type):
        is_sound = rows_are_sound(value.rows, value.value, value.height)
        return classify_data(ROWS, value.value) if is_sound else OTHER
    if PyObject_TypeCheck(value, lod_tensor_type):
        is_sound = offsets_are_sound(value.lod, value.values)
        return classify_data(RAGGED, value.values) if is_sound else OTHER
    if isinstance(value, cnp.generic):
        return SCALAR | cnp.PyArray_DescrFromScalar(value).type_num << KIND_BITS
    return OTHER


cdef inline uint32_t classify_data(uint32_t kind, data) noexcept:
    return kind | cnp.PyArray_TYPE(<cnp.ndarray>data) << KIND_BITS


cdef inline Route find_route(list routes, const uint32_t* codes, Py_ssize_t count, tuple keywords):
    cdef Py_ssize_t position, index
    cdef Route route
    for position in range(len(routes)):
        route = <Route>routes[position]
        if route.argument_count != count:
            continue
        for index in range(count):
            if route.codes[index] != codes[index]:
                break
        else:
            if route.keywords is keywords or route.keywords == keywords:
                if position > 1:  # the routes in use drift to the front
                    routes[position], routes[position // 2] = routes[position // 2], route
                return route
    return None


cdef enable_vectorcall():
    cdef Op op = Op("", "")
    cdef CallableType* op_type = <CallableType*><PyObject*>Op
    op_type.tp_vectorcall_offset = <char*>&op.vectorcall - <char*><PyObject*>op
    op_type.tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL


enable_vectorcall()
