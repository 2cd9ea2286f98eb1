import textwrap

import pytest

from opforge_gen.spec import read_library


@pytest.fixture
def read(tmp_path):
    """Saves a definition file and gives the library and the mistakes."""

    def read(text):
        path = tmp_path / "ops.yaml"
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return read_library(path)

    return read


@pytest.fixture
def entry(read):
    """The first entry of a definition that must be free of mistakes."""

    def entry(text):
        library, mistakes = read(text)
        assert mistakes == []
        return library.ops[0].entries[0]

    return entry
