"""Taking a node as the kind of value that its key calls for."""

import keyword
from collections.abc import Collection

from opforge_gen.diagnostics import Span
from opforge_gen.spec.limits import MAX_NAME_LENGTH
from opforge_gen.spec.mistakes import Mistake, Mistakes, closest, quoted, suggest
from opforge_gen.spec.nodes import Mapping, Node, Scalar, Sequence

# What other tools call our keys.
_SYNONYMS = {
    "name": "op",
    "description": "doc",
    "dtypes": "types",
    "input": "args",
    "inputs": "args",
    "arguments": "args",
    "params": "args",
    "out": "output",
    "returns": "output",
    "body": "kernel",
    "kernel": "body",
    "grad": "backward",
}


def is_empty(node: Node) -> bool:
    return isinstance(node, Scalar) and not node.style and node.text in ("", "~", "null")


def _unexpected(node: Node, example: str) -> Mistake:
    if isinstance(node, Scalar):
        found = quoted(node.text) if node.text.strip() else "an empty value"
    else:
        found = "a list" if isinstance(node, Sequence) else "a mapping"
    return Mistake(node.span, f"{found} does not fit here", f"write {example}")


def as_scalar(node: Node, example: str) -> Scalar:
    if not isinstance(node, Scalar) or not node.text.strip():
        raise _unexpected(node, example)
    return node


def as_items(node: Node | None) -> tuple[Node, ...]:
    """The items of a list. A lone value is a list of one."""
    if node is None or is_empty(node):
        return ()
    return node.items if isinstance(node, Sequence) else (node,)


def as_pairs(node: Node | None, example: str) -> tuple[tuple[Scalar, Node], ...]:
    if isinstance(node, Mapping):
        return node.pairs
    if node is not None and as_items(node):
        raise _unexpected(node, f"`name: value` pairs, without dashes, such as {example}")
    return ()


def as_fields(
    node: Node | None, keys: Collection[str], example: str, mistakes: Mistakes
) -> dict[str, Node]:
    """The values under fixed keys. A misspelt key is reported, then read as the one it meant."""
    pairs = as_pairs(node, example)
    fields = {key.text: value for key, value in pairs if key.text in keys}
    for key, value in pairs:
        if key.text in keys:
            continue
        synonym = _SYNONYMS.get(key.text)
        meant = synonym if synonym in keys else closest(key.text, keys)
        mistakes.harmless().add(
            key.span, f"unknown key {quoted(key.text)}", suggest(meant or key.text, keys)
        )
        if meant is not None:
            fields.setdefault(meant, value)
    return fields


def as_name(node: Node, what: str) -> Scalar:
    scalar = as_scalar(node, f"the name of {what}")
    check_name(scalar.text, scalar.span, what)
    return scalar


def check_name(name: str, span: Span, what: str) -> None:
    if not (name.isascii() and name.isidentifier()):
        reason = "it is not an ASCII identifier"
        suggestion = "start with a letter, and use only letters, digits and `_`"
    elif keyword.iskeyword(name):
        reason, suggestion = "it is a Python keyword", f"rename it, for example to `{name}_`"
    elif name.startswith("_"):
        reason, suggestion = "it starts with an underscore", "start it with a letter"
    elif len(name) > MAX_NAME_LENGTH:
        reason, suggestion = f"it is over {MAX_NAME_LENGTH} characters long", "shorten it"
    else:
        return
    raise Mistake(span, f"{quoted(name)} cannot name {what}: {reason}", suggestion)
