from .abi cimport Value
from .call cimport Call
from .route cimport Route


# What a call returns once its kernel has run.
cdef object gather(Route route, Call* call)
# The exception for a kernel's status.
cdef object failure(Route route, int status, const Value* details)
