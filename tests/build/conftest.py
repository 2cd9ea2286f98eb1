import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest


class Workspace:
    """A user's project folder, with a build cache of its own."""

    def __init__(self, root, cache):
        self.root = root
        self.cache = cache
        self.package = root / "generated/ops"
        self.environment = {**os.environ, "OPFORGE_CACHE_DIR": str(cache)}
        self.environment.pop("OPFORGE_ISA", None)
        root.mkdir(parents=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def define(self, file="opdefs/ops.yaml", **bodies):
        """Write a file of ops from a float64 `x` to a float64 `y`."""
        entries = (
            f"- op: {name}\n"
            "  args:\n    x: float64[...]\n"
            "  output:\n    y: float64[...]\n"
            "  kernel: |\n" + "".join(f"    {line}\n" for line in body.splitlines())
            for name, body in bodies.items()
        )
        return self.write(file, "".join(entries))

    def start(self, *arguments, cwd=".", **variables):
        return subprocess.Popen(
            [sys.executable, "-m", "opforge_gen", *arguments],
            cwd=self.root / cwd,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # A shell's background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        output, _ = process.communicate(timeout=300)
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def evaluate(self, expression, out="generated", **variables):
        """What a new process prints for an expression over `ops`."""
        return subprocess.check_output(
            [sys.executable, "-c", f"import ops; print({expression})"],
            cwd=self.root / out,
            env=self.environment | variables,
            text=True,
        ).strip()

    def state(self):
        """Enough about every file to tell if it was written again."""
        return {
            path.relative_to(self.root).as_posix(): (path.lstat().st_ino, path.lstat().st_mtime_ns)
            for path in self.root.rglob("*")
            if not path.is_dir() and path.suffix != ".pyc"
        }

    def extensions(self):
        return sorted(self.package.glob("_kernels/*.so"))

    def compiler(self, script):
        """A value for CC that runs a shell script before each real compilation."""
        path = self.cache.with_name("cc-wrapper")
        path.write_text(f'#!/bin/sh\nif [ "$1" != --version ]; then\n{script}\nfi\nexec cc "$@"\n')
        path.chmod(0o755)
        return str(path)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "project", tmp_path / "cache")


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]
