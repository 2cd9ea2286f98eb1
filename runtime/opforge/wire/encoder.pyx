# cython: auto_pickle=False
"""Values to messages."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DATA
from libc.stdint cimport INT64_MAX, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ..system cimport align_up
from .layout cimport (
    DEPTH_LIMIT, LARGE_ALIGNMENT, SIZE_LIMIT_BITS, SMALL_ALIGNMENT, SPELLED_DTYPE, VALUE_LIMIT,
    Prefix, Tag, is_detached, write_prefix,
)
from .spans cimport copy, new_bytes, view_of

import numpy as np

from ..containers import LoDTensor, SelectedRows
from .elements import NUMBERS, code_or_spelling, packed
from .layout import MAX_SIZE
from .stand_ins import stand_in


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)


cdef enum:
    FIRST_CAPACITY = 4096
    PLAIN_TYPES = 32  # above every built-in type number

cnp.import_array()

# By NumPy's type number, the code of each dtype whose elements need no check; else 0.
cdef uint8_t plain_codes[PLAIN_TYPES]
for character in np.typecodes["AllInteger"] + "efdFD":
    plain_codes[np.dtype(character).num] = NUMBERS.index(np.dtype(character).name)

cdef object zeros = memoryview(bytes(LARGE_ALIGNMENT))


@cython.final
cdef class Encoded:
    """A message in pieces: `head`, then each of `buffers`, with nothing between them.

    `head` is `bytes`, and starts with the prefix. `buffers` is a list of read-only, non-empty
    memoryviews of bytes: the large payloads, and any padding between them. They share the value's
    memory, so it must not change until they are sent. `nbytes` is the size of all the pieces.
    """

    cdef readonly bytes head
    cdef readonly list buffers
    cdef readonly uint64_t nbytes


@cython.final
@cython.no_gc
cdef class Writer:
    cdef char* head
    cdef size_t head_size, capacity
    cdef list buffers
    cdef uint64_t buffers_size
    cdef int values, depth
    cdef PyObject* ancestors[DEPTH_LIMIT]

    def __cinit__(self):
        self.buffers = []
        self.reserve(sizeof(Prefix))

    def __dealloc__(self):
        PyMem_Free(self.head)

    cdef inline char* reserve(self, size_t size) except NULL:
        if self.head_size + size > self.capacity:
            self.grow(self.head_size + size)
        self.head_size += size
        return self.head + self.head_size - size

    cdef int grow(self, size_t needed) except -1:
        cdef size_t capacity = max(needed, 2 * self.capacity, <size_t>FIRST_CAPACITY)
        cdef void* grown = PyMem_Realloc(self.head, capacity)
        if grown == NULL:
            raise MemoryError
        self.head, self.capacity = <char*>grown, capacity
        return 0

    cdef inline int put(self, const void* data, size_t size) except -1:
        memcpy(self.reserve(size), data, size)
        return 0

    cdef inline int put_byte(self, uint8_t byte) except -1:
        return self.put(&byte, 1)

    cdef inline int put_word(self, uint64_t word) except -1:
        return self.put(&word, sizeof(word))

    cdef inline int put_double(self, double number) except -1:
        return self.put(&number, sizeof(number))

    cdef int put_sized(self, const void* data, size_t size) except -1:
        self.put_word(size)
        return self.put(data, size)

    cdef int put_text(self, str text) except -1:
        cdef Py_ssize_t size = len(text)
        if PyUnicode_IS_ASCII(text):
            return self.put_sized(PyUnicode_DATA(text), size)
        cdef bytes encoded = text.encode("utf-8", "surrogatepass")
        return self.put_sized(<char*>encoded, len(encoded))

    cdef int pad(self, size_t alignment) except -1:
        cdef size_t size = align_up(self.head_size, alignment) - self.head_size
        memset(self.reserve(size), 0, size)
        return 0

    cdef int detach(self, object owner, const char* data, size_t size) except -1:
        cdef size_t padding = align_up(self.buffers_size, LARGE_ALIGNMENT) - self.buffers_size
        if padding:
            self.buffers.append(zeros[:padding])
        self.buffers.append(view_of(owner, data, size, False))
        self.buffers_size += padding + size
        return 0

    cdef inline int count(self) except -1:
        self.values += 1
        if self.values > VALUE_LIMIT:
            raise ValueError(f"cannot serialise more than {<int>VALUE_LIMIT:,} values at once")
        return 0

    cdef int put_value(self, object value) except -1:
        self.count()
        if not self.put_known(value):
            self.put_known(stand_in(value))
        return 0

    cdef bint put_known(self, object value) except -1:
        """Writes nothing, and returns False, for a type that the format does not have."""
        cdef type kind = type(value)
        if kind is cnp.ndarray:
            self.put_array(value)
        elif kind is str:
            self.put_byte(Tag.STR)
            self.put_text(value)
        elif kind is int:
            self.put_int(value)
        elif kind is float:
            self.put_byte(Tag.FLOAT)
            self.put_double(value)
        elif kind is dict or kind is list or kind is tuple:
            self.put_collection(value)
        elif value is None:
            self.put_byte(Tag.NONE)
        elif kind is bool:
            self.put_byte(Tag.TRUE if value else Tag.FALSE)
        elif kind is bytes:
            self.put_bytes(value)
        elif kind is complex:
            self.put_byte(Tag.COMPLEX)
            self.put_double(value.real)
            self.put_double(value.imag)
        # A container is built afresh, to check fields that may have changed since it was made.
        elif kind is SelectedRows:
            self.put_selected_rows(SelectedRows(value.rows, value.value, value.height))
        elif kind is LoDTensor:
            self.put_lod_tensor(LoDTensor(value.values, value.lod))
        elif isinstance(value, np.generic) and not isinstance(value, (str, bytes)):
            self.put_scalar(np.asarray(value))
        else:
            return False
        return True

    cdef int put_int(self, object value) except -1:
        cdef int overflow
        cdef long long small = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow:
            self.put_byte(Tag.INT)
            return self.put_word(small)
        cdef bytes digits = value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
        self.put_byte(Tag.BIG_INT)
        return self.put_sized(<char*>digits, len(digits))

    cdef int put_bytes(self, bytes value) except -1:
        self.put_byte(Tag.BYTES)
        if not is_detached(len(value), self.depth == 0):
            return self.put_sized(<char*>value, len(value))
        self.put_word(len(value))
        return self.detach(value, value, len(value))

    cdef int put_collection(self, object collection) except -1:
        cdef int level
        for level in range(self.depth):
            if self.ancestors[level] == <PyObject*>collection:
                raise ValueError(
                    f"cannot serialise a {type(collection).__name__} that contains itself"
                )
        if self.depth == DEPTH_LIMIT:
            raise ValueError(f"cannot serialise a value nested more than {self.depth} deep")
        self.ancestors[self.depth] = <PyObject*>collection
        self.depth += 1
        if type(collection) is dict:
            self.put_dict(collection)
        else:
            self.put_byte(Tag.LIST if type(collection) is list else Tag.TUPLE)
            self.put_items(tuple(collection))  # another thread may resize a list
        self.depth -= 1
        return 0

    cdef int put_items(self, tuple items) except -1:
        self.put_word(len(items))
        for item in items:
            self.put_value(item)
        return 0

    cdef int put_dict(self, dict entries) except -1:
        self.put_byte(Tag.DICT)
        self.put_word(len(entries))
        for key, item in entries.items():
            if type(key) is np.str_:
                key = stand_in(key)
            elif type(key) is not str:
                raise TypeError(
                    f"cannot serialise a dict with the {type(key).__name__} key {key!r}: "
                    "keys must be str"
                )
            self.put_text(key)
            try:
                self.put_value(item)
            except TypeError as error:
                error.add_note(f"under the key {key!r}")
                raise
        return 0

    cdef int put_dtype(self, cnp.dtype dtype) except -1:
        name = code_or_spelling(dtype if dtype.isnative else dtype.newbyteorder("="))
        if type(name) is int:
            return self.put_byte(name)
        self.put_byte(SPELLED_DTYPE)
        return self.put_text(name)

    cdef int put_scalar(self, cnp.ndarray scalar) except -1:
        self.put_byte(Tag.SCALAR)
        self.put_dtype(scalar.dtype)
        return self.put(cnp.PyArray_DATA(scalar), cnp.PyArray_ITEMSIZE(scalar))

    cdef int put_array(self, cnp.ndarray array) except -1:
        cdef size_t size = cnp.PyArray_NBYTES(array), tag_position = self.head_size
        cdef int number = cnp.PyArray_TYPE(array)
        cdef uint8_t code = plain_codes[number] if 0 <= number < PLAIN_TYPES else 0
        if size > <uint64_t>1 << SIZE_LIMIT_BITS:  # a broadcast array, which must not be copied
            raise ValueError(f"an array of {size:,} bytes is over the limit of {MAX_SIZE:,}")
        self.put_byte(Tag.ARRAY)
        if code:
            self.put_byte(code)
        else:
            self.put_dtype(array.dtype)
        if not (code and cnp.PyArray_ISONESEGMENT(array) and cnp.PyArray_ISNOTSWAPPED(array)):
            array = packed(array)
        if not cnp.PyArray_IS_C_CONTIGUOUS(array):
            self.head[tag_position] = Tag.COLUMN_MAJOR_ARRAY
        self.put_byte(array.ndim)
        cdef int axis
        for axis in range(array.ndim):
            self.put_word(array.shape[axis])
        if is_detached(size, False):
            return self.detach(array, cnp.PyArray_BYTES(array), size)
        self.pad(SMALL_ALIGNMENT)
        return self.put(cnp.PyArray_DATA(array), size)

    cdef int put_selected_rows(self, object sparse) except -1:
        if sparse.height > INT64_MAX:
            raise ValueError(f"cannot serialise a height of {sparse.height}: it must fit int64")
        self.put_byte(Tag.SELECTED_ROWS)
        self.put_word(sparse.height)
        self.put_value(sparse.rows)
        return self.put_value(sparse.value)

    cdef int put_lod_tensor(self, object ragged) except -1:
        self.put_byte(Tag.LOD_TENSOR)
        self.put_items(tuple(ragged.lod))
        return self.put_value(ragged.values)

    cdef bytes finish(self, uint64_t room):
        """The head, followed by `room` uninitialised bytes."""
        if self.buffers_size:
            self.pad(LARGE_ALIGNMENT)
        write_prefix(self.head, self.head_size, self.head_size + self.buffers_size)
        cdef bytes message = new_bytes(self.head_size + room)
        copy(PyBytes_AS_STRING(message), self.head, self.head_size)
        return message


def encode(value):
    """Return the message for `value` as an `Encoded`, without copying large contiguous payloads.

    Raises `TypeError` for a type that cannot travel, and `ValueError` for a cycle, an invalid
    container or a value past the format's limits.
    """
    cdef Writer writer = Writer.__new__(Writer)
    writer.put_value(value)
    cdef Encoded encoded = Encoded.__new__(Encoded)
    encoded.head = writer.finish(0)
    encoded.buffers = writer.buffers
    encoded.nbytes = writer.head_size + writer.buffers_size
    return encoded


def dumps(value):
    """Return `value` as bytes that `loads` reads back. Nothing is pickled.

    A value is an array, a NumPy scalar, `SelectedRows`, `LoDTensor`, `bytes`, `str`, a number,
    `None`, or a list, tuple or string-keyed dict of these. Anything else raises `TypeError`.
    """
    cdef Writer writer = Writer.__new__(Writer)
    writer.put_value(value)
    cdef bytes message = writer.finish(writer.buffers_size)
    cdef char* end = PyBytes_AS_STRING(message) + writer.head_size
    cdef Py_buffer* piece
    for buffer in writer.buffers:
        piece = PyMemoryView_GET_BUFFER(buffer)
        copy(end, <char*>piece.buf, piece.len)
        end += piece.len
    return message


def bytes_head(size):
    """Return the head of a `bytes` value of `size` bytes. The payload follows it, unpadded.

    `bytes_head(len(data)) + data == dumps(data)`, whatever the size.
    """
    if not 0 <= size <= MAX_SIZE:
        raise ValueError(f"a size of {size:,} bytes is outside the limit of {MAX_SIZE:,}")
    cdef Writer writer = Writer.__new__(Writer)
    writer.put_byte(Tag.BYTES)
    writer.put_word(size)
    writer.buffers_size = size
    return writer.finish(0)
