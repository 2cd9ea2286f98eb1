"""The steps from definitions to a package on disk, with or without its extensions."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import islice, product
from pathlib import Path

from opforge_gen.build.cache import Cache
from opforge_gen.build.extensions import STAMP, Builder, Target
from opforge_gen.build.foreign import Foreign
from opforge_gen.build.memo import Memo
from opforge_gen.build.module import KernelModule, origin_of
from opforge_gen.build.runtime import all_levels, local_level, runtime_folder
from opforge_gen.build.trials import trial_process, untried_ops
from opforge_gen.diagnostics import DefinitionError, Diagnostic, Span
from opforge_gen.emit.writer import (
    KERNELS_FOLDER,
    Writer,
    changed_files,
    is_regular,
    leftover_files,
    read_text,
    refuse,
)
from opforge_gen.kernel.functions import check_functions
from opforge_gen.project import Project
from opforge_gen.spec import read_library
from opforge_gen.spec.model import CythonBody, Library, Op

# Told how many extensions are compiled and how many have to be, first with none done.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Package:
    """A package as it should be on disk."""

    folder: Path
    texts: dict[str, str]  # by their paths in the folder
    modules: tuple[KernelModule, ...]
    library: Library

    @cached_property
    def files(self) -> dict[Path, str]:
        return {self.folder / name: text for name, text in self.texts.items()}

    @property
    def ops(self) -> int:
        return len(self.library.ops)


@dataclass(frozen=True)
class Outcome:
    ops: int
    written: tuple[Path, ...]
    removed: tuple[Path, ...]
    compiled: tuple[Target, ...] = ()
    restored: tuple[Target, ...] = ()  # from the cache


def render(project: Project, cache: Cache | None = None) -> Package:
    """Raises one DefinitionError with the mistakes of the front end and of every op."""
    library, mistakes = read_library(project.definitions)
    mistakes.extend(check_functions(library))
    if cache is None or mistakes:
        texts, modules = _render(project.package, library, mistakes, None)
    else:
        code = [Path(__file__).parent, Path(import_module("opforge_gen.templates").__path__[0])]
        memo = Memo(library, cache, code)
        texts, modules = memo.of_library(
            project.package, lambda: _render(project.package, library, [], memo)
        )
    return Package(project.folder, texts, modules, library)


def _render(
    package: str, library: Library, mistakes: list[Diagnostic], memo: Memo | None
) -> tuple[dict[str, str], tuple[KernelModule, ...]]:
    # A build with nothing to do never loads the compiler or Jinja.
    from opforge_gen.emit.bindings import BoundOp
    from opforge_gen.emit.package import package_files, render_op

    modules, bound = [], []
    for op in library.ops:
        try:
            rendered = memo.of_op(render_op, op) if memo else render_op(op, library)
        except DefinitionError as error:
            mistakes.extend(error.diagnostics)
            continue
        digest = ""
        if rendered.source is not None:
            modules.append(KernelModule(op.name, rendered.source, _foreign(op, rendered.lines)))
            digest = modules[-1].digest
        bound.append(BoundOp(op, rendered.contracts, digest))
    if len(bound) < len(library.ops) or mistakes:
        raise DefinitionError(mistakes)
    sources = {module.op: module.source for module in modules}
    return package_files(package, bound, sources), tuple(modules)


def _foreign(op: Op, lines: Mapping[int, Span]) -> Foreign | None:
    bodies = [entry.body for entry in op.entries if isinstance(entry.body, CythonBody)]
    if not bodies:
        return None
    return Foreign(
        bodies[0].span,
        lines,
        tuple(dict.fromkeys(body.span.source.path.absolute().parent for body in bodies)),
        tuple(dict.fromkeys(folder for body in bodies for folder in body.include_dirs)),
        tuple(dict.fromkeys(library for body in bodies for library in body.libraries)),
        tuple(dict.fromkeys(source for body in bodies for source in body.sources)),
    )


def differences(project: Project) -> Iterator[str]:
    """The lines of a diff from the package on disk to the one that `generate` would write."""
    package = render(project)
    wanted: dict[Path, str | None] = {**changed_files(package.folder, package.files)}
    wanted |= dict.fromkeys(leftover_files(package.folder, package.files))
    for path, text in sorted(wanted.items()):
        old = read_text(path) if path.exists() else None
        yield f"--- {os.devnull if old is None else path}"
        yield f"+++ {os.devnull if text is None else path}"
        lines = difflib.unified_diff((old or "").split("\n"), (text or "").split("\n"), lineterm="")
        yield from islice(lines, 2, None)  # its own heading is missing for an empty file


def generate(project: Project) -> Outcome:
    package = render(project)
    with _opened(package) as (writer, changed):
        return Outcome(package.ops, tuple(changed), _write(package, changed, writer))


def build(
    project: Project,
    levels: Sequence[str] | None = None,
    jobs: int | None = None,
    progress: Progress = lambda done, total: None,
    one_shot: bool = False,
) -> Outcome:
    """Generate the package and build it for `levels`, by default this machine's.

    A `parallel` rule that does not hold raises DefinitionError, and leaves the package as it was.
    """
    cache = Cache.default()
    package = render(project, cache)
    runtime = runtime_folder()
    levels = levels or [local_level(runtime)]
    builder = Builder(runtime, cache, jobs, one_shot)
    targets = [builder.target(module, level) for module in package.modules for level in levels]
    paths = {target: _path_of(target, package) for target in targets}
    refuse(path for path in paths.values() if os.path.lexists(path) and not is_regular(path))

    with _opened(package) as (writer, changed), ExitStack() as stack:
        level = local_level(runtime) if local_level(runtime) in levels else levels[0]
        keys = {target.module.op: target.key for target in targets if target.level == level}
        if untried := untried_ops(package.library, package.texts, keys, cache):
            try_in = stack.enter_context(
                trial_process(package.library, untried, level, cache, jobs)
            )
        missing, restored, extensions = [], [], {}
        for target, path in paths.items():
            extension = builder.cached(target)
            if extension is None:
                if not target.is_built_at(path):
                    missing.append(target)
            elif not path.exists() or path.read_bytes() != extension:
                extensions[path] = extension
                restored.append(target)
        if missing:
            progress(0, len(missing))
            with closing(builder.compile(missing, writer.scratch)) as finished:
                for done, (target, extension) in enumerate(finished, 1):
                    extensions[paths[target]] = extension
                    progress(done, len(missing))
        if untried:
            try_in(_staged(package, paths.values(), extensions, writer.scratch))
        # Extensions go first: until they are all in place, the previous package still works.
        for path, extension in extensions.items():
            writer.write(path, extension)
        removed = _write(package, changed, writer)
        _remove_outdated_levels(package, set(all_levels()) - set(levels), builder, writer)
    cache.trim()
    return Outcome(package.ops, tuple(changed), removed, tuple(missing), tuple(restored))


def _staged(
    package: Package, extensions: Iterable[Path], new: Mapping[Path, bytes], scratch: Path
) -> Path:
    """The folder of a copy of the package as it will be, which nobody else imports."""
    folder = scratch / "staged" / package.folder.name
    (folder / KERNELS_FOLDER).mkdir(parents=True)
    for name, text in package.texts.items():
        if name.endswith(".py"):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(text.encode())
    for path in extensions:
        copy = folder / KERNELS_FOLDER / path.name
        if path in new:
            copy.write_bytes(new[path])
        else:
            copy.symlink_to(path.absolute())
    return folder


@contextmanager
def _opened(package: Package) -> Iterator[tuple[Writer, dict[Path, str]]]:
    """The package's writer, and the files to write once no other process can change them."""
    with Writer.locked(package.folder) as writer:
        yield writer, changed_files(package.folder, package.files)


