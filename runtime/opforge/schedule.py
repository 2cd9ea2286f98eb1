"""The order in which a call's sizes are worked out and checked, for both paths."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from .formulas import Tree, names_in
from .table import Entry, Formula, dims_of


class Step(NamedTuple):
    """
    solve:   a size follows from a dimension such as `n + 1`
    let:     an integer, whose range is checked only after the `require`s have had their say
    size:    an integer from 0 to `MAX_SIZE`
    spare:   a dimension of absent arrays only, which is 0 where it would be an error
    match:   a dimension that was measured equals its formula
    require: a condition
    """

    action: Literal["solve", "let", "size", "spare", "match", "require"]
    name: str
    formula: Formula
    owner: str = ""  # the output that has this dimension


def schedule(
    entry: Entry, measured: Collection[str], absent: Collection[str], cut: Collection[str] = ()
) -> list[Step]:
    """What follows the measuring of some dimensions, when the `absent` arguments are None.

    Of the dimensions that are `cut`, the extents are given, and `let` and `require` see those.
    """
    steps = list(_solutions(entry, measured))
    uncut = [dim for dim in entry.parallel.dims if dim not in cut]
    steps += [Step("let", f"extent({dim})", Formula(dim, dim)) for dim in uncut]
    pending = {name: Formula(let.text, _whole(let.tree, cut)) for name, let in entry.lets.items()}

    def define(names: Collection[str]) -> None:
        needed = set(names)
        for name, formula in reversed(pending.items()):
            if name in needed:
                needed.update(names_in(formula.tree))
        steps.extend(Step("let", name, pending.pop(name)) for name in [*pending] if name in needed)

    for written in entry.requires:
        condition = Formula(written.text, _whole(written.tree, cut))
        define(names_in(condition.tree))
        steps.append(Step("require", "", condition))
    define(entry.lets)
    steps += [Step("size", name, Formula(let.text, name)) for name, let in entry.lets.items()]
    present = [dim for arg in entry.args if arg.name not in absent for dim in dims_of(arg)]
    for dim in dict.fromkeys(present):
        if dim not in entry.sizes:
            steps.append(Step("size", dim, _formula(entry, dim)))
            if dim in measured:
                tree = ("==", dim, entry.measurement(dim))
                steps.append(Step("match", dim, Formula(dim, tree)))
    steps += [Step("size", name, bound) for name, bound in entry.dynamic.items()]
    owners = {dim: output.name for output in entry.outputs for dim in dims_of(output)}
    steps += [
        Step("size", dim, _formula(entry, dim), owner)
        for dim, owner in owners.items()
        if dim in entry.formulas or dim in entry.attributes
    ]
    settled = {step.name for step in steps}
    steps += [
        Step("spare", dim, _formula(entry, dim)) for dim in entry.formulas if dim not in settled
    ]
    return steps


def bound_name(entry: Entry, dim: str) -> tuple[str, int] | None:
    """The size that a dimension binds, and what the dimension adds to it."""
    match entry.formulas.get(dim, dim):
        case str(name) if name in entry.sizes:
            return name, 0
        case ("+", str(name), int(amount)) if name in entry.sizes:
            return name, amount
        case ("-", str(name), int(amount)) if name in entry.sizes:
            return name, -amount
    return None


def _whole(tree: Tree, cut: Collection[str]) -> Tree:
    if not isinstance(tree, tuple):
        return f"extent({tree})" if tree in cut else tree
    if tree[0] == "is":
        return tree
    return (tree[0], *(_whole(operand, cut) for operand in tree[1:] if operand is not None))


def _solutions(entry: Entry, measured: Collection[str]) -> Iterator[Step]:
    known = set(measured)
    for dim in measured:
        if (bound := bound_name(entry, dim)) and bound[0] not in known:
            name, amount = bound
            known.add(name)
            yield Step("solve", name, Formula(dim, ("-", entry.measurement(dim), amount)))


def _formula(entry: Entry, dim: str) -> Formula:
    return Formula(dim, entry.formulas.get(dim, dim))
