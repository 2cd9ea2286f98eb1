"""Has the `parallel` rules of new and edited ops tried, before their package is written."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from opforge_gen.build import BuildError
from opforge_gen.build.cache import Cache, key_of
from opforge_gen.build.module import without_positions
from opforge_gen.diagnostics import DefinitionError, Diagnostic
from opforge_gen.spec.model import Entry, Library, Op, PythonBody

# A new interpreter: it has no threads and no extension loaded, and a crash ends nothing else.
_PROGRAM = "opforge_gen.check.rules"


@dataclass(frozen=True)
class Request:
    """For each op, the program answers with a list of Diagnostics."""

    folder: Path  # of the package
    library: Library  # only the ops to try
    jobs: int | None
    answer: Path


def untried_ops(
    library: Library, texts: Mapping[str, str], extensions: Mapping[str, str], cache: Cache
) -> dict[str, Op]:
    """The ops with rules that are not known to hold, by the key under which they will be.

    `texts` has the package's files by their paths in it, and `extensions` a key for each op's.
    """
    ruled = [op for op in library.ops if any(map(has_rules, op.entries))]
    if not ruled:
        return {}
    checker = sorted((Path(__file__).parent.parent / "check").rglob("*.py"))
    shared = key_of(*(path.read_bytes() for path in checker))
    ops = {op.name: op for op in library.ops}

    def contents(op: Op) -> Iterator[str]:
        yield extensions.get(op.name, "")
        yield without_positions(texts[f"_ops/{op.name}.py"])
        for at in range(len(op.entries)):
            yield without_positions(texts.get(f"_ops/_{op.name}_body_{at}.py", ""))

    def key(op: Op) -> str:
        code = [text for each in _with_callees(op, ops) for text in contents(each)]
        return key_of(shared, op.name, code, list(map(_claims, op.entries)))

    return {each: op for op in ruled if cache.get(each := key(op)) is None}


def has_rules(entry: Entry) -> bool:
    return bool(entry.parallel.split or entry.parallel.reduce or entry.parallel.linear)


def _claims(entry: Entry) -> object:
    """What a trial reads from a definition, without its position."""
    rules = entry.parallel.split, entry.parallel.reduce, entry.parallel.linear
    samples = [(name, code.text) for name, code in entry.samples]
    return [[rule[:-1] for rule in kind] for kind in rules], samples, entry.tolerance


def _with_callees(op: Op, ops: Mapping[str, Op]) -> list[Op]:
    names = [op.name]
    for name in names:
        for entry in ops[name].entries:
            called = entry.body.ops if isinstance(entry.body, PythonBody) else ()
            names += [each for each in called if each not in names]
    return [ops[name] for name in names]


@contextmanager
def trial_process(
    library: Library, untried: Mapping[str, Op], level: str, cache: Cache, jobs: int | None
) -> Iterator[Callable[[Path], None]]:
    """Gives a function that tries the ops in a package's folder, and raises DefinitionError.

    The process starts at once, so that it imports NumPy while the build compiles.
    """
    settings = {"OPFORGE_ISA": level, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", _PROGRAM],
        # Starting BLAS's threads takes longer than any product that a trial computes.
        env={**os.environ, **settings, "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:

        def try_in(folder: Path) -> None:
            chosen = Library(tuple(untried.values()), library.functions)
            request = Request(folder.absolute(), chosen, jobs, folder.absolute() / "answer")
            output, _ = process.communicate(pickle.dumps(request))
            if process.returncode:
                status = f"the trial of `parallel` rules ended with status {process.returncode}"
                raise BuildError(f"{status}\n{output.decode(errors='replace')}".rstrip())
            _settle(list(untried), pickle.loads(request.answer.read_bytes()), cache)

        try:
            yield try_in
        finally:
            process.kill()


def _settle(keys: Sequence[str], answer: Sequence[list[Diagnostic]], cache: Cache) -> None:
    for key, mistakes in zip(keys, answer, strict=True):
        if not mistakes:
            cache.put(key, b"")
    if any(answer):
        raise DefinitionError(mistake for mistakes in answer for mistake in mistakes)
