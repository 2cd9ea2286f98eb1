from .call cimport Call
from .route cimport Route


# Returns 0 if an array cannot be written to.
cdef int separate(Route route, Call* call) except -1
