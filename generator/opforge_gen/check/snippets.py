"""Runs the Python in a definition, and stops it after a set number of loop iterations."""

import ast
import copy
import importlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from graphlib import CycleError, TopologicalSorter
from types import CodeType
from typing import Any

import numpy as np

from opforge_gen.check.cases import Skip
from opforge_gen.spec.model import Code, Entry

TICK = "<tick>"  # names that are not identifiers cannot clash with a user's
_SNIPPET_FUEL = 100_000


class OutOfFuel(Skip):
    def __init__(self) -> None:
        super().__init__("too long a run for Python")


def fuel(iterations: int) -> Callable[[], bool]:
    """A function that is true so many times, and then raises."""

    def tick() -> bool:
        nonlocal iterations
        iterations -= 1
        if iterations < 0:
            raise OutOfFuel
        return True

    return tick


def call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function, ast.Load()), list(arguments), [])


def compile_function(
    name: str, parameters: Sequence[str], body: Sequence[ast.stmt], code: Code
) -> CodeType:
    """A module that defines the function, whose loops call TICK. It takes `body` over."""
    module = ast.parse("def function(): pass")
    (function,) = module.body
    assert isinstance(function, ast.FunctionDef)
    function.name, function.body = name, list(body)
    function.args.args = [ast.arg(parameter) for parameter in parameters]
    for node in list(ast.walk(module)):
        if isinstance(node, ast.For | ast.While):
            node.body.insert(0, ast.Expr(call(TICK)))
        elif isinstance(node, ast.comprehension):
            node.ifs.insert(0, call(TICK))
    return compile(ast.fix_missing_locations(module), str(code.source.path), "exec")


@cache
def names_used(code: Code) -> frozenset[str]:
    nodes = (node for statement in code.statements for node in ast.walk(statement))
    return frozenset(node.id for node in nodes if isinstance(node, ast.Name))


def samples_in_order(entry: Entry) -> list[tuple[str, Code]]:
    """Each after those that it uses, unless they use each other."""
    samples = dict(entry.samples)
    owners = {key: key.partition(".")[0] for key in samples}
    needs = {
        key: [other for other in samples if owners[other] in names_used(code) - {owners[key]}]
        for key, code in entry.samples
    }
    try:
        return [(key, samples[key]) for key in TopologicalSorter(needs).static_order()]
    except CycleError:
        return list(entry.samples)


def import_scipy(code: Code) -> None:
    """Imports the parts of SciPy that the code names, so that forked processes inherit them."""
    for node in (node for statement in code.statements for node in ast.walk(statement)):
        match node:
            case ast.Attribute(ast.Name("scipy"), part):
                with suppress(ImportError):
                    importlib.import_module(f"scipy.{part}")


def run_snippet(code: Code, names: Mapping[str, Any]) -> Any:
    """The value of a `reference` or of a line of `samples`."""
    used = {name: value for name, value in names.items() if name in names_used(code)}
    space: dict[str, Any] = {"np": np, TICK: fuel(_SNIPPET_FUEL)}
    if "scipy" in names_used(code) and "scipy" not in names:
        space["scipy"] = importlib.import_module("scipy")
    exec(_compiled(code, tuple(used)), space)
    return space["<snippet>"](**used)


@cache
def _compiled(code: Code, parameters: tuple[str, ...]) -> CodeType:
    return compile_function("<snippet>", parameters, copy.deepcopy(code.statements), code)
