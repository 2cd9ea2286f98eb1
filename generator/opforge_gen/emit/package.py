"""The files of a generated package."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from opforge_gen.emit.bindings import BoundOp, render_bindings
from opforge_gen.emit.writer import is_generated
from opforge_gen.plan.contract import Contract
from opforge_gen.spec.model import Library, Op

KERNELS_FOLDER = "_kernels"
_PER_OP_FILES = ("_ops/*.py", f"{KERNELS_FOLDER}/*.pyx")


@dataclass(frozen=True)
class RenderedOp:
    contracts: tuple[Contract, ...]
    source: str


def render_op(op: Op, library: Library) -> RenderedOp:
    # A build that finds every op in its cache never loads the compiler.
    from opforge_gen.emit.kernels import render_kernels
    from opforge_gen.plan import plan_op

    plan = plan_op(op, library)
    return RenderedOp(plan.contracts, render_kernels(plan))


def package_files(
    folder: Path, ops: Sequence[BoundOp], sources: Mapping[str, str]
) -> dict[Path, str]:
    """Every file's text, in an order that writes a file before those that refer to it."""
    files = {f"{KERNELS_FOLDER}/{name}.pyx": source for name, source in sources.items()}
    files |= render_bindings(folder.name, ops)
    order = sorted(files, key=lambda name: (-name.count("/"), name))
    return {folder / name: files[name] for name in order}


def leftover_files(folder: Path, files: Mapping[Path, str]) -> Iterator[Path]:
    """The generated files of ops that no longer exist."""
    for pattern in _PER_OP_FILES:
        for path in sorted(folder.glob(pattern)):
            if path not in files and not path.parent.is_symlink() and is_generated(path):
                yield path
