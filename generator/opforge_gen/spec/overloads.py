"""Checks that the entries of one op can be called as one function."""

from collections.abc import Hashable

from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted
from opforge_gen.spec.model import ArrayType, Entry, ListType, Parameter, Type, arrays_of


def check_overloads(entries: list[Entry], mistakes: Mistakes) -> None:
    if len(entries) == 1:
        return
    longest = max(entries, key=lambda entry: len(entry.args))
    taken: dict[Hashable, Entry] = {}
    for entry in entries:
        with mistakes.caught():
            _check_same_call(longest, entry)
            _claim_calls(entry, taken)


def _check_same_call(longest: Entry, entry: Entry) -> None:
    def spelled(arg: Parameter) -> str:
        return f"{arg.name} = {arg.default!r}" if arg.has_default else arg.name

    for expected, found in zip(longest.args, entry.args, strict=False):
        if spelled(expected) != spelled(found):
            raise Mistake(
                found.span,
                f"the overloads of {quoted(entry.name)} must have the same argument names, "
                "order and defaults",
                f"make this argument `{spelled(expected)}`, or make this entry another op",
                (expected.span, "another overload has this in its place"),
            )


def _claim_calls(entry: Entry, taken: dict[Hashable, Entry]) -> None:
    """No call may match two overloads exactly, not even one that leaves out what it can."""
    required = [arg for arg in entry.args if not arg.has_default]
    kinds = tuple(_kind(arg.type) for arg in required)
    elements = [array.element for arg in required for array in arrays_of(arg.type)]
    for variant in entry.variants:
        dtypes = tuple(variant.get(element, element) for element in elements)
        other = taken.setdefault((kinds, dtypes), entry)
        if other is not entry:
            shared = f"arrays of {', '.join(dtypes)}" if dtypes else "the same arguments"
            raise Mistake(
                entry.span,
                f"two overloads of {quoted(entry.name)} both take {shared}",
                "make them differ in the kind or the dtypes of a required argument",
                (other.span, "the other overload"),
            )


def _kind(held: Type) -> str:
    if isinstance(held, ListType):
        return f"list of {' or '.join(sorted(map(_kind, held.items)))}"
    return "array" if isinstance(held, ArrayType) else held.kind
