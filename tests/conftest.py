import importlib
import itertools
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

    Mistakes raise DefinitionError. A level that this CPU cannot run skips the test.
    """
    from opforge.isa import supported_levels
    from opforge_gen.generate import build
    from opforge_gen.project import Project

    out = tmp_path_factory.mktemp("packages")
    numbers = itertools.count()

    def build_ops(yaml_text, level=None):
        if level not in (None, *supported_levels()):
            pytest.skip(f"this CPU does not run {level}")
        package = f"built_ops_{next(numbers)}"
        definitions = tmp_path_factory.mktemp(package) / "ops.yaml"
        definitions.write_text(textwrap.dedent(yaml_text), encoding="utf-8")
        with pytest.MonkeyPatch.context() as patch:
            if level:
                patch.setenv("OPFORGE_ISA", level)
            build(Project(definitions, package, out))
            importlib.invalidate_caches()
            module = importlib.import_module(package)
            for name in module.__all__:
                getattr(module, name)  # ops load lazily, and must do so at this level
        return module

    sys.path.insert(0, str(out))
    yield build_ops
    sys.path.remove(str(out))
