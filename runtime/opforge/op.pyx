# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""The object that users call.

Python resolves the first call of each kind, and the op keeps the outcome as a `Route`. Later
calls whose arguments have the same keywords, kinds and dtypes take that route at once.
"""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from libc.stdint cimport uint32_t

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

cdef enum:
    MAX_ROUTES = 64

# What an argument is. Above these bits, its code holds NumPy's numbers for its dtypes.
cdef enum:
    OTHER, NONE, BOOL, INT, FLOAT, COMPLEX, STR, TUPLE, SCALAR, ARRAY, ARRAY_0D, ROWS, RAGGED
    KIND_BITS = 4
    DTYPE_BITS = 14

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
    cdef object loaded_table
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, str package not None, str name not None, str doc=None):
        self.vectorcall = <void*>call
        self.routes = []
        self.package, self.name = package, name
        vars(self).update(__module__=package, __name__=name, __qualname__=name, __doc__=doc)

    def __call__(self, /, *args, **kwargs):
        return PyVectorcall_Call(self, args, kwargs)

    def infer_meta(self, /, *args, **kwargs):
        """The shapes and dtypes that a call would return. Any array may be given as a `Meta`."""
        return slow_path().infer_meta(self.table, args, kwargs)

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
    resolved = slow_path().prepare(op.table, given, keywords)
    if resolved.converted:
        return slow_path().call_converted(op, resolved)
    if route is None:
        route = Route(resolved)
        route.argument_count, route.keywords, route.codes = count, keywords, codes
        op.routes = [route, *op.routes[: MAX_ROUTES - 1]]
        result = follow(route, arguments)
        if result is not NotImplemented:
            return result
    slow_path().explain(resolved)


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
        return classify_fields(ROWS, value.rows, value.value)
    if PyObject_TypeCheck(value, lod_tensor_type):
        return classify_fields(RAGGED, value.offsets, value.values) if len(value.lod) else OTHER
    if isinstance(value, cnp.generic):
        return SCALAR | cnp.PyArray_DescrFromScalar(value).type_num << KIND_BITS
    return OTHER


cdef inline uint32_t classify_fields(uint32_t kind, index, data) noexcept:
    if not (cnp.PyArray_CheckExact(index) and cnp.PyArray_CheckExact(data)):
        return OTHER
    cdef uint32_t index_type = cnp.PyArray_TYPE(<cnp.ndarray>index)
    return kind | (index_type << DTYPE_BITS | cnp.PyArray_TYPE(<cnp.ndarray>data)) << KIND_BITS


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
