"""Dtypes, their groups, and the `types` key."""

import math

from opforge_gen.spec.limits import MAX_VARIANTS
from opforge_gen.spec.mistakes import AlreadyReported, Mistake, listed, quoted, suggest
from opforge_gen.spec.model import TypeVariable
from opforge_gen.spec.nodes import Mapping, Node, Scalar
from opforge_gen.spec.scope import Scope
from opforge_gen.spec.values import as_items, as_scalar

GROUPS = {
    "floating": ("float32", "float64"),
    "half": ("float16", "bfloat16"),
    "integer": ("int32", "int64"),
    "complex": ("complex64", "complex128"),
}
DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *GROUPS["half"],
    *GROUPS["floating"],
    *GROUPS["complex"],
)
# Names that people bring from Python and C.
LOOKALIKES = {"float": "float64", "double": "float64", "int": "int64", "long": "int64"}
# A rule for `integer` covers these too, or a sum of int8 would stay int8 and wrap.
_SMALL_INTEGERS = ("int8", "int16", "uint8", "uint16", "uint32")


def read_types(node: Node | None, scope: Scope) -> tuple[TypeVariable, ...]:
    """The variables that are valid, each after the one it follows."""
    reader = _Variables(scope)
    pairs = scope.pairs(node, "`T: floating`")
    for key, value in pairs:
        scope.declare(key.text, "a type variable", key.span)
        reader.unread[key.text] = key, value
    for key, _ in pairs:
        reader.read(key.text)
    free = [variable for variable in reader.valid.values() if variable.of is None]
    if math.prod(len(variable.dtypes) for variable in free) > MAX_VARIANTS:
        scope.mistakes.add(
            free[-1].span,
            f"the type variables make more than {MAX_VARIANTS} combinations to compile",
            "list fewer dtypes, share a variable between arguments, or derive one with `of`",
        )
    return tuple(reader.valid.values())


class _Variables:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.unread: dict[str, tuple[Scalar, Node]] = {}
        self.reading: list[str] = []
        self.valid: dict[str, TypeVariable] = {}

    def read(self, name: str) -> None:
        if name not in self.unread:
            return
        key, value = self.unread.pop(name)
        self.reading.append(name)
        with self.scope.mistakes.caught():
            if name in (*DTYPES, *GROUPS, "int", "float", "list", "SelectedRows", "LoDTensor"):
                raise Mistake(
                    key.span,
                    f"`{name}` cannot name a type variable: it is already a type",
                    "rename it, for example to `T`",
                )
            self.valid[name] = (
                self._derived(key, value) if isinstance(value, Mapping) else self._free(key, value)
            )
        self.reading.pop()

    def _free(self, key: Scalar, value: Node) -> TypeVariable:
        if not as_items(value):
            raise Mistake(
                key.span, f"{quoted(key.text)} has no dtypes", "give it some, such as `floating`"
            )
        groups = [self.scope.mistakes.attempt(_expanded, item) for item in as_items(value)]
        if None in groups:
            raise AlreadyReported
        dtypes = dict.fromkeys(dtype for group in groups for dtype in group or ())
        return TypeVariable(key.text, tuple(dtypes), key.span)

    def _derived(self, key: Scalar, value: Mapping) -> TypeVariable:
        rules = {rule.text: (rule, result) for rule, result in value.pairs}
        if "of" not in rules:
            raise Mistake(
                value.span,
                f"{quoted(key.text)} does not say which variable it follows",
                "write `{of: T, half: float32}`, or list its dtypes in `[...]`",
            )
        leader = self._leader(as_scalar(rules.pop("of")[1], "the name of a type variable"))
        results = {}
        # A rule for one dtype overrides the rule for its group.
        for rule, result in sorted(rules.values(), key=lambda pair: pair[0].text in DTYPES):
            dtype, *others = _expanded(result)
            if others:
                raise Mistake(
                    result.span,
                    "a rule must give one dtype, not a group",
                    f"use one of {listed([dtype, *others])}",
                )
            covered = (*_expanded(rule), *_SMALL_INTEGERS * (rule.text == "integer"))
            results.update(dict.fromkeys(covered, dtype))
        follows = {dtype: results.get(dtype, dtype) for dtype in leader.dtypes}
        dtypes = tuple(dict.fromkeys(follows.values()))
        return TypeVariable(key.text, dtypes, key.span, leader.name, tuple(follows.items()))

    def _leader(self, of: Scalar) -> TypeVariable:
        if of.text in self.reading:
            circle = self.reading[self.reading.index(of.text) :]
            raise Mistake(
                of.span,
                f"type variables follow each other in a circle: {listed(circle)}",
                "give one of them dtypes of its own",
            )
        known = self.scope.named("a type variable")
        if of.text not in known:
            raise self.scope.unknown(of.text, of.span, "a type variable", known)
        self.read(of.text)
        if of.text not in self.valid:
            raise AlreadyReported
        return self.valid[of.text]


def _expanded(node: Node) -> tuple[str, ...]:
    name = as_scalar(node, "a dtype or a group, such as `float32` or `floating`").text
    if name in DTYPES or name in GROUPS:
        return GROUPS.get(name, (name,))
    if "," in name or "|" in name:
        suggestion = "write several as a list, such as `[floating, int32]`"
    else:
        suggestion = suggest(LOOKALIKES.get(name, name), [*GROUPS, *DTYPES])
    raise Mistake(node.span, f"{quoted(name)} is not a dtype or a group of dtypes", suggestion)