def _write(package: Package, changed: dict[Path, str], writer: Writer) -> tuple[Path, ...]:
    """Write the changed files. Remove, and return, those that nothing refers to any more."""
    for path, text in changed.items():
        writer.write(path, text.encode())
    stale = (*leftover_files(package.folder, package.files), *_stale_extensions(package))
    for path in stale:
        writer.remove(path)
    return stale


def _stale_extensions(package: Package) -> Iterator[Path]:
    current = {(module.op, module.digest) for module in package.modules}
    for path in sorted(package.folder.glob(f"{KERNELS_FOLDER}/*.so")):
        origin = origin_of(path.name)
        if origin and origin not in current and _is_our_extension(path):
            yield path


def _remove_outdated_levels(
    package: Package, levels: set[str], builder: Builder, writer: Writer
) -> None:
    """Their names would not show that the runtime, the flags or the compiler have changed."""
    for module, level in product(package.modules, levels):
        target = builder.target(module, level)
        path = _path_of(target, package)
        if _is_our_extension(path) and not target.is_built_at(path):
            writer.remove(path)


def _is_our_extension(path: Path) -> bool:
    return is_regular(path) and not path.parent.is_symlink() and STAMP.encode() in path.read_bytes()


def _path_of(target: Target, package: Package) -> Path:
    return package.folder / KERNELS_FOLDER / target.file_name
