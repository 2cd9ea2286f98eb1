"""The cases, and the ops that they call."""

import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

import opforge_ops
from benchmarks.cases import elementwise, gallery, half, rows, training, user
from benchmarks.cases.case import AnyCase, Form
from benchmarks.settings import CACHE, BenchmarkError, Settings
from opforge_gen.generate import build
from opforge_gen.project import Project

KERNEL_CASES = (*elementwise.CASES, *rows.CASES, *user.CASES)
_ALL_CASES = (*KERNEL_CASES, *gallery.CASES, *half.CASES, *training.CASES)
_ROOT = Path(__file__).parents[2]


def selected(cases: Sequence[AnyCase], settings: Settings) -> list[AnyCase]:
    known = dict.fromkeys(case.op for case in _ALL_CASES)
    if unknown := [op for op in settings.ops if op not in known]:
        raise BenchmarkError(f"no case calls {unknown[0]!r}; the ops are {', '.join(known)}")
    return [case for case in cases if settings.selects(case.op)]


def find_op(name: str) -> Form:
    package: ModuleType = opforge_ops
    if any(case.op == name for case in user.CASES):
        package = _built("benchmarks/opdefs", "user_ops")
    elif any(case.op == name for case in gallery.CASES):
        package = _built("examples/gallery/opdefs", "gallery_ops")
    op: Form = getattr(package, name)
    return op


@cache
def _built(definitions: str, package: str) -> ModuleType:
    project = Project(_ROOT / definitions, package, CACHE / "generated")
    build(project)
    sys.path.append(str(project.out))
    invalidate_caches()
    return import_module(package)
