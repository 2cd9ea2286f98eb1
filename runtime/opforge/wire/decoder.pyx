# cython: auto_pickle=False
"""Messages to values. Nothing that a message says is trusted."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from ..memory cimport new_array
from ..system cimport align_up, multiply_overflows
from .cursor cimport Cursor, advance, take, take_byte, take_double, take_word
from .layout cimport (
    DEPTH_LIMIT, DIMENSION_LIMIT, LARGE_ALIGNMENT, SMALL_ALIGNMENT, SPELLED_DTYPE, VALUE_LIMIT,
    Prefix, Tag, checked_prefix, is_detached,
)
from .spans cimport copy, new_bytes, view_of

import numpy as np

from ..containers import LoDTensor, SelectedRows
from ..dtypes import dtype_named
from .checksum import CHECKSUM_SIZE, check_file_image
from .elements import NUMBERS, check_elements, dtype_spelled
from .encoder import bytes_head

cnp.import_array()

cdef list number_dtypes = [None] * len(NUMBERS)  # each is looked up when it is first met


cdef enum Mode:
    COPY  # the source is a whole message, and the value gets memory of its own
    VIEW  # the source is a whole message, and arrays point into it
    STREAM  # the source is a head, and the caller fills in the payloads after it


cdef int check_padding(const char* padding, size_t size) except -1:
    cdef size_t index
    for index in range(size):
        if padding[index]:
            raise ValueError("damaged data: padding is not zero")
    return 0


def check_received_padding(bytes padding):
    check_padding(padding, len(padding))


cdef inline size_t padding_before(Cursor* cursor, size_t alignment) noexcept:
    return align_up(cursor.position, alignment) - cursor.position


cdef inline int skip_padding(Cursor* cursor, size_t alignment) except -1:
    cdef size_t size = padding_before(cursor, alignment)
    return check_padding(take(cursor, size), size)


@cython.final
@cython.no_gc
cdef class Parser:
    """Builds a value in one pass. Checks that need the payloads wait until `finish`."""

    cdef Mode mode
    cdef Py_buffer source
    cdef Cursor head, body
    cdef int values, depth
    cdef list buffers
    cdef list checks  # each is a function and its arguments
    cdef object value

    def __dealloc__(self):
        PyBuffer_Release(&self.source)

    cdef int parse(self, object source, Mode mode) except -1:
        PyObject_GetBuffer(source, &self.source, PyBUF_SIMPLE)
        cdef const char* message = <char*>self.source.buf
        cdef Prefix prefix = checked_prefix(message, self.source.len)
        cdef uint64_t size = self.source.len
        cdef uint64_t expected = prefix.head_size if mode == STREAM else prefix.total_size
        if size < expected:
            raise ValueError(f"truncated data: there are {size:,} of {expected:,} bytes")
        if size > expected:
            if mode == STREAM or size - expected != CHECKSUM_SIZE:
                raise ValueError(f"damaged data: {size - expected:,} bytes follow the end")
            check_file_image(view_of(self, message, size, False))
        self.mode, self.buffers, self.checks = mode, [], []
        self.head = Cursor(message, sizeof(Prefix), prefix.head_size)
        self.body = Cursor(message, prefix.head_size, prefix.total_size)
        self.value = self.take_value()
        if prefix.total_size > prefix.head_size:
            skip_padding(&self.head, LARGE_ALIGNMENT)
        if self.head.position < self.head.end or self.body.position < self.body.end:
            raise ValueError("damaged data: the message is longer than its value")
        return 0

    cdef object finish(self):
        for check, arguments in self.checks:
            check(*arguments)
        return self.value

    cdef const char* take_detached(self, uint64_t size) except? NULL:
        """The next payload after the head, or NULL if it is yet to arrive."""
        if self.mode != STREAM:
            skip_padding(&self.body, LARGE_ALIGNMENT)
            return take(&self.body, size)
        cdef size_t padding_size = padding_before(&self.body, LARGE_ALIGNMENT)
        advance(&self.body, padding_size)
        advance(&self.body, size)
        if padding_size:
            padding = new_bytes(padding_size)
            self.fill(padding, PyBytes_AS_STRING(padding), NULL, padding_size)
            self.checks.append((check_received_padding, (padding,)))
        return NULL

    cdef int fill(self, object owner, char* data, const char* payload, size_t size) except -1:
        if payload == NULL:
            self.buffers.append(view_of(owner, data, size, True))
        else:
            copy(data, payload, size)
        return 0

    cdef inline int take_tag(self) except -1:
        self.values += 1
        if self.values > VALUE_LIMIT:
            raise ValueError(f"the data holds more than the limit of {<int>VALUE_LIMIT:,} values")
        return take_byte(&self.head)

    cdef object take_value(self):
        cdef int tag = self.take_tag()
        if tag == Tag.ARRAY or tag == Tag.COLUMN_MAJOR_ARRAY:
            return self.take_array(tag)
        if tag == Tag.STR:
            return self.take_text()
        if tag == Tag.INT:
            return <int64_t>take_word(&self.head)
        if tag == Tag.FLOAT:
            return take_double(&self.head)
        if tag == Tag.DICT or tag == Tag.LIST or tag == Tag.TUPLE:
            return self.take_collection(tag)
        if tag == Tag.NONE:
            return None
        if tag == Tag.FALSE or tag == Tag.TRUE:
            return tag == Tag.TRUE
        if tag == Tag.BYTES:
            return self.take_bytes()
        if tag == Tag.BIG_INT:
            return self.take_big_int()
        if tag == Tag.COMPLEX:
            real = take_double(&self.head)
            return complex(real, take_double(&self.head))
        if tag == Tag.SCALAR:
            return self.take_scalar()
        if tag == Tag.SELECTED_ROWS:
            return self.take_selected_rows()
        if tag == Tag.LOD_TENSOR:
            return self.take_lod_tensor()
        raise ValueError(f"damaged data: unknown kind {tag} at offset {self.head.position - 1:,}")

    cdef str take_text(self):
        cdef uint64_t size = take_word(&self.head)
        cdef const char* text = take(&self.head, size)
        try:
            return PyUnicode_DecodeUTF8(text, size, "surrogatepass")
        except UnicodeDecodeError as error:
            raise ValueError(f"damaged data: text is not UTF-8 ({error.reason})") from None

    cdef object take_big_int(self):
        cdef uint64_t size = take_word(&self.head)
        return int.from_bytes(take(&self.head, size)[:size], "little", signed=True)

    cdef bytes take_bytes(self):
        cdef uint64_t size = take_word(&self.head)
        if not is_detached(size, self.depth == 0):
            return take(&self.head, size)[:size]
        cdef const char* payload = self.take_detached(size)
        cdef bytes value = new_bytes(size)
        self.fill(value, PyBytes_AS_STRING(value), payload, size)
        return value

    cdef uint64_t take_count(self) except? 0:
        cdef uint64_t count = take_word(&self.head)
        if count > <uint64_t>(VALUE_LIMIT - self.values):
            raise ValueError(f"the data holds more than the limit of {<int>VALUE_LIMIT:,} values")
        return count

    cdef object take_collection(self, int tag):
        if self.depth == DEPTH_LIMIT:
            raise ValueError(f"the data is nested more than the limit of {self.depth} deep")
        self.depth += 1
        # Collections grow item by item, so a false count allocates nothing.
        cdef uint64_t count = self.take_count()
        cdef object collection
        if tag == Tag.DICT:
            collection = self.take_dict(count)
        else:
            collection = [self.take_value() for _ in range(count)]
        self.depth -= 1
        return tuple(collection) if tag == Tag.TUPLE else collection

    cdef dict take_dict(self, uint64_t count):
        cdef dict entries = {}
        cdef uint64_t index
        for index in range(count):
            key = self.take_text()
            entries[key] = self.take_value()
            if <uint64_t>len(entries) == index:
                raise ValueError(f"damaged data: a dict repeats the key {key[:40]!r}")
        return entries

    cdef cnp.dtype take_dtype(self):
        cdef int code = take_byte(&self.head)
        if code == SPELLED_DTYPE:
            return dtype_spelled(self.take_text())
        if code >= len(number_dtypes):
            raise ValueError(f"damaged data: unknown dtype {code}")
        if number_dtypes[code] is None:
            number_dtypes[code] = dtype_named(NUMBERS[code])
        return number_dtypes[code]

    cdef object take_scalar(self):
        cdef cnp.dtype dtype = self.take_dtype()
        if cnp.PyTypeNum_ISSTRING(dtype.type_num):
            raise ValueError(f"damaged data: a scalar of dtype {dtype}")
        cdef const char* payload = take(&self.head, dtype.itemsize)
        cdef cnp.ndarray scalar = new_array(0, NULL, NULL, dtype)
        copy(cnp.PyArray_BYTES(scalar), payload, dtype.itemsize)
        if dtype.type_num == cnp.NPY_BOOL:
            check_elements(scalar)
        return scalar[()]

    cdef cnp.ndarray take_array(self, int tag):
        cdef cnp.dtype dtype = self.take_dtype()
        cdef int axis, step, ndim = take_byte(&self.head)
        cdef cnp.npy_intp shape[DIMENSION_LIMIT]
        cdef cnp.npy_intp strides[DIMENSION_LIMIT]
        if ndim > DIMENSION_LIMIT:
            raise ValueError(f"damaged data: an array of {ndim} dimensions")
        for axis in range(ndim):
            shape[axis] = take_word(&self.head)

        cdef int64_t extent = dtype.itemsize  # as in NumPy, a zero does not excuse an overflow
        cdef bint empty = False
        for step in range(ndim):
            axis = ndim - 1 - step if tag == Tag.ARRAY else step
            strides[axis] = extent
            empty |= shape[axis] == 0
            if shape[axis] < 0 or multiply_overflows(extent, max(shape[axis], 1), &extent):
                raise ValueError("damaged data: an array's shape is too large for any machine")
        cdef uint64_t size = 0 if empty else extent

        cdef const char* payload
        if is_detached(size, False):
            payload = self.take_detached(size)
        else:
            skip_padding(&self.head, SMALL_ALIGNMENT)
            payload = take(&self.head, size)

        cdef cnp.ndarray array
        if self.mode == VIEW:
            array = np.ndarray(
                [shape[axis] for axis in range(ndim)],
                dtype,
                <object>self.source.obj,
                payload - self.head.message,
                order="C" if tag == Tag.ARRAY else "F",
            )
        else:
            array = new_array(ndim, shape, NULL if empty else strides, dtype)
            self.fill(array, cnp.PyArray_BYTES(array), payload, size)
        if dtype.type_num == cnp.NPY_BOOL or dtype.type_num == cnp.NPY_UNICODE:
            self.checks.append((check_elements, (array,)))
        return array

    cdef cnp.ndarray take_field(self, bint holds_indices):
        """An array inside a container."""
        cdef int tag = self.take_tag()
        if tag != Tag.ARRAY and tag != Tag.COLUMN_MAJOR_ARRAY:
            raise ValueError(f"damaged data: a container holds kind {tag} in place of an array")
        cdef cnp.ndarray array = self.take_array(tag)
        if array.dtype != np.int64 if holds_indices else array.dtype.kind in "SUMm":
            raise ValueError(f"damaged data: a container holds an array of {array.dtype}")
        return array

    cdef object take_selected_rows(self):
        cdef uint64_t height = take_word(&self.head)
        if height > <uint64_t>INT64_MAX:
            raise ValueError(f"damaged data: a height of {height:,}")
        rows = self.take_field(True)
        return self.container(SelectedRows, (rows, self.take_field(False), height))

    cdef object take_lod_tensor(self):
        lod = [self.take_field(True) for _ in range(self.take_count())]
        return self.container(LoDTensor, (self.take_field(False), lod))

    cdef object container(self, object kind, tuple arguments):
        """Its constructor validates the contents, so it runs once they have arrived."""
        container = kind.__new__(kind)
        self.checks.append((container.__init__, arguments))
        return container


@cython.final
cdef class Decoder:
    """Decodes a message whose payloads are still to arrive.

    `Decoder(head)` takes the first `head_size` bytes of the message, prefix included, as any
    bytes-like object, and keeps no hold on them. It raises `ValueError` if they are damaged, and
    allocates the payloads: at most the total that `read_prefix` reported.

    `buffers` is a list of writable, non-empty memoryviews of bytes. The rest of the message,
    `total_size - head_size` bytes with its padding, fills them exactly, in order.
    """

    cdef Parser parser
    cdef readonly list buffers

    def __cinit__(self, head):
        self.parser = Parser.__new__(Parser)
        self.parser.parse(head, STREAM)
        PyBuffer_Release(&self.parser.source)
        self.buffers = self.parser.buffers

    def finish(self):
        """Return the value, or raise `ValueError`. Call it only once every buffer is full."""
        return self.parser.finish()


def loads(data):
    """Return the value in `data`, a bytes-like object from `dumps` or the contents of a saved file.

    The value shares no memory with `data`. Damaged data raises `ValueError`.
    """
    cdef Parser parser = Parser.__new__(Parser)
    parser.parse(data, COPY)
    return parser.finish()


def view(message):
    """As `loads`, but arrays point into `message` and keep it alive."""
    cdef Parser parser = Parser.__new__(Parser)
    parser.parse(message, VIEW)
    return parser.finish()


def bytes_length(head):
    """Return `n` if `head` starts a message that is one `bytes` of length `n`, else `None`.

    The payload is then the `n` bytes that follow the head, and ends the message. Nothing is
    allocated for it. Raises `ValueError` if such a head is damaged.
    """
    cdef bytes start = bytes(head[: 2 * LARGE_ALIGNMENT])  # more than any such head
    cdef Cursor cursor = Cursor(start, 0, len(start))
    advance(&cursor, sizeof(Prefix))
    if take_byte(&cursor) != Tag.BYTES:
        return None
    size = take_word(&cursor)
    if start != bytes_head(size):
        raise ValueError(f"damaged data: the head does not suit a value of {size:,} bytes")
    return size
