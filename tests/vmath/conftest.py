"""Compiles a loop over each function of opforge.vmath, once per instruction-set level."""

import ctypes
import importlib.util
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import opforge
from opforge.isa import supported_levels
from opforge_gen.build.toolchain import Toolchain
from opforge_gen.build.translate import MODULE_NAME, translate
from opforge_gen.kernel.maths import FUNCTIONS

C_TYPES = {"f4": "float", "f8": "double", "u2": "unsigned short", "?": "unsigned char"}
LOOP = """
from opforge.vmath.{family} cimport {name}
cdef void loop_{name}(size_t n, {result}* out, {parameters}) noexcept nogil:
    cdef size_t i
    for i in range(n):
        out[i] = {name}({arguments})
address_of_{name} = <size_t>&loop_{name}
"""


@dataclass(frozen=True)
class Loop:
    family: str
    arity: int
    argument: str
    result: str

    def source(self, name):
        names = "xy"[: self.arity]
        return LOOP.format(
            family=self.family,
            name=name,
            result=C_TYPES[self.result],
            parameters=", ".join(f"{C_TYPES[self.argument]}* {x}" for x in names),
            arguments=", ".join(f"{x}[i]" for x in names),
        )


def loops():
    for name, function in FUNCTIONS.items():
        for suffix, real in (("f32", "f4"), ("f64", "f8")):
            forms = {name: "?" if function.is_test else real}
            if function.has_far:
                forms |= {f"{name}_near": real, f"{name}_is_far": "?"}
            for form, result in forms.items():
                yield f"{form}_{suffix}", Loop(function.family, function.arity, real, result)
    for half in ("float16", "bfloat16"):
        yield f"{half}_to_f32", Loop("half", 1, "u2", "f4")
        yield f"f32_to_{half}", Loop("half", 1, "f4", "u2")


LOOPS = dict(loops())


class Compiled:
    def __init__(self, path):
        spec = importlib.util.spec_from_file_location(MODULE_NAME, path)
        self.module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)

    def run(self, name, *arguments):
        """Apply a function, given by its full name."""
        loop = LOOPS[name]
        arrays = [np.ascontiguousarray(a, loop.argument) for a in np.broadcast_arrays(*arguments)]
        out = np.empty(arrays[0].shape, loop.result)
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_size_t, *[ctypes.c_void_p] * (1 + loop.arity))
        function = prototype(getattr(self.module, f"address_of_{name}"))
        function(out.size, *(array.ctypes.data for array in (out, *arrays)))
        return out

    def __call__(self, name, dtype, *arguments):
        return self.run(f"{name}_f{np.finfo(dtype).bits}", *arguments)


def translate_loops(folder):
    source = "# cython: cdivision=True\n" + "".join(loop.source(n) for n, loop in LOOPS.items())
    return translate(source, Path(opforge.__file__).parents[1], folder)


@pytest.fixture(scope="session")
def vmath_source(tmp_path_factory):
    return translate_loops(tmp_path_factory.mktemp("vmath"))


@pytest.fixture(scope="session", params=supported_levels())
def vmath(request, vmath_source):
    library = vmath_source.with_name(f"{request.param}.so")
    Toolchain.find().compile(vmath_source, request.param, library)
    return Compiled(library)
