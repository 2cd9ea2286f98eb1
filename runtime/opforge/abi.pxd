# What compiled kernels and the runtime agree on. Kernels link against nothing of the runtime:
# a kernel module has one attribute, `kernels`, a capsule named "opforge.kernels.1" that points
# to an array of `Kernel`, with each overload's variants in turn.

from libc.stdint cimport int64_t, uint64_t


cdef enum:
    MAX_OPERANDS = 32
    MAX_SLOTS = 64
    MAX_CORE_DIMS = 8  # of one operand
    MAX_DETAILS = 16
    MAX_PARTIAL_BYTES = 1024
    # A status is 0, one of these, or a position in the op's list of failures plus one.
    INTERRUPTED = -1
    OUT_OF_MEMORY = -2
    # A loop that costs less than this many nanoseconds is not offered to `Host.split`.
    SPLIT_COST = 12000
    FUEL = 1 << 20  # iterations between calls of `Host.poll`


cdef union Value:
    int64_t integer  # also a bool, and the position of an enum's choice
    double real


cdef enum Sortable:
    SORT_FLOAT32, SORT_FLOAT64, SORT_INT32, SORT_INT64, SORT_UINT64


cdef struct Frame

# Runs iterations `first <= i < last` of a loop, and leaves their reductions in `partial`.
ctypedef int (*Task)(
    Frame* frame, const void* captured, int64_t first, int64_t last, void* partial
) noexcept nogil
# Adds the partial of the next chunk to those before it.
ctypedef void (*Merge)(void* total, const void* partial) noexcept nogil


cdef struct Host:
    # Runs a task over `count` iterations of `cost` nanoseconds each, on threads if any are free.
    # With a `merge`, the chunks depend on `count` and `cost` alone, and each partial is merged
    # into `total` in order. The status and details are those of the lowest failing chunk.
    int (*split)(
        Frame* frame, Task task, const void* captured, int64_t count, double cost,
        Merge merge, void* total, size_t partial_bytes,
    ) noexcept nogil
    # Uninitialised memory, aligned to 64 bytes and private to this frame's thread, that lasts
    # until the thread asks for the same `site` again. NULL if there is not enough.
    void* (*scratch)(Frame* frame, int site, size_t size) noexcept nogil
    # Returns INTERRUPTED if the call should stop, else 0.
    int (*poll)(Frame* frame) noexcept nogil
    void (*sort)(void* values, int64_t count, Sortable kind) noexcept nogil  # NaN last
    # Fills `order` with the indices of `keys`, by ascending key and then by index.
    void (*rank)(int64_t* order, const uint64_t* keys, int64_t count) noexcept nogil


cdef struct Frame:
    # Each operand's first element: aligned and in native byte order. NULL only for None.
    char** data
    # Elements from one batch element to the next, per operand; 0 for one without a batch.
    const int64_t* steps
    # Elements along each core dimension, operand after operand. An operand's last is 1 unless
    # the contract lists it under `any_stride`.
    const int64_t* strides
    # Sizes (0 to 2**48) and attributes, by slot. A dynamic size holds its upper bound.
    const Value* values
    uint64_t absent  # one bit per slot: the attribute is None
    int64_t* dynamic  # where the kernel leaves each dynamic size, checked against its bound
    Value details[MAX_DETAILS]  # what a failure's message shows
    const Host* host
    bint streams  # the outputs are too large for the cache, and nothing reads them soon


cdef struct Kernel:
    # Runs `count` batch elements in order, and stops at the first that fails.
    int (*run)(Frame* frame, int64_t count) noexcept nogil
    # Roughly the nanoseconds that one batch element takes on one thread.
    double (*cost)(const Value* values) noexcept nogil
    # One bit for each input of an elementwise kernel that may have a step of 0, if they all do.
    uint64_t scalars
    # As `run`, for a step of 1 in every batched operand, and any core strides there. May be NULL.
    int (*across)(Frame* frame, int64_t count) noexcept nogil
