import re
import subprocess
import zlib

import pytest

FOLDER = "c $(files) -x"
DEFINITION = f"""\
- op: checksum
  args:
    data: uint8[..., n]
  output:
    out: uint32[...]
  include_dirs: ["../{FOLDER}/include"]
  sources: ["../{FOLDER}/adler.c"]
  preamble: |
    cdef extern from "adler.h":
        uint32_t adler(const uint8_t* data, size_t size)
  cython: |
    out = adler(&data[0], n) if n else 1
"""
CALL = "ops.checksum(__import__('numpy').full(300, 250, 'uint8'))"
DATA = bytes([250] * 300)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared, so that Cython's memoryview code is compiled once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def project(workspace, cache):
    workspace.environment["OPFORGE_CACHE_DIR"] = str(cache)
    workspace.write("opdefs/ops.yaml", DEFINITION)
    workspace.write(f"{FOLDER}/start.h", "#define START 1\n")
    workspace.write(
        f"{FOLDER}/include/adler.h",
        "#include <stddef.h>\n#include <stdint.h>\nuint32_t adler(const uint8_t *, size_t);\n",
    )
    workspace.write(
        f"{FOLDER}/adler.c",
        '#include <adler.h>\n#include "start.h"\n'
        "uint32_t adler(const uint8_t *data, size_t size) {\n"
        "    uint32_t a = START, b = 0;\n"
        "    while (size--) b = (b + (a = (a + *data++) % 65521)) % 65521;\n"
        "    return b << 16 | a;\n"
        "}\n",
    )
    return workspace


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def test_edits_to_sources_and_headers_rebuild(project):
    project.run("build")
    assert project.evaluate(CALL) == str(zlib.adler32(DATA))
    assert "up to date" in project.run("build")
    for path in project.package.rglob("*.py*"):
        assert path.suffix == ".pyc" or str(project.root) not in path.read_text()

    edit(project, f"{FOLDER}/start.h", "1", "7")
    project.run("build")
    assert project.evaluate(CALL) == str(zlib.adler32(DATA, 7))

    edit(project, f"{FOLDER}/adler.c", "b << 16 | a", "a")
    project.run("build")
    assert project.evaluate(CALL) == str(zlib.adler32(DATA, 7) & 0xFFFF)

    edit(project, f"{FOLDER}/include/adler.h", "size_t);", "size_t);\n/* edited */")
    assert "compiled checksum" in project.run("build")


def test_a_shared_library_is_linked(project):
    folder = project.root / FOLDER
    command = ["cc", "-shared", "-fPIC", "-Iinclude", "adler.c", "-o", "../libadler.so"]
    subprocess.run(command, cwd=folder, check=True)
    edit(project, "opdefs/ops.yaml", f'sources: ["../{FOLDER}/adler.c"]', "libraries: [adler]")
    project.run("build", LIBRARY_PATH=str(project.root))
    assert project.evaluate(CALL, LD_LIBRARY_PATH=str(project.root)) == str(zlib.adler32(DATA))


MISTAKES = {
    "syntax": ("if n else 1", "if n else", 12, "Cython: Expected"),
    "name": ("&data[0]", "&dat[0]", 12, "Cython: undeclared name not builtin: dat"),
    "const": ("out = adler", "data[0] = adler", 12, "Cython: Assignment to const"),
    "preamble": ("size_t size", "sighs size", 10, "Cython: 'sighs' is not a type"),
    "header": ('"adler.h"', '"alder.h"', 9, "C: .*alder.h"),
    "prototype": ("adler(", "alder(", 12, "C: .*declar.* function 'alder'"),
    "verbatim": ('.h":\n', '.h":\n        "int broken = ;"\n', 10, "C: expected expression"),
    "symbol": ("  sources", "  # sources", 12, "nothing defines `adler`"),
    "library": ("  sources", "  libraries: [absent]\n  sources", 7, "there is no library `absent`"),
}


def test_mistakes_of_every_op_are_reported_at_their_lines(project):
    for name, (old, new, _, _) in MISTAKES.items():
        text = DEFINITION.replace("checksum", f"bad_{name}").replace(old, new)
        project.write(f"opdefs/{name}.yaml", text)
    output = project.run("build", status=1)
    for name, (_, _, line, cause) in MISTAKES.items():
        assert re.search(rf"opdefs/{name}.yaml:{line}:\d+: error: {cause}", output), output
    assert not list(project.package.iterdir())


def test_a_mistake_in_a_source_is_reported_there(project):
    edit(project, f"{FOLDER}/adler.c", "b = 0", "b = ")
    assert re.search(r"adler.c:4:5: error: C: expected", project.run("build", status=1))
