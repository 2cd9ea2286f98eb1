# Runs a kernel over a batch in any layout.

from .job cimport MAX_BATCH_DIMS, Job, Operand


# Call with the GIL. Returns 0 or a failure's status; -1 with a Python exception set after an
# interrupt or when memory ran out. Written operands overlap nothing, unless the kernel's
# contract is `in_place` and they match an input exactly.
cdef int execute(const Job* job) except -1
