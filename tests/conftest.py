import importlib
import itertools
import os
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

# Examples may compile kernels, so none has a deadline.
settings.register_profile(
    "opforge",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("opforge")


def pytest_addoption(parser):
    parser.addoption(
        "--update-snapshots", action="store_true", help="rewrite the codegen snapshots"
    )


@pytest.fixture(scope="session")
def build_ops(tmp_path_factory):
    """`build_ops(yaml_text, level=None)` compiles a new package and returns it, imported.

    Mistakes raise DefinitionError. A level that cannot be loaded skips the test.
    """
    from opforge.isa import supported_levels
    from opforge_gen.generate import build
    from opforge_gen.project import Project

    out = tmp_path_factory.mktemp("packages")
    numbers = itertools.count()
    forced = os.environ.get("OPFORGE_ISA")
    loadable = (forced,) if forced else supported_levels()

    def build_ops(yaml_text, level=None):
        if level not in (None, *loadable):
            pytest.skip(f"this CPU, or OPFORGE_ISA, rules out {level}")
        package = f"built_ops_{next(numbers)}"
        definitions = tmp_path_factory.mktemp(package) / "ops.yaml"
        definitions.write_text(textwrap.dedent(yaml_text), encoding="utf-8")
        # The runtime loads the best level that it finds, and finds only this one.
        build(Project(definitions, package, out), [level or loadable[-1]])
        importlib.invalidate_caches()
        return importlib.import_module(package)

    sys.path.insert(0, str(out))
    yield build_ops
    sys.path.remove(str(out))
