"""Builds the runtime's extensions and the op library's committed kernels."""

import os
import sys
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Command, Extension, find_packages, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path("generator").absolute()))

from opforge_gen.build.cache import Cache
from opforge_gen.build.extensions import Builder
from opforge_gen.build.module import KernelModule
from opforge_gen.build.runtime import all_levels, local_level
from opforge_gen.build.workers import usable_cpus

RUNTIME = Path("runtime/opforge")
KERNELS = Path("generated/opforge_ops/_kernels")
# Linking gets them too: a fast-math CFLAGS would otherwise make the process flush subnormals.
RUNTIME_FLAGS = [
    *([] if "-g" in os.environ.get("CFLAGS", "").split() else ["-g0"]),
    *("-O3", "-fno-fast-math", "-fwrapv", "-fno-strict-aliasing"),
    *("-fvisibility=hidden", "-pthread"),
]


def runtime_extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.relative_to(RUNTIME.parent).with_suffix("").parts),
        [str(source)],
        include_dirs=[numpy.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=RUNTIME_FLAGS,
        extra_link_args=RUNTIME_FLAGS,
    )


class BuildRuntime(build_ext):
    """Runs Cython only when compiling, so that metadata and sdists need no translation."""

    def build_extensions(self) -> None:
        self.parallel = self.parallel or usable_cpus()
        translated = cythonize(
            self.extensions,
            build_dir="build/cython",
            include_path=[str(RUNTIME.parent)],
            language_level=3,
            nthreads=self.parallel,
            force=self.force,
        )
        sources = {extension.name: extension.sources for extension in translated}
        for extension in self.extensions:
            extension.sources = sources[extension.name]
        super().build_extensions()


class BuildKernels(Command):
    description = "compile the op library: for this CPU if editable, else for every level"
    editable_mode = False
    build_lib: str | None

    def initialize_options(self) -> None:
        self.build_lib = None

    def finalize_options(self) -> None:
        self.set_undefined_options("build_ext", ("build_lib", "build_lib"))

    def run(self) -> None:
        if self.editable_mode:
            folder, levels = KERNELS, (local_level(RUNTIME),)
        else:
            folder, levels = Path(str(self.build_lib), *KERNELS.parts[1:]), all_levels()
            for earlier in folder.glob("*.so"):
                earlier.unlink()
        cache = Cache.default()
        builder = Builder(RUNTIME.absolute(), cache)
        targets = [
            builder.target(KernelModule(path.stem, path.read_text(encoding="utf-8")), level)
            for path in sorted(KERNELS.glob("*.pyx"))
            for level in levels
        ]
        extensions = {target: found for target in targets if (found := builder.cached(target))}
        with tempfile.TemporaryDirectory() as scratch:
            missing = [target for target in targets if target not in extensions]
            extensions.update(builder.compile(missing, Path(scratch)))
        cache.trim()
        for target, extension in extensions.items():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / target.file_name).unlink(missing_ok=True)  # a process may have it loaded
            (folder / target.file_name).write_bytes(extension)


class Build(build):
    sub_commands = [*build.sub_commands, ("build_kernels", None)]  # noqa: RUF012


folders = {
    package: f"{root}/{package.replace('.', '/')}"
    for root in ("runtime", "generator", "generated")
    for package in find_packages(root)
}
folders["opforge_gen.templates"] = "templates"
if KERNELS.parent.is_dir():
    folders["opforge_ops"] = str(KERNELS.parent)

setup(
    packages=list(folders),
    package_dir=folders,
    package_data={
        "": ["**/*.pxd", "**/*.pyi", "**/*.j2", "py.typed"],
        "opforge_ops": ["_kernels/*.pyx"],
    },
    include_package_data=False,
    ext_modules=[runtime_extension(path) for path in sorted(RUNTIME.rglob("*.pyx"))],
    cmdclass={"build": Build, "build_ext": BuildRuntime, "build_kernels": BuildKernels},
)
