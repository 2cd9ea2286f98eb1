from cpython.object cimport PyObject

from .route cimport Route


# For a route that `may_be_flat`. Returns NotImplemented if this call is not, or is not valid.
cdef object run_flat(Route route, PyObject** arguments)
