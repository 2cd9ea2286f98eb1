"""What can be settled about an entry only once every op of the package is known."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from opforge_gen.spec.gradients import derive, link_backward
from opforge_gen.spec.mistakes import Mistakes
from opforge_gen.spec.model import Entry, Function, Op, PythonBody
from opforge_gen.spec.op_calls import Ops
from opforge_gen.spec.python_bodies import link_python
from opforge_gen.spec.sharding import link_parallel


def link(
    entries: Ops, functions: Mapping[str, Function], broken: Collection[str], mistakes: Mistakes
) -> tuple[Op, ...]:
    """The ops, sorted by name, with the hidden ones that they need."""
    ops: Ops = {**entries, **dict.fromkeys(broken, ())}
    linked: dict[str, list[Entry]] = {}
    for overloads in entries.values():
        for entry in overloads:
            for each in _linked(link_parallel(entry, functions), ops, mistakes):
                linked.setdefault(each.name, []).append(each)
    return tuple(Op(name, tuple(linked[name])) for name in sorted(linked))


def _linked(entry: Entry, ops: Ops, mistakes: Mistakes) -> list[Entry]:
    if isinstance(entry.body, PythonBody):
        with mistakes.caught():
            entry = replace(entry, body=link_python(entry, entry.body, ops, mistakes))
    with mistakes.caught():
        if entry.backward and entry.backward.auto:
            backward, hidden = derive(entry, entry.backward.span)
            return [replace(entry, backward=backward), hidden]
        if entry.backward:
            return [replace(entry, backward=link_backward(entry, entry.backward, ops, mistakes))]
    return [entry]
