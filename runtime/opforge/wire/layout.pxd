# The constants of the format. Saved files depend on them: add, but never change.

from libc.stdint cimport uint16_t, uint64_t


cdef struct Prefix:
    char magic[6]
    uint16_t version
    uint64_t head_size
    uint64_t total_size


cdef enum Tag:
    NONE = 0
    FALSE = 1
    TRUE = 2
    INT = 3
    BIG_INT = 4
    FLOAT = 5
    COMPLEX = 6
    STR = 7
    BYTES = 8
    LIST = 9
    TUPLE = 10
    DICT = 11
    SCALAR = 12
    ARRAY = 13
    COLUMN_MAJOR_ARRAY = 14
    SELECTED_ROWS = 15
    LOD_TENSOR = 16


cdef enum:
    SPELLED_DTYPE = 255  # the dtype's code when its name follows
    LARGE_PAYLOAD = 16 << 10  # from this size up, a payload comes after the head
    LARGE_ALIGNMENT = 64
    SMALL_ALIGNMENT = 16  # of an array's elements inside the head
    DIMENSION_LIMIT = 64
    DEPTH_LIMIT = 128
    VALUE_LIMIT = 1 << 26
    SIZE_LIMIT_BITS = 48


cdef inline bint is_detached(uint64_t size, bint is_whole_value) noexcept:
    # A message that is one `bytes` always ends in its payload, so that a file can stand in for it.
    return size >= LARGE_PAYLOAD or (is_whole_value and size > 0)


cdef int write_prefix(char* message, uint64_t head_size, uint64_t total_size) except -1
cdef Prefix checked_prefix(const char* message, size_t available) except *
