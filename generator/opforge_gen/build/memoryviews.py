"""Cython's memoryview code, compiled once and then linked into each module with a `cython` body.

Compiling it with every module would take ten times as long as compiling the module.
"""

import subprocess
import sys
from pathlib import Path

from Cython.Shadow import __version__ as cython_version

from opforge_gen.build import BuildError
from opforge_gen.build.cache import Cache, key_of
from opforge_gen.build.toolchain import Toolchain
from opforge_gen.build.translate import MODULE_NAME

SHARED_MODULE = f"_opforge_cython_{key_of(cython_version)[:8]}"
RENAME_INIT = f"-DPyInit_{MODULE_NAME}=init_after_memoryviews"

# A module imports the shared one before any Cython code of its own can run.
_INIT = f"""
PyObject *init_after_memoryviews(void);

PyMODINIT_FUNC PyInit_{MODULE_NAME}(void) {{
    if (!PyDict_GetItemString(PyImport_GetModuleDict(), "{SHARED_MODULE}")) {{
        PyModuleDef *definition = (PyModuleDef *)PyInit_{SHARED_MODULE}();
        PyObject *machinery = PyImport_ImportModule("importlib.machinery");
        PyObject *spec = machinery
            ? PyObject_CallMethod(machinery, "ModuleSpec", "sO", "{SHARED_MODULE}", Py_None)
            : NULL;
        PyObject *module = spec ? PyModule_FromDefAndSpec(definition, spec) : NULL;
        int failed = !module || PyModule_ExecDef(module, definition) < 0;
        Py_XDECREF(machinery);
        Py_XDECREF(spec);
        Py_XDECREF(module);  /* it has put itself in sys.modules */
        if (failed) return NULL;
    }}
    return init_after_memoryviews();
}}
"""


def memoryview_object(toolchain: Toolchain, tools: str, cache: Cache, folder: Path) -> Path:
    """Write the object file into `folder`. `tools` is the key of the compilers."""
    output = folder.absolute() / f"{SHARED_MODULE}.o"
    key = key_of(_INIT, toolchain.flags("baseline"), tools)
    if cached := cache.get(key):
        output.write_bytes(cached)
        return output
    source = output.with_suffix(".c")
    # In a process of its own, because this changes Cython's global options.
    result = subprocess.run(
        [sys.executable, "-P", "-m", "cython", "-3", f"--generate-shared={source}"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise BuildError(f"Cython could not write its memoryview code\n{result.stderr}".rstrip())
    source.write_bytes(source.read_bytes() + _INIT.encode())
    toolchain.compile(source, "baseline", output, ("-c", "-O1", "-UCYTHON_INLINE"))
    cache.put(key, output.read_bytes())
    return output
