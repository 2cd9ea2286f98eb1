"""Runs a `cython` body over a batch: in order, on the calling thread and with the GIL.

A body may keep its memoryviews, so all the memory that it sees belongs to NumPy arrays.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int64_t

from .abi cimport MAX_CORE_DIMS, MAX_OPERANDS
from .body_abi cimport Body, Walk
from .job cimport MAX_BATCH_DIMS, Job, Operand

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyArray_Type
    object PyArray_NewFromDescr(  # steals `descr`
        PyTypeObject* subtype, cnp.dtype descr, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, PyObject* parent,
    )


cdef enum:
    SCALARS_PER_RUN = 256  # signals are handled between runs


cdef struct Cursor:
    Walk walk  # first, so that `next_run` can find the rest
    int operand_count
    int ndim  # at least 1
    int64_t longest_run
    int64_t last_run  # 0 before the first
    int64_t shape[MAX_BATCH_DIMS]
    int64_t position[MAX_BATCH_DIMS]
    int64_t strides[MAX_BATCH_DIMS][MAX_OPERANDS]


cdef int walk_batch(const Job* job) except -1:
    cdef Cursor cursor
    cdef int dims[MAX_BATCH_DIMS]
    cdef int index
    cdef const Operand* operand
    open_cursor(&cursor, job, dims)
    arrays, elements, copies = [], [None] * job.operand_count, []
    for index in range(job.operand_count):
        operand = &job.operands[index]
        array = None
        if operand.data != NULL:
            given = whole_array(operand, &cursor, dims)
            array = packed(given, operand)
            if operand.zeroed:
                cnp.PyArray_FillWithScalar(array, 0)
            if operand.writes and array is not given:
                copies.append((given, array))
            if operand.core_ndim:
                elements[index] = first_element(array, operand)
                cursor.longest_run = 1
        arrays.append(array)
        follow(&cursor, index, array)
    cursor.walk.elements = PySequence_Fast_ITEMS(elements)
    try:
        (<Body><void*>job.kernel.run)(&cursor.walk)
    finally:  # what a failed body wrote does not depend on the layout
        for given, array in copies:
            cnp.PyArray_CopyInto(given, array)
    return 0


cdef void open_cursor(Cursor* cursor, const Job* job, int* dims) noexcept:
    """Leaves in `dims` the job's dimension for each of the cursor's, or -1."""
    cdef int dim
    cursor.walk.next_run = next_run
    cursor.walk.values = job.values
    cursor.walk.absent = job.absent
    cursor.walk.dynamic = job.dynamic
    cursor.operand_count = job.operand_count
    cursor.longest_run = SCALARS_PER_RUN
    cursor.ndim = cursor.last_run = 0
    cursor.shape[0], dims[0] = 1, -1
    for dim in range(job.batch_ndim):
        if job.batch_shape[dim] == 0:
            cursor.ndim, cursor.shape[0], dims[0] = 1, 0, dim
            break
        if job.batch_shape[dim] > 1:
            cursor.shape[cursor.ndim], dims[cursor.ndim] = job.batch_shape[dim], dim
            cursor.ndim += 1
    cursor.ndim = max(cursor.ndim, 1)
    for dim in range(cursor.ndim):
        cursor.position[dim] = 0


cdef cnp.ndarray whole_array(const Operand* operand, const Cursor* cursor, const int* dims):
    """The cursor's dimensions, of size 1 where the operand is broadcast, and then its core."""
    cdef cnp.npy_intp shape[MAX_BATCH_DIMS + MAX_CORE_DIMS]
    cdef cnp.npy_intp strides[MAX_BATCH_DIMS + MAX_CORE_DIMS]
    cdef int dim
    for dim in range(cursor.ndim):
        shape[dim], strides[dim] = 1, 0
        if operand.batch_strides != NULL and dims[dim] >= 0:
            strides[dim] = operand.batch_strides[dims[dim]]
            shape[dim] = cursor.shape[dim] if strides[dim] else min(cursor.shape[dim], 1)
    for dim in range(operand.core_ndim):
        shape[cursor.ndim + dim] = operand.core_shape[dim]
        strides[cursor.ndim + dim] = operand.core_strides[dim]
    return view(
        <object>operand.owner if operand.owner != NULL else None,
        cnp.PyArray_DescrFromType(operand.type_number),
        cursor.ndim + operand.core_ndim, shape, strides, operand.data, operand.writes,
    )


cdef cnp.ndarray packed(cnp.ndarray array, const Operand* operand):
    """The array itself if a body can take its elements as they are, else a copy."""
    cdef int wanted = operand.type_number
    if wanted == cnp.NPY_FLOAT16 or cnp.PyTypeNum_ISUSERDEF(wanted):  # the latter is bfloat16
        wanted = cnp.NPY_FLOAT
    elif wanted == cnp.NPY_BOOL and operand.writes and operand.core_ndim:
        wanted = cnp.NPY_UBYTE  # copying back turns whatever was stored into 0 or 1
    if wanted == operand.type_number and has_contiguous_core(operand):
        return array
    if operand.reads:
        return array.astype(cnp.PyArray_DescrFromType(wanted), order="C")
    return cnp.PyArray_ZEROS(array.ndim, array.shape, wanted, False)


cdef bint has_contiguous_core(const Operand* operand) noexcept:
    cdef int64_t size = operand.itemsize
    cdef int dim
    for dim in reversed(range(operand.core_ndim)):
        if operand.core_shape[dim] > 1 and operand.core_strides[dim] != size:
            return False
        size *= operand.core_shape[dim]
    return True


cdef cnp.ndarray first_element(cnp.ndarray array, const Operand* operand):
    cdef const cnp.npy_intp* shape = array.shape + array.ndim - operand.core_ndim
    return view(array, array.descr, operand.core_ndim, shape, NULL, array.data, operand.writes)


cdef cnp.ndarray view(
    owner, cnp.dtype dtype, int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides,
    char* data, bint writable,
):
    cdef int flags = cnp.NPY_ARRAY_WRITEABLE if writable else 0
    Py_INCREF(dtype)
    array = PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, shape, strides, data, flags, NULL)
    if owner is not None:
        cnp.set_array_base(array, owner)
    return array


cdef void follow(Cursor* cursor, int index, cnp.ndarray array) noexcept:
    cdef int dim
    cursor.walk.data[index] = NULL if array is None else array.data
    for dim in range(cursor.ndim):
        cursor.strides[dim][index] = 0
        if array is not None and array.shape[dim] > 1:
            cursor.strides[dim][index] = array.strides[dim]
    cursor.walk.steps[index] = cursor.strides[cursor.ndim - 1][index]


cdef inline void move(Cursor* cursor, int dim, int64_t distance) noexcept:
    cdef int index
    cursor.position[dim] += distance
    for index in range(cursor.operand_count):
        if cursor.strides[dim][index]:
            cursor.walk.data[index] += distance * cursor.strides[dim][index]


cdef int64_t next_run(Walk* walk) except -1:
    cdef Cursor* cursor = <Cursor*>walk
    cdef int inner = cursor.ndim - 1, dim = inner
    cdef int64_t distance = cursor.last_run
    while cursor.position[dim] + distance == cursor.shape[dim]:
        if dim == 0:
            return 0
        move(cursor, dim, -cursor.position[dim])
        dim, distance = dim - 1, 1
    move(cursor, dim, distance)
    PyErr_CheckSignals()
    cursor.last_run = min(cursor.longest_run, cursor.shape[inner] - cursor.position[inner])
    return cursor.last_run
