# The bounds-checked reader. Every byte that the decoder looks at comes through `advance`.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


cdef struct Cursor:
    const char* message
    uint64_t position
    uint64_t end


cdef inline uint64_t advance(Cursor* cursor, uint64_t size) except? 0:
    """Steps over `size` bytes, and returns where in the message they start."""
    cdef uint64_t start = cursor.position
    if size > cursor.end - start:
        raise ValueError(
            f"damaged data: {size:,} bytes are needed at offset {start:,}, "
            f"but {cursor.end - start:,} are left"
        )
    cursor.position += size
    return start


cdef inline const char* take(Cursor* cursor, uint64_t size) except NULL:
    return cursor.message + advance(cursor, size)


cdef inline int take_byte(Cursor* cursor) except -1:
    return <uint8_t>take(cursor, 1)[0]


cdef inline uint64_t take_word(Cursor* cursor) except? 0:
    cdef uint64_t word
    memcpy(&word, take(cursor, sizeof(word)), sizeof(word))
    return word


cdef inline double take_double(Cursor* cursor) except? 0:
    cdef double number
    memcpy(&number, take(cursor, sizeof(number)), sizeof(number))
    return number
