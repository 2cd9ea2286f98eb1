cimport cython

from .abi cimport Value


cdef struct Node:
    int code
    int operands[3]  # positions of other nodes; for a name, its slot
    Value constant


cdef struct Step:
    int action
    int slot
    int root


@cython.final
cdef class Program:
    cdef Node* nodes
    cdef Step* steps
    cdef int node_count, step_count

    cdef int add(self, tree, dict slots, dict attributes, absent) except -1
    # Fills the slots that the steps define. Returns 0 if a formula or a condition fails.
    cdef int run(self, Value* values) except -1
