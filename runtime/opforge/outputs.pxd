from .call cimport Call
from .route cimport Route


# What a call returns once its kernel has run.
cdef object gather(Route route, Call* call)
