"""Names for generated code: the user's own wherever Cython allows them."""

import keyword
import re
from collections.abc import Collection

_CYTHON_WORDS = """
    api bint by cdef char cimport complex const cpdef cppclass ctypedef cython double enum extern
    float fused gil include inline int long new noexcept nogil NULL object packed print exec public
    readonly short signed sizeof size_t ssize_t struct typeof union unsigned void volatile range
    DEF IF ELIF ELSE Py_ssize_t Py_UCS4 Py_UNICODE Py_hash_t Py_tss_t ptrdiff_t
"""
_TEMPLATE_WORDS = """
    frame values captured shared partial merged status fuel table kernels
    Frame Kernel Value INTERRUPTED OUT_OF_MEMORY FUEL INFINITY NAN INT64_MIN PyCapsule_New
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t
"""
_RESERVED = frozenset([*keyword.kwlist, *_CYTHON_WORDS.split(), *_TEMPLATE_WORDS.split()])


class Namer:
    """Gives each thing a name of its own."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = {*_RESERVED, *taken}
        self._names: dict[object, str] = {}

    def name(self, thing: object, wish: str) -> str:
        if thing not in self._names:
            stem = re.sub(r"^_+|\W", "_", wish, flags=re.ASCII)
            name, number = stem, 1
            while name in self._taken or name.startswith("__"):
                number += 1
                name = f"{stem.lstrip('_') or 'v'}_{number}"
            self._taken.add(name)
            self._names[thing] = name
        return self._names[thing]
