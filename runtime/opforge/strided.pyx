# cython: cdivision=True
"""Copies between any two layouts, a plane of two axes at a time."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from .loops cimport Loop, run_loop
from .system cimport CACHE_LINE, prefetch, trailing_zeros


cdef extern from * nogil:
    """
    typedef unsigned char opforge_vector __attribute__((vector_size(16)));
    #ifdef __clang__
    #define opforge_shuffle(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
    #else
    #define opforge_shuffle(a, b, ...) __builtin_shuffle(a, b, (opforge_vector){__VA_ARGS__})
    #endif
    #define opforge_pick(i, size, half) \\
        (8 * (half) + (i) / (2 * (size)) * (size) + (i) % (size) + (i) / (size) % 2 * 16)
    #define opforge_pick4(i, size, half) opforge_pick(i, size, half), \\
        opforge_pick(i + 1, size, half), opforge_pick(i + 2, size, half), \\
        opforge_pick(i + 3, size, half)
    #define opforge_zip(a, b, size, half) opforge_shuffle(a, b, opforge_pick4(0, size, half), \\
        opforge_pick4(4, size, half), opforge_pick4(8, size, half), opforge_pick4(12, size, half))
    """
    ctypedef struct Vector "opforge_vector":
        pass
    # Alternates the items of one half of `a` and of `b`. `size` and `half` must be constants.
    Vector interleave "opforge_zip"(Vector a, Vector b, size_t size, int half)


cdef struct Wide:
    uint64_t low
    uint64_t high


# An `Item* kind` argument only selects the specialisation. Items move by `memcpy`, because a
# complex number is not aligned to its size.
ctypedef fused Item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Wide


cdef enum:
    SHORT_ROW = 8  # items
    STRIP = 256  # short rows that are copied column by column
    PANEL_BYTES = 512
    THREADED_BYTES = 128 << 10


cdef inline void move_items(
    Item* kind, char* target, const char* source,
    int64_t count, int64_t target_stride, int64_t source_stride,
) noexcept nogil:
    cdef Item item
    cdef int64_t i
    for i in range(count):
        memcpy(&item, source + i * source_stride, sizeof(Item))
        memcpy(target + i * target_stride, &item, sizeof(Item))


cdef inline void move_scattered(
    Item* kind, char* target, const char* source,
    int64_t count, int64_t target_stride, int64_t source_stride,
) noexcept nogil:
    cdef int64_t _
    for _ in range(count // 8):  # compilers unroll the fixed count
        move_items(kind, target, source, 8, target_stride, source_stride)
        target += 8 * target_stride
        source += 8 * source_stride
    move_items(kind, target, source, count % 8, target_stride, source_stride)


cdef inline void fill_row(
    Item* kind, char* target, const char* source, int64_t count
) noexcept nogil:
    cdef Item line[CACHE_LINE]
    cdef int64_t items = CACHE_LINE // sizeof(Item), i
    if count < items:
        memcpy(line, source, sizeof(Item))
        move_items(kind, target, <char*>line, count, sizeof(Item), 0)
        return
    move_items(kind, <char*>line, source, items, sizeof(Item), 0)
    for i in range((count - 1) // items):
        memcpy(target + i * CACHE_LINE, line, CACHE_LINE)
    memcpy(target + (count - items) * sizeof(Item), line, CACHE_LINE)


cdef void copy_rows(
    Item* kind, char* target, const char* source, Axis outer, Axis inner
) noexcept nogil:
    cdef int64_t size = sizeof(Item), count = inner.extent, _
    cdef bint packs = inner.target_stride == size
    for _ in range(outer.extent):
        # Constant strides let the compiler use vectors.
        if packs and inner.source_stride == size:
            memcpy(target, source, count * size)
        elif packs and inner.source_stride == 0:
            fill_row(kind, target, source, count)
        elif packs and inner.source_stride == -size:
            move_items(kind, target, source, count, size, -size)
        elif packs and inner.source_stride == 2 * size:
            move_items(kind, target, source, count, size, 2 * size)
        else:
            move_scattered(kind, target, source, count, inner.target_stride, inner.source_stride)
        target += outer.target_stride
        source += outer.source_stride


cdef void copy_in_strips(
    Item* kind, char* target, const char* source, Axis along, Axis across
) noexcept nogil:
    cdef int64_t left = along.extent
    while left > 0:
        along.extent = min(left, STRIP)
        copy_rows(kind, target, source, across, along)
        target += along.extent * along.target_stride
        source += along.extent * along.source_stride
        left -= along.extent


cdef inline void transpose_vectors(
    Item* kind, char* target, const char* source, int64_t target_stride, int64_t source_stride
) noexcept nogil:
    """Transposes a square whose rows are one vector each."""
    cdef Vector rows[16]
    cdef Vector mixed[16]
    cdef int lanes = sizeof(Vector) // sizeof(Item), half = lanes // 2, row, _
    for row in range(lanes):
        memcpy(&rows[row], source + row * source_stride, sizeof(Vector))
    if Item is not Wide:
        for _ in range(trailing_zeros(lanes)):
            for row in range(half):
                mixed[2 * row] = interleave(rows[row], rows[row + half], sizeof(Item), 0)
                mixed[2 * row + 1] = interleave(rows[row], rows[row + half], sizeof(Item), 1)
            for row in range(lanes):
                rows[row] = mixed[row]
    for row in range(lanes):
        memcpy(target + row * target_stride, &rows[row], sizeof(Vector))


cdef inline void transpose_squares(
    Item* kind, char* target, const char* source, int64_t target_stride, int64_t source_stride,
    int64_t source_rows, int64_t target_rows,
) noexcept nogil:
    """Both counts are at least a vector's lanes. The last squares overlap their neighbours."""
    cdef int64_t size = sizeof(Item), lanes = sizeof(Vector) // sizeof(Item), i, j, row, column
    for i in range((source_rows + lanes - 1) // lanes):
        row = min(i * lanes, source_rows - lanes)
        for j in range((target_rows + lanes - 1) // lanes):
            column = min(j * lanes, target_rows - lanes)
            transpose_vectors(
                kind, target + column * target_stride + row * size,
                source + row * source_stride + column * size, target_stride, source_stride,
            )


cdef void transpose_tile(
    Item* kind, char* target, const char* source, int64_t target_stride, int64_t source_stride,
    int64_t source_rows, int64_t target_rows,
) noexcept nogil:
    cdef char staged[CACHE_LINE * CACHE_LINE]
    cdef int64_t side = CACHE_LINE // sizeof(Item), row
    if source_rows < side or target_rows < side:
        transpose_squares(
            kind, target, source, target_stride, source_stride, source_rows, target_rows
        )
    elif target_stride % 512:
        transpose_squares(kind, target, source, target_stride, source_stride, side, side)
    else:  # these rows compete for a few cache sets, so visit each only once
        transpose_squares(kind, staged, source, CACHE_LINE, source_stride, side, side)
        for row in range(side):
            memcpy(target + row * target_stride, staged + row * CACHE_LINE, CACHE_LINE)


cdef void transpose(
    Item* kind, char* target, const char* source, Axis outer, Axis inner
) noexcept nogil:
    """The source is contiguous along `outer` and the target along `inner`."""
    cdef int64_t size = sizeof(Item), side = CACHE_LINE // size, lanes = sizeof(Vector) // size
    # Walk down the longer axis in panels a few cache lines wide. No hardware prefetcher follows
    # the array that is crossed this way.
    cdef bint crosses_source = inner.extent >= outer.extent
    cdef Axis down = inner if crosses_source else outer
    cdef Axis across = outer if crosses_source else inner
    cdef int64_t crossed_stride = down.source_stride if crosses_source else down.target_stride
    cdef int64_t panel = 0, panel_end, i, j, height, width, row
    cdef char* to
    cdef const char* origin
    cdef const char* ahead
    while panel < across.extent:
        panel_end = min(panel + PANEL_BYTES // size, across.extent)
        i = 0
        while i < down.extent:
            i = min(i, down.extent - lanes)
            height = min(side, down.extent - i)
            j = panel
            while j < panel_end:
                j = min(j, across.extent - lanes)
                width = min(side, across.extent - j)
                to = target + i * down.target_stride + j * across.target_stride
                origin = source + i * down.source_stride + j * across.source_stride
                ahead = (origin if crosses_source else <const char*>to) + width * size - 1
                for row in range(side, min(2 * side, down.extent - i)):
                    prefetch(ahead + row * crossed_stride)
                transpose_tile(
                    kind, to, origin, outer.target_stride, inner.source_stride,
                    height if crosses_source else width, width if crosses_source else height,
                )
                j += width
            i += height
        panel = panel_end


cdef void copy_plane(
    Item* kind, char* target, const char* source, Axis outer, Axis inner
) noexcept nogil:
    cdef int64_t size = sizeof(Item)
    cdef bint crosswise = 0 < llabs(outer.source_stride) < llabs(inner.source_stride)
    if (
        crosswise and outer.source_stride == size == inner.target_stride
        and min(outer.extent, inner.extent) * size >= <int64_t>sizeof(Vector)
    ):
        transpose(kind, target, source, outer, inner)
    elif inner.extent < SHORT_ROW and inner.extent < outer.extent:
        copy_in_strips(kind, target, source, outer, inner)
    elif crosswise:
        copy_in_strips(kind, target, source, inner, outer)
    else:
        copy_rows(kind, target, source, outer, inner)


cdef void copy_axes(
    char* target, const char* source, int itemsize, const Axis* axes, int ndim
) noexcept nogil:
    cdef int64_t i
    if ndim > 2:
        for i in range(axes.extent):
            copy_axes(
                target + i * axes.target_stride, source + i * axes.source_stride,
                itemsize, axes + 1, ndim - 1,
            )
        return
    cdef Axis outer = axes[0] if ndim == 2 else Axis(1, 0, 0)
    cdef Axis inner = axes[ndim - 1] if ndim else Axis(1, 0, 0)
    if itemsize == 1:
        copy_plane(<uint8_t*>NULL, target, source, outer, inner)
    elif itemsize == 2:
        copy_plane(<uint16_t*>NULL, target, source, outer, inner)
    elif itemsize == 4:
        copy_plane(<uint32_t*>NULL, target, source, outer, inner)
    elif itemsize == 8:
        copy_plane(<uint64_t*>NULL, target, source, outer, inner)
    else:
        copy_plane(<Wide*>NULL, target, source, outer, inner)


cdef void arrange_axes(Copy* copy) noexcept nogil:
    """Leaves the target's densest axis last, and the source's next to it."""
    cdef Axis* axes = copy.axes
    cdef int i, j, last = 0
    for i in range(1, copy.ndim):
        j = i
        while j and llabs(axes[j - 1].target_stride) < llabs(axes[j].target_stride):
            axes[j - 1], axes[j] = axes[j], axes[j - 1]
            j -= 1
    for i in range(1, copy.ndim):
        if (
            axes[last].target_stride == axes[i].target_stride * axes[i].extent
            and axes[last].source_stride == axes[i].source_stride * axes[i].extent
        ):
            axes[i].extent *= axes[last].extent
        else:
            last += 1
        axes[last] = axes[i]
    copy.ndim = last + 1
    for i in range(last - 1):
        if 0 < llabs(axes[i].source_stride) < llabs(axes[i + 1].source_stride):
            axes[i], axes[i + 1] = axes[i + 1], axes[i]


cdef int longest_axis(const Copy* copy) noexcept nogil:
    cdef int longest = 0, i
    for i in range(1, copy.ndim):
        if copy.axes[i].extent > copy.axes[longest].extent:
            longest = i
    return longest


cdef int copy_slice(
    Workspace* space, const void* argument, int64_t first, int64_t last
) noexcept nogil:
    cdef const Copy* copy = <const Copy*>argument
    cdef Axis axes[MAX_AXES]
    memcpy(axes, copy.axes, copy.ndim * sizeof(Axis))
    cdef Axis* cut = &axes[longest_axis(copy)]
    cut.extent = last - first
    copy_axes(
        copy.target + first * cut.target_stride, copy.source + first * cut.source_stride,
        copy.itemsize, axes, copy.ndim,
    )
    return 0


cdef int run_copy(Workspace* space, Copy* copy) noexcept nogil:
    cdef int64_t size = copy.itemsize
    cdef int i
    if copy.ndim > 1:
        arrange_axes(copy)
    for i in range(copy.ndim):
        size *= copy.axes[i].extent
    if size < THREADED_BYTES or space.failed_chunk != NULL:
        copy_axes(copy.target, copy.source, copy.itemsize, copy.axes, copy.ndim)
        return 0
    cdef int64_t count = copy.axes[longest_axis(copy)].extent
    cdef Loop loop = Loop(copy_slice, copy, count, <double>size / (count * COPY_RATE), 256, True)
    return run_loop(space, &loop)
