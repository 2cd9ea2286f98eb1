from cpython.object cimport PyObject

from .route cimport Route


# Returns NotImplemented, with nothing written, if the call is not valid.
cdef object run(Route route, PyObject** arguments)
