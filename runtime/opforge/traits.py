"""What all the overloads of an op agree on about each argument, for `shortcuts.pyx`."""

from typing import Any

import numpy as np

from .dtypes import BY_WIDTH, adapt
from .formulas import names_in
from .table import Array, Attribute, Entry, Record, Table, dims_of

_GUESSES = [name for name in BY_WIDTH if name != "bfloat16"]


class Traits:
    def __init__(self, table: Table) -> None:
        entries = table.entries
        self.names = tuple(arg.name for arg in max((entry.args for entry in entries), key=len))
        # Those whose values, and not only their types, decide sizes or whether a call is valid.
        self.decisive = frozenset(("axis", "keepdims")).union(*map(_decisive, entries))
        # Those that may be anything at all.
        self.opaque = frozenset(self.names) - {
            arg.name for entry in entries for arg in entry.args if arg.type != Attribute("Any")
        }
        # The dtype that a list becomes, by NumPy's guess at it.
        self.list_dtypes = {name: _list_dtypes(table, name) for name in self.names}


def _decisive(entry: Entry) -> set[str]:
    formulas = [*entry.lets.values(), *entry.requires, *entry.dynamic.values()]
    trees = [*(formula.tree for formula in formulas), *entry.formulas.values()]
    used = {name for tree in trees for name in names_in(tree)}
    used.update(dim for parameter in entry.args + entry.outputs for dim in dims_of(parameter))
    return {name for name, each in entry.attributes.items() if name in used or each.choices}


def _list_dtypes(table: Table, name: str) -> dict[np.dtype[Any], np.dtype[Any]]:
    choices = []
    for entry in table.entries:
        for arg in entry.args:
            if arg.name != name or isinstance(arg.type, Record):
                continue
            if arg.inout or not isinstance(arg.type, Array):
                return {}
            choices.append(entry.dtypes(arg.type.element))
    targets = {guess: {adapt(guess, listed) for listed in choices} for guess in _GUESSES}
    return {
        np.dtype(guess): np.dtype(min(found))
        for guess, found in targets.items()
        if len(found) == 1 and "bfloat16" not in found
    }
