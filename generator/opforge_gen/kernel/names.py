"""The names that every body can use."""

import ast
import builtins
import math
from collections.abc import Iterable

from opforge_gen.kernel.maths import FUNCTIONS
from opforge_gen.kernel.mistakes import did_you_mean
from opforge_gen.kernel.types import DTYPES, FLOAT, INT, Scalar

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}
CASTS = {"int": INT, "float": FLOAT} | {dtype: Scalar(dtype) for dtype in DTYPES}
RANGES = ("range", "prange")
CALLABLES = (
    *FUNCTIONS,
    *RANGES,
    "min",
    "max",
    "sum",
    "len",
    "zeros",
    "sort",
    "argsort",
    "complex",
    "conj",
    "offset",
    "extent",
)
# The Unicode errors need more than a message, and so does a group.
EXCEPTIONS = tuple(
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type)
    and issubclass(value, Exception)
    and name.endswith(("Error", "Exception"))
    and not name.startswith("Unicode")
)
BUILT_IN = frozenset((*CONSTANTS, *CASTS, *CALLABLES, *EXCEPTIONS))

_OTHER_SPELLINGS = {
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "fabs": "abs",
    "gammaln": "lgamma",
    "maximum": "max",
    "minimum": "min",
    "power": "pow",
    "round": "rint",
    "empty": "zeros",
}


def suggest_name(name: str, known: Iterable[str]) -> str:
    if name in _OTHER_SPELLINGS:
        return f"a kernel calls it `{_OTHER_SPELLINGS[name]}`"
    if name in ("np", "numpy", "math"):
        return "a kernel has no modules: call functions by their bare names, as in `sqrt(x)`"
    return did_you_mean(
        name, {*known, *BUILT_IN}, "assign it first, or declare it as an argument or a `function`"
    )


def assigned_names(nodes: Iterable[ast.AST]) -> list[str]:
    """The names that statements bind, leaving out the targets of generators."""
    found: list[str] = []
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.append(node.id)
        elif not isinstance(node, ast.GeneratorExp):
            found += assigned_names(ast.iter_child_nodes(node))
    return found
