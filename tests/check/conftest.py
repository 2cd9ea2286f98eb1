import functools
import textwrap
from pathlib import Path

import pytest

from opforge_gen.check.session import Session, entries_of
from opforge_gen.generate import build
from opforge_gen.project import Project
from opforge_gen.spec import read_library


@pytest.fixture(scope="session")
def check_op(tmp_path_factory):
    """`check_op(definitions, name)` gives the findings for one op of a YAML file or text.

    With `built_from`, the package is stale: it was built from those definitions instead.
    """

    def as_file(definitions):
        if isinstance(definitions, Path):
            return definitions
        path = tmp_path_factory.mktemp("definitions") / "ops.yaml"
        path.write_text(textwrap.dedent(definitions), encoding="utf-8")
        return path

    @functools.cache
    def built(definitions):
        project = Project(as_file(definitions), "checked_ops", tmp_path_factory.mktemp("checked"))
        build(project)
        return project

    @functools.cache
    def check_op(definitions, name, built_from=None, **settings):
        library, mistakes = read_library(as_file(definitions))
        assert not mistakes
        entries = [entry for entry in entries_of(library) if entry.name == name]
        (findings,) = Session(built(built_from or definitions), library, **settings).check(entries)
        return findings

    return check_op
