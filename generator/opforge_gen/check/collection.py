"""Presents the ops under some paths to pytest, one test for each."""

import os
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from opforge_gen.build import BuildError
from opforge_gen.check.report import failure_text, skip_lines
from opforge_gen.check.session import Session
from opforge_gen.check.target import in_cache
from opforge_gen.diagnostics import DefinitionError
from opforge_gen.emit.writer import WriteError
from opforge_gen.generate import build
from opforge_gen.project import ProjectError, find_project
from opforge_gen.spec import read_library
from opforge_gen.spec.model import Op


class Collection:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(dict.fromkeys(path.resolve() for path in paths))

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            for path in self.paths:
                name = Path(os.path.relpath(path, collector.config.rootpath)).as_posix()
                report.result.append(
                    Definitions.from_parent(collector, name=name, nodeid=name, path=path)
                )
        return report


class Definitions(pytest.Collector):
    def collect(self) -> Iterator["OpCheck"]:
        try:
            self.project = in_cache(find_project(self.path))
        except (ProjectError, BuildError) as error:
            raise self.CollectError(str(error)) from None
        self.library, mistakes = read_library(self.path)
        if mistakes:
            raise self.CollectError(str(DefinitionError(mistakes)))
        if not self.library.ops:
            raise self.CollectError(f"{self.path} defines no op")
        for op in self.library.ops:
            if not op.hidden:
                yield OpCheck.from_parent(self, name=op.name, op=op)

    @cached_property
    def build_problem(self) -> str:
        """Builds the package, when the first of its tests runs."""
        try:
            build(self.project)
        except (DefinitionError, BuildError, WriteError) as error:
            return str(error)
        return ""


class OpCheck(pytest.Item):
    def __init__(self, *, op: Op, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.op = op
        self.add_marker("opforge")

    def runtest(self) -> None:
        definitions = self.parent
        assert isinstance(definitions, Definitions)
        if definitions.build_problem:
            pytest.fail(definitions.build_problem, pytrace=False)
        seed = self.config.getoption("opforge_seed")
        findings = list(
            Session(definitions.project, definitions.library, seed).check(self.op.entries)
        )
        self.add_report_section("call", "skipped cases", "\n".join(skip_lines(findings)))
        failures = [
            failure_text(found, each) for found in findings for each in found.failures.values()
        ]
        if failures:
            pytest.fail("\n".join(failures), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        span = self.op.entries[0].span
        return span.source.path, span.line - 1, f"opforge check: {self.name}"
