"""The C compiler, and every flag that kernels are compiled with."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opforge_gen.build import BuildError

# These come before the user's CFLAGS, which may override them.
TUNING_FLAGS = ("-O3", "-g0", "-pipe", "-DNDEBUG")
GCC_TUNING_FLAGS = (
    # Each of these passes takes apart the loops over lanes before they are vectorised.
    "-fdisable-tree-cunrolli",
    "-fno-loop-unroll-and-jam",
    "-fno-tree-loop-distribute-patterns",
    "-fno-split-paths",
    "-fno-loop-interchange",
    "-fno-predictive-commoning",
    # Interleaves the long chains of the maths functions.
    "-fschedule-insns",
    "-fsched-pressure",
)
CLANG_TUNING_FLAGS: tuple[str, ...] = ()

# These come after. `-fno-fast-math` resets the other floating-point flags, so it is first.
REQUIRED_FLAGS = (
    "-fno-fast-math",
    "-fwrapv",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fvisibility=hidden",
    "-fPIC",
)
LEVEL_FLAGS = {"baseline": (), "x86-64-v3": ("-march=x86-64-v3",)}

# A kernel module only publishes a capsule, so it needs none of these fast paths.
CYTHON_SWITCHES = (
    "-DCYTHON_FAST_THREAD_STATE=0",
    "-DCYTHON_USE_PYLONG_INTERNALS=0",
    # A loop that still calls a maths function does not vectorise.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
)

# Negating these is not enough: they also link code that makes the process flush subnormals.
_FAST_MATH = {"-Ofast", "-ffast-math", "-funsafe-math-optimizations", "-ffp-model=fast"}

_MACOS = sys.platform == "darwin"
_LINK_FLAGS = ("-bundle", "-undefined", "dynamic_lookup") if _MACOS else ("-shared",)
_GET_COMPILER = "run `xcode-select --install`" if _MACOS else "install gcc or clang"


@dataclass(frozen=True)
class Toolchain:
    compiler: tuple[str, ...]
    version: str
    compile_flags: tuple[str, ...]
    link_flags: tuple[str, ...]

    @classmethod
    def find(cls) -> "Toolchain":
        """The toolchain that CC, CPPFLAGS, CFLAGS and LDFLAGS describe."""
        compiler = _words("CC") or _default_compiler()
        version = _version(compiler)
        tuning = CLANG_TUNING_FLAGS if "clang" in version else GCC_TUNING_FLAGS
        extra = (*_words("CPPFLAGS"), *_words("CFLAGS"))
        return cls(
            compiler,
            version,
            (*TUNING_FLAGS, *tuning, *CYTHON_SWITCHES, *_python_includes(), *extra),
            (*_LINK_FLAGS, *_words("LDFLAGS")),
        )

    def flags(self, level: str) -> tuple[str, ...]:
        return (*self.compile_flags, *self.link_flags, *REQUIRED_FLAGS, *LEVEL_FLAGS[level])

    def compile(self, source: Path, level: str, output: Path, extra: Sequence[str] = ()) -> None:
        arguments = [*self.flags(level), *extra, "-lm"]
        result = subprocess.run(
            [*self.compiler, source.absolute(), *arguments, "-o", output.absolute()],
            # What a killed compiler leaves behind is then swept up with the output's folder.
            env={**os.environ, "LC_ALL": "C", "TMPDIR": str(output.parent.absolute())},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            status = f"{shlex.join(self.compiler)} exited with status {result.returncode}"
            raise BuildError(f"{status}\n{result.stdout}{result.stderr}".rstrip())


def _words(variable: str) -> tuple[str, ...]:
    try:
        words = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot split {variable} into words: {error}") from None
    return tuple(word for word in words if word not in _FAST_MATH)


def _default_compiler() -> tuple[str, ...]:
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return (name,)
    raise BuildError(f"no C compiler found: {_GET_COMPILER}, or set CC")


def _version(compiler: tuple[str, ...]) -> str:
    try:
        return subprocess.run(
            [*compiler, "--version"],
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        raise BuildError(
            f"the C compiler `{shlex.join(compiler)}` does not run: {_GET_COMPILER}, or set CC"
        ) from None


def _python_includes() -> list[str]:
    folders = dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude"))
    if not any(Path(folder, "Python.h").is_file() for folder in folders):
        python = f"python{sysconfig.get_python_version()}"
        raise BuildError(f"Python's C headers are missing: install {python}-dev or {python}-devel")
    return [f"-I{folder}" for folder in folders]
