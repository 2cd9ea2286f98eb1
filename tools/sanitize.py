"""Runs the compiled tests under AddressSanitizer and UBSan: `python -m tools.sanitize [TESTS]`.

It is also the pytest plugin of that run.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opforge_gen.build.toolchain import Toolchain

FOLDER = Path("build/sanitize").absolute()
PACKAGES = FOLDER / "lib"
REPORTS = FOLDER / "reports"
SANITIZERS = "-fsanitize=address,undefined -fno-sanitize-recover=all"
# These compile nothing that they then run, or test the build itself.
LEFT_OUT = ("tests/build", "tests/codegen", "tests/spec")
RESIDENT = "AddressSanitizer adds to resident memory, and holds on to freed blocks"
SKIPPED = {
    "test_a_call_takes_only_its_outputs_and_scratch": RESIDENT,
    "test_large_scratch_is_given_back": RESIDENT,
}


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    import opforge

    if not Path(opforge.__file__).is_relative_to(PACKAGES):
        raise pytest.UsageError(f"{opforge.__file__} is not the sanitized runtime")
    for item in items:
        if reason := SKIPPED.get(item.name.partition("[")[0]):
            item.add_marker(pytest.mark.skip(reason=reason))


def sanitizer_library(toolchain: Toolchain) -> str:
    """Python is not built with it, so it has to be loaded before anything else."""
    clang = "clang" in toolchain.version
    name = f"libclang_rt.asan-{os.uname().machine}.so" if clang else "libasan.so"
    command = [*toolchain.compiler, f"-print-file-name={name}"]
    path = subprocess.check_output(command, text=True).strip()
    if not os.path.isfile(path):
        sys.exit(f"{shlex.join(toolchain.compiler)} has no {name}: install it, or set CC")
    return path


def python(*arguments: str | Path, environment: dict[str, str]) -> int:
    return subprocess.run([sys.executable, *arguments], env=environment).returncode


def main(tests: list[str]) -> int:
    toolchain = Toolchain.find()
    building = os.environ | {
        "CC": shlex.join(toolchain.compiler),
        "CFLAGS": f"{os.environ.get('CFLAGS', '')} {SANITIZERS} -O1 -g -fno-omit-frame-pointer",
        "LDFLAGS": f"{os.environ.get('LDFLAGS', '')} {SANITIZERS}",
        "OPFORGE_CACHE_DIR": str(FOLDER / "cache"),
    }
    running = building | {
        "PYTHONPATH": str(PACKAGES),
        "LD_PRELOAD": sanitizer_library(toolchain),
        "CC": f"env -u LD_PRELOAD {building['CC']}",
        # Python frees little as it exits, and some tests ask for more memory than there is.
        "ASAN_OPTIONS": f"detect_leaks=0:allocator_may_return_null=1:log_path='{REPORTS}/asan'",
        "UBSAN_OPTIONS": f"print_stacktrace=1:log_path='{REPORTS}/ubsan'",
        "PYTHONMALLOC": "malloc",
        "OPFORGE_SANITIZED": "1",
    }
    shutil.rmtree(REPORTS, ignore_errors=True)
    REPORTS.mkdir(parents=True)

    runtime = ("build_py", "-d", PACKAGES, "build_ext", "-b", PACKAGES, "-t", FOLDER / "temp")
    tests = tests or [f"--ignore={folder}" for folder in LEFT_OUT]
    status = (
        python("setup.py", "-q", *runtime, environment=building)
        or python("-m", "opforge_gen", "build", "--out", PACKAGES, environment=building)
        or python(
            "-m",
            "pytest",
            "-p",
            "tools.sanitize",
            "-rs",
            "--capture=sys",
            *tests,
            environment=running,
        )
    )
    # A test may expect its child process to fail, so the exit status alone could miss a report.
    for report in sorted(REPORTS.iterdir()):
        text = report.read_text(errors="replace")
        if "ERROR" in text or "runtime error" in text:
            print(f"\n{report}:\n{text}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
