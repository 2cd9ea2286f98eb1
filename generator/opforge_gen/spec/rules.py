"""The keys that say how an op is sharded and differentiated: `parallel` and `backward`."""

from typing import Literal

from opforge_gen.diagnostics import Span
from opforge_gen.spec.mistakes import Mistake, quoted, suggest
from opforge_gen.spec.model import BATCH, AttributeType, Backward, Gradient, Parallel
from opforge_gen.spec.nodes import Excerpt, Node, Scalar
from opforge_gen.spec.python_syntax import parse_formula
from opforge_gen.spec.scope import Scope
from opforge_gen.spec.signature import is_batched
from opforge_gen.spec.values import as_fields, as_items, as_pairs, as_scalar

_Reduction = Literal["sum", "max", "min"]
_REDUCTIONS: dict[str, _Reduction] = {"sum": "sum", "max": "max", "min": "min"}


class _Mentions:
    """Names of one kind, each of which a rule may mention once."""

    def __init__(self, wanted: str, known: list[str], scope: Scope) -> None:
        self._wanted = wanted
        self._known = known
        self._scope = scope
        self._seen: dict[str, Span] = {}

    def take(self, written: Excerpt) -> str:
        name = written.text
        role = self._scope.roles.get(name)
        if role in ("a derived size", "a dynamic size"):
            cause = f"{quoted(name)} is {role}, not {self._wanted}"
            raise Mistake(written.span, cause, "remove it from the rule")
        if name not in self._known:
            raise self._scope.unknown(name, written.span, self._wanted, self._known)
        if name in self._seen:
            raise Mistake(
                written.span,
                f"{quoted(name)} is listed twice",
                "keep one of them",
                (self._seen[name], "first listed here"),
            )
        self._seen[name] = written.span
        return name


def _array_arguments(scope: Scope) -> _Mentions:
    arrays = [
        name for name, arg in scope.arguments.items() if not isinstance(arg.type, AttributeType)
    ]
    return _Mentions("an array argument", arrays, scope)


def read_parallel(node: Node, scope: Scope) -> Parallel:
    mistakes = scope.mistakes
    fields = as_fields(node, ("split", "reduce", "linear"), "`split: [n]`", mistakes)
    batch = [BATCH] if any(map(is_batched, scope.arguments.values())) else []
    sizes = _Mentions("a dimension of an argument", scope.named("a size") + batch, scope)
    split, reduce, linear = [], [], []
    for item in as_items(fields.get("split")):
        with mistakes.caught():
            split.append((sizes.take(as_scalar(item, "the name of a size").whole), item.span))
    for key, value in mistakes.attempt(as_pairs, fields.get("reduce"), "`k: sum`") or ():
        with mistakes.caught():
            reduce.append((sizes.take(key.whole), _reduction(value), key.span))
    for item in as_items(fields.get("linear")):
        with mistakes.caught():
            arrays = _array_arguments(scope)
            members = [as_scalar(each, "an argument's name") for each in as_items(item) or [item]]
            linear.append((tuple(arrays.take(member.whole) for member in members), item.span))
    return Parallel(tuple(split), tuple(reduce), tuple(linear))


def _reduction(node: Node) -> _Reduction:
    name = as_scalar(node, "`sum`, `max` or `min`").text
    if name not in _REDUCTIONS:
        raise Mistake(node.span, f"{quoted(name)} is not a reduction", suggest(name, _REDUCTIONS))
    return _REDUCTIONS[name]


def read_backward(node: Node, scope: Scope) -> Backward:
    if isinstance(node, Scalar) and node.text == "auto":
        return Backward(node.span, auto=True)
    arrays = _array_arguments(scope)
    gradients = []
    for key, value in as_pairs(node, "`x: grad_y * 2`; or write `auto`"):
        with scope.mistakes.caught():
            inputs = tuple(map(arrays.take, key.whole.split(",")))
            written = as_scalar(value, "an expression, with each rule on a line of its own")
            gradients.append(Gradient(inputs, parse_formula(written.whole), written.text.strip()))
    return Backward(node.span, gradients=tuple(gradients))
