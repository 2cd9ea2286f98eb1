"""The pytest plugin. Unless it is given definitions, it does and imports nothing."""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opforge")
    what = "a file or a folder of op definitions, to check with one test for each op"
    group.addoption("--opforge", action="append", default=[], metavar="PATH", type=Path, help=what)
    group.addoption("--opforge-seed", default=0, metavar="N", type=int, help="draw other cases")
    parser.addini("opforge", f"on each line, {what}", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "opforge: checks an op against its own definition")
    # Naming tests on the command line leaves out the ini file's definitions, like `testpaths`.
    named = [Path(arg.partition("::")[0]).resolve() for arg in config.option.file_or_dir or ()]
    configured = [
        path
        for path in config.getini("opforge")
        if not named or any(path.resolve().is_relative_to(each) for each in named)
    ]
    if paths := config.getoption("opforge") or configured:
        from opforge_gen.check.collection import Collection

        config.pluginmanager.register(Collection(paths), "opforge-collection")
