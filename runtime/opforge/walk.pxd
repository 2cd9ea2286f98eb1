from .job cimport Job


cdef int walk_batch(const Job* job) except -1
