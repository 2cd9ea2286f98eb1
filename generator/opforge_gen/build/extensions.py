"""Makes the extensions of kernel modules, compiling only those that the cache lacks."""

import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from Cython.Shadow import __version__ as cython_version

from opforge_gen.build import BuildError
from opforge_gen.build.cache import Cache, key_of
from opforge_gen.build.complaints import c_mistakes, cython_mistakes, missing_symbols
from opforge_gen.build.memoryviews import RENAME_INIT, SHARED_MODULE, memoryview_object
from opforge_gen.build.module import EXTENSION_SUFFIX, KernelModule
from opforge_gen.build.toolchain import Toolchain
from opforge_gen.build.translate import (
    Declarations,
    expect_ascii_names,
    translate,
    with_traceback_name,
)
from opforge_gen.diagnostics import DefinitionError, Diagnostic

# Every extension holds this, then its key: it shows who wrote the file, and from what.
STAMP = "Built by opforge from "


@dataclass(frozen=True)
class Target:
    module: KernelModule
    level: str
    key: str

    @property
    def file_name(self) -> str:
        return self.module.extension_name(self.level)

    def is_built_at(self, path: Path) -> bool:
        return path.is_file() and f"{STAMP}{self.key}".encode() in path.read_bytes()


class Builder:
    """With `one_shot`, the caller promises that this process has no other use for Cython."""

    def __init__(
        self, runtime: Path, cache: Cache, jobs: int | None = None, one_shot: bool = False
    ) -> None:
        self._one_shot = one_shot
        self._cache = cache
        self._jobs = jobs
        self._toolchain = Toolchain.find()
        self._declarations = Declarations(runtime)
        self._tools = key_of(
            self._toolchain.compiler,
            self._toolchain.version,
            cython_version,
            sys.version,
            EXTENSION_SUFFIX,
            Path(__file__).with_name("translate.py").read_bytes(),  # it holds Cython's options
        )

    def target(self, module: KernelModule, level: str) -> Target:
        declarations = self._declarations.used_by(module.code)
        key = key_of(module.code, declarations, self._toolchain.flags(level), self._tools)
        if module.foreign:
            key = key_of(key, module.foreign.key(module.code))
        return Target(module, level, key)

    def cached(self, target: Target) -> bytes | None:
        return self._cache.get(target.key)

    def compile(
        self, targets: Sequence[Target], scratch: Path
    ) -> Generator[tuple[Target, bytes], None, None]:
        """Yield each target with its extension, in the order they finish.

        Mistakes in `cython` bodies are raised together, after the rest.
        """
        by_code: dict[str, list[Target]] = {}
        for target in targets:
            by_code.setdefault(target.module.code, []).append(target)
        if self._one_shot and all(code.isascii() for code in by_code):
            expect_ascii_names()
        include = Path(tempfile.mkdtemp(dir=scratch))
        self._declarations.export(include)
        # The longest go first, so that no core is left to finish one alone.
        jobs = [
            _Job(by_code[code], include, Path(tempfile.mkdtemp(dir=scratch)))
            for code in sorted(by_code, key=len, reverse=True)
        ]
        if foreign := [job for job in jobs if job.module.foreign]:
            shared = memoryview_object(self._toolchain, self._tools, self._cache, include)
            for job in foreign:
                job.extra = [RENAME_INIT, str(shared)]
        mistakes: list[Diagnostic] = []
        for job, found in self._run(jobs):
            mistakes += found
            for target in () if found else job.targets:
                if job.module.foreign and self.target(job.module, target.level) != target:
                    raise BuildError(f"a C file of `{job.module.op}` changed during the build")
                extension = job.output(target).read_bytes()
                self._cache.put(target.key, extension)
                yield target, extension
        if mistakes:
            raise DefinitionError(mistakes)

    def _run(self, jobs: list["_Job"]) -> Iterator[tuple["_Job", list[Diagnostic]]]:
        if len(jobs) == 1:
            yield jobs[0], self._work(jobs[0])
        elif jobs:
            from opforge_gen.build.workers import run_forked, usable_cpus

            # Cython's first module costs ten times the next, so pay for it once, before forking.
            with suppress(BuildError):  # its worker meets the failure again, and reports it
                self._translate(jobs[-1])
            with closing(run_forked(self._work, jobs, self._jobs or usable_cpus())) as finished:
                yield from finished

    def _translate(self, job: "_Job") -> Path:
        if job.translation is None:
            shared = SHARED_MODULE if job.module.foreign else None
            job.translation = translate(job.module.source, job.include, job.folder, shared)
        return job.translation

    def _work(self, job: "_Job") -> list[Diagnostic]:
        """Compile the job's targets, or return the mistakes in its `cython` bodies."""
        foreign = job.module.foreign
        try:
            self._compile(job)
        except BuildError as error:
            if foreign and job.translation:
                mistakes = list(c_mistakes(str(error), foreign, job.translation))
            else:
                mistakes = list(cython_mistakes(str(error), foreign)) if foreign else []
            if not mistakes:
                raise BuildError(f"cannot compile `{job.module.op}`: {error}") from None
            return mistakes
        return list(missing_symbols(job.output(job.targets[0]), foreign)) if foreign else []

    def _compile(self, job: "_Job") -> None:
        source = self._translate(job)
        code, extra = source.read_bytes(), []
        if job.module.foreign:
            code = with_traceback_name(code, f"_kernels/{job.module.op}.pyx")
            extra = [*job.extra, *job.module.foreign.arguments()]
        for target in job.targets:
            if not job.output(target).exists():
                stamp = (
                    f'\n__attribute__((used)) static const char stamp[] = "{STAMP}{target.key}";'
                )
                source.write_bytes(code + stamp.encode())
                self._toolchain.compile(source, target.level, job.output(target), extra)


@dataclass
class _Job:
    """The targets that share one translation."""

    targets: list[Target]
    include: Path
    folder: Path
    translation: Path | None = None
    extra: list[str] = field(default_factory=list)  # arguments for the compiler

    @property
    def module(self) -> KernelModule:
        return self.targets[0].module

    def output(self, target: Target) -> Path:
        return self.folder / f"{target.key}.so"
