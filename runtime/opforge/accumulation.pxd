# Sums over a batch, pairwise, in an order that the number of threads cannot change.

from .batch cimport Batch
from .workspace cimport Workspace


# Adds the whole batch to the accumulators in the frame's `data`, and returns a status.
cdef int accumulate(Workspace* space, const Batch* batch, bint splits_loops) noexcept nogil
