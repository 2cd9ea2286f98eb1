"""Generated code, as users read it. `make snapshots` rewrites the files."""

import shutil
from pathlib import Path

from opforge_gen.generate import render
from opforge_gen.project import Project

HERE = Path(__file__).parent
SNAPSHOTS = HERE / "snapshots"


def test_generated_code_matches_its_snapshots(request, tmp_path):
    package = render(Project(HERE / "ops.yaml", "sample", tmp_path))
    rendered = {
        f"{path.relative_to(package.folder)}.snap": text for path, text in package.files.items()
    }
    if request.config.getoption("--update-snapshots"):
        shutil.rmtree(SNAPSHOTS, ignore_errors=True)
        for name, text in rendered.items():
            (SNAPSHOTS / name).parent.mkdir(parents=True, exist_ok=True)
            (SNAPSHOTS / name).write_text(text, encoding="utf-8")
    stored = {
        str(path.relative_to(SNAPSHOTS)): path.read_text(encoding="utf-8")
        for path in SNAPSHOTS.rglob("*.snap")
    }
    assert rendered.keys() == stored.keys()
    for name, text in rendered.items():
        assert text == stored[name], f"{name} changed; if that is intended, run `make snapshots`"
