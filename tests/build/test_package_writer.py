import os
import py_compile
import subprocess
import sys

from opforge_gen.emit.writer import Writer


def test_a_rewrite_of_the_same_size_in_the_same_second_is_seen(tmp_path):
    module = tmp_path / "value.py"
    with Writer.locked(tmp_path) as writer:
        writer.write(module, b"x = 1\n")
        written = module.stat()
        py_compile.compile(module, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        writer.write(module, b"x = 2\n")
    os.utime(module, ns=(written.st_atime_ns, written.st_mtime_ns))
    command = [sys.executable, "-c", "import value; print(value.x)"]
    assert subprocess.check_output(command, cwd=tmp_path) == b"2\n"


def test_written_files_get_the_usual_permissions(tmp_path):
    (tmp_path / "plain").touch()
    with Writer.locked(tmp_path) as writer:
        writer.write(tmp_path / "ours", b"")
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert sorted(os.listdir(tmp_path)) == ["ours", "plain"]
