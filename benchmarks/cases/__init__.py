"""The cases, and the ops that they call."""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import opforge_ops
from benchmarks.cases import elementwise, rows, user
from benchmarks.cases.case import Case, Form
from benchmarks.settings import CACHE, BenchmarkError, Settings
from opforge_gen.generate import build
from opforge_gen.project import Project

CASES = (*elementwise.CASES, *rows.CASES, *user.CASES)


def selected_cases(settings: Settings) -> list[Case]:
    known = dict.fromkeys(case.op for case in CASES)
    if unknown := [op for op in settings.ops if op not in known]:
        raise BenchmarkError(f"no case calls {unknown[0]!r}; the ops are {', '.join(known)}")
    return [case for case in CASES if settings.selects(case.op)]


def library_ops_without_a_case() -> list[str]:
    return sorted(set(opforge_ops.__all__) - {case.op for case in CASES})


def find_op(name: str) -> Form:
    op: Form = getattr(opforge_ops if name in opforge_ops.__all__ else _user_ops(), name)
    return op


@cache
def _user_ops() -> ModuleType:
    project = Project(Path(__file__).parents[1] / "opdefs", "user_ops", CACHE / "generated")
    build(project)
    sys.path.append(str(project.out))
    return import_module(project.package)
