# Feeds a batch to its kernel block by block, through buffers where the layout needs them.

from libc.stdint cimport int64_t

from .batch cimport Batch
from .workspace cimport Workspace


# Around the whole batch: these zero, pack and write back the operands without a batch. The first
# also fills in the frame's `data`.
cdef int load_unbatched(Workspace* space, const Batch* batch) noexcept nogil
cdef int store_unbatched(Workspace* space, const Batch* batch) noexcept nogil

# Gives the workspace buffers and a `Frame.data` of its own, unless it has them. Returns a status.
cdef int open_cursor(Workspace* space, const Batch* batch) noexcept nogil
# A `Body` over the rows of a `Batch`.
cdef int run_rows(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil
