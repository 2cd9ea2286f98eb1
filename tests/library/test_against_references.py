"""`opforge check` on each op of the library and of the gallery, at each instruction-set level."""

import functools
import os
from pathlib import Path

import pytest

from opforge.isa import LEVELS, supported_levels
from opforge_gen.check.report import failure_text
from opforge_gen.check.session import Session, entries_of, label_of
from opforge_gen.generate import build
from opforge_gen.project import Project
from opforge_gen.spec import read_library

ROOT = Path(__file__).parents[2]
FOLDERS = {"library": ROOT / "opdefs", "gallery": ROOT / "examples/gallery/opdefs"}
LIBRARIES = {name: read_library(folder)[0] for name, folder in FOLDERS.items()}
LOADABLE = [os.environ["OPFORGE_ISA"]] if os.environ.get("OPFORGE_ISA") else supported_levels()


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(level, marks=[] if level == LOADABLE[-1] else [pytest.mark.slow])
        for level in LEVELS
    ],
)
def session_of(request, tmp_path_factory):
    level = request.param
    if level not in LOADABLE:
        pytest.skip(f"this CPU, or OPFORGE_ISA, rules out {level}")

    @functools.cache
    def session_of(name):
        project = Project(FOLDERS[name], f"checked_{name}", tmp_path_factory.mktemp(name))
        build(project, [level])
        return Session(project, LIBRARIES[name], level=level)

    return session_of


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        pytest.param(name, entry, id=f"{name}-{label_of(entry)}")
        for name, library in LIBRARIES.items()
        for entry in entries_of(library)
    ],
)
def test_an_op_passes_its_check(session_of, name, entry):
    (found,) = session_of(name).check([entry])
    assert not found.failures, "\n".join(failure_text(found, f) for f in found.failures.values())
    # Sending, or writing a file, gives nothing that a reference could state.
    is_effect = entry.reference is None and any(arg.name == "channel" for arg in entry.args)
    assert (sum(found.passes.values()) if is_effect else found.passes["reference"]) > 0
    assert found.variants == len(entry.variants)
