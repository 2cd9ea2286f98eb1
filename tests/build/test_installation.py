import math
import os
import shutil
import subprocess
import sys

import pytest

from opforge.isa import supported_levels

pytestmark = pytest.mark.slow

LIBRARY_CALL = "import opforge_ops; print(opforge_ops.add([1.0, 2.0], 3.0), opforge_ops.__file__)"


def run(*command, cwd, **variables):
    environment = {**os.environ, "PYTHONPATH": "", **variables}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(checkout, tmp_path_factory):
    """The working tree, without what git ignores, as a new repository."""
    copy = tmp_path_factory.mktemp("repository")
    listing = run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=checkout
    )
    for name in listing.split("\0"):
        if (checkout / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(checkout / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-m.", cwd=copy)
    return copy


@pytest.fixture(params=["wheel", "sdist", "git"])
def requirement(request, repository, tmp_path):
    if request.param == "git":
        return f"git+{repository.as_uri()}"
    dist = tmp_path / "dist"
    run(sys.executable, "-m", "build", f"--{request.param}", "--outdir", dist, cwd=repository)
    (archive,) = dist.iterdir()
    return archive


def test_the_main_job_runs_from_an_installed_copy(requirement, repository, tmp_path):
    environment = tmp_path / "environment"
    python = environment / "bin/python"
    run(sys.executable, "-m", "venv", environment, cwd=tmp_path)
    run(python, "-m", "pip", "install", requirement, cwd=tmp_path)

    for level in supported_levels():
        output = run(python, "-c", LIBRARY_CALL, cwd=tmp_path, OPFORGE_ISA=level)
        assert output.startswith(f"[4. 5.] {environment}")

    project = shutil.copytree(repository / "examples/demo", tmp_path / "project")
    cache = str(tmp_path / "cache")
    run(environment / "bin/opforge", "build", cwd=project, OPFORGE_CACHE_DIR=cache)
    call = "import demo_ops; print(demo_ops.entropy([3.0, 3.0]))"
    assert float(run(python, "-c", call, cwd=project / "generated")) == pytest.approx(math.log(2))
