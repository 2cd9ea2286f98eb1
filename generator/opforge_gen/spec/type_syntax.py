"""Parses `inout T[..., n]`, `enum(sum, mean) = sum` and the other types of parameters."""

import ast
import re
from typing import Literal

from opforge_gen.spec.dtypes import DTYPES, GROUPS, LOOKALIKES
from opforge_gen.spec.limits import INT64, MAX_CORE_DIMS
from opforge_gen.spec.mistakes import Mistake, quoted, suggest
from opforge_gen.spec.model import (
    ArrayType,
    AttributeType,
    Formula,
    ListType,
    Parameter,
    RecordType,
    Type,
)
from opforge_gen.spec.nodes import Excerpt, Node, Scalar
from opforge_gen.spec.python_syntax import parse_formula
from opforge_gen.spec.scope import Scope
from opforge_gen.spec.values import as_scalar

_ATTRIBUTES: dict[str, AttributeType] = {
    attribute.kind: attribute
    for attribute in (
        AttributeType("int"),
        AttributeType("float"),
        AttributeType("bool"),
        AttributeType("str"),
        AttributeType("Group"),
        AttributeType("Channel"),
        AttributeType("Any"),
    )
}
_RECORD_EXAMPLES = {
    "SelectedRows": "SelectedRows[T[k, d], h]",
    "LoDTensor": "LoDTensor[T[t, d], b]",
}
_BOOLS = {"True": True, "true": True, "False": False, "false": False}
_EXAMPLE = "a type such as `T[..., n]`, `float32[m, 3]`, `int = 1` or `enum(sum, mean)`"
_SUBSCRIPTED = re.compile(r"(\w+)\s*\[(.*)\]", re.DOTALL)


def parse_parameter(key: Scalar, node: Node, scope: Scope) -> Parameter:
    written, *defaults = as_scalar(node, _EXAMPLE).whole.split("=")
    inout = re.match(r"inout\s", written.text)
    parsed = _type(written.part(inout.end()) if inout else written, scope)
    items = parsed.items if isinstance(parsed, ListType) else (parsed,)
    if inout and not all(isinstance(item, ArrayType) for item in items):
        raise Mistake(written.span, "only a dense array can be `inout`", "remove `inout`")
    if len(defaults) > 1:
        raise Mistake(defaults[1].span, "this is a second default", "keep one `= value`")
    default = _default(defaults[0], parsed) if defaults else None
    return Parameter(key.text, parsed, key.span, bool(inout), bool(defaults), default)


def _type(written: Excerpt, scope: Scope) -> Type:
    text = written.text
    if text in _ATTRIBUTES:
        return _ATTRIBUTES[text]
    if enum := re.fullmatch(r"enum\s*\((.*)\)", text, re.DOTALL):
        return _enum(written.part(*enum.span(1)))
    subscripted = _SUBSCRIPTED.fullmatch(text)
    if subscripted and subscripted[1] == "list":
        return _list(written.part(*subscripted.span(2)), scope)
    return _container(written, scope)


def _list(written: Excerpt, scope: Scope) -> ListType:
    items = [_container(part, scope) for part in written.split("|")]
    kinds = {item.kind if isinstance(item, RecordType) else "array" for item in items}
    if len(items) > min(len(kinds), 2):
        raise Mistake(
            written.span,
            "the items of a list are of one type, or of two that differ in kind",
            "write `list[T[...]]` or `list[T[h, d] | SelectedRows[T[k, d], h]]`",
        )
    return ListType(items[0], items[1] if len(items) > 1 else None)


def _container(written: Excerpt, scope: Scope) -> ArrayType | RecordType:
    subscripted = _SUBSCRIPTED.fullmatch(written.text)
    if subscripted and subscripted[1] == "SelectedRows":
        return _record("SelectedRows", written.part(*subscripted.span(2)), scope)
    if subscripted and subscripted[1] == "LoDTensor":
        return _record("LoDTensor", written.part(*subscripted.span(2)), scope)
    return _array(written, scope)


def _array(written: Excerpt, scope: Scope) -> ArrayType:
    subscripted = _SUBSCRIPTED.fullmatch(written.text)
    if not subscripted or subscripted[1] == "enum":
        raise _not_a_type(written, scope)
    with scope.mistakes.caught():  # the dimensions still declare their sizes
        _check_element(written.part(*subscripted.span(1)), scope)
    dims = _comma_separated(written.part(*subscripted.span(2)))
    batched = bool(dims) and dims[0].text == "..."
    core = dims[batched:]
    if len(core) > MAX_CORE_DIMS:
        raise Mistake(
            core[MAX_CORE_DIMS].span,
            f"an array can have at most {MAX_CORE_DIMS} core dimensions",
            "put the leading ones in the batch, `...`",
        )
    return ArrayType(subscripted[1], batched, tuple(map(_dimension, core)))


def _not_a_type(written: Excerpt, scope: Scope) -> Mistake:
    text = written.text
    if text in DTYPES or text in scope.named("a type variable"):
        return Mistake(
            written.span,
            f"the array type {quoted(text)} has no shape",
            f"write `{text}[...]` for any shape, `{text}[n]` for a vector or `{text}[]` for "
            "one value; a plain number is `int` or `float`",
        )
    if text in _RECORD_EXAMPLES:
        suggestion = f"write `{_RECORD_EXAMPLES[text]}`"
    else:
        suggestion = suggest(text, _ATTRIBUTES, f"write {_EXAMPLE}")
    return Mistake(written.span, f"{quoted(text)} is not a type", suggestion)


def _check_element(element: Excerpt, scope: Scope) -> None:
    name = element.text
    known = [*scope.named("a type variable"), *DTYPES]
    if name in known:
        return
    if name in GROUPS:
        raise Mistake(
            element.span,
            f"`{name}` is a group of dtypes, and an array has one",
            f"declare `types: {{T: {name}}}` and write `T` here",
        )
    if name in LOOKALIKES:
        raise Mistake(element.span, f"`{name}` is not a dtype", suggest(LOOKALIKES[name], DTYPES))
    declare = f"declare it, as in {quoted(f'types: {{{name}: floating}}')}"
    wanted = "a type variable or a dtype"
    mistake = scope.unknown(name, element.span, wanted, [*known, *_RECORD_EXAMPLES], declare)
    scope.doubtful.add(name)  # once is enough
    raise mistake


def _comma_separated(written: Excerpt) -> list[Excerpt]:
    parts = written.split(",")
    return parts if parts[-1].text else parts[:-1]


def _dimension(written: Excerpt) -> Formula:
    if written.text == "...":
        raise Mistake(
            written.span,
            "the batch, `...`, must come first and only once",
            "name this dimension; a caller picks another axis with `axis=`",
        )
    if written.text in ("", ":", "*", "?", "-1", "None", "\N{HORIZONTAL ELLIPSIS}", ".."):
        raise Mistake(
            written.span,
            "a dimension needs a name or a size",
            "write a name such as `n`, or three dots for any leading dimensions",
        )
    formula = parse_formula(written)
    match formula.tree:
        case ast.BinOp(ast.Constant() as constant, ast.Add(), ast.Name() as name) as tree:
            tree.left, tree.right = name, constant  # `1 + m` binds `m` as `m + 1` does
            return Formula(ast.unparse(tree), tree, formula.span)
    return formula


def _record(
    kind: Literal["SelectedRows", "LoDTensor"], written: Excerpt, scope: Scope
) -> RecordType:
    example = f"write `{_RECORD_EXAMPLES[kind]}`"
    parts = _comma_separated(written)
    if len(parts) != 2:
        raise Mistake(written.span, f"`{kind}` takes an array type and a size", example)
    values, extent = _array(parts[0], scope), parse_formula(parts[1])
    if values.batched or not values.dims:
        raise Mistake(
            parts[0].span,
            f"the array of a `{kind}` needs a dimension for rows, and no batch",
            example,
        )
    if not isinstance(extent.tree, ast.Name):
        raise Mistake(
            extent.span,
            f"the size of a `{kind}` must be a name",
            "name it, then set it under `let` or constrain it under `require`",
        )
    if kind == "SelectedRows":
        rows = ArrayType("int64", False, values.dims[:1])
        return RecordType(kind, (("rows", rows), ("value", values)), extent)
    one = ast.copy_location(ast.Constant(1), extent.tree)
    length = ast.copy_location(ast.BinOp(extent.tree, ast.Add(), one), extent.tree)
    offsets = ArrayType("int64", False, (Formula(ast.unparse(length), length, extent.span),))
    return RecordType(kind, (("values", values), ("offsets", offsets)), extent)


def _enum(written: Excerpt) -> AttributeType:
    choices: dict[str, None] = {}
    for part in _comma_separated(written) or [written]:
        choice = _unquoted(part.text)
        if not re.fullmatch(r"[\w.+-]+", choice, re.ASCII) or choice == "None":
            raise Mistake(
                part.span,
                f"{quoted(choice)} cannot be a choice" if choice else "a choice is missing",
                "use ASCII words other than `None`, as in `enum(none, sum, mean)`",
            )
        if choice in choices:
            raise Mistake(part.span, f"the choice {quoted(choice)} is repeated", "remove one")
        choices[choice] = None
    return AttributeType("enum", tuple(choices))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _default(written: Excerpt, of: Type) -> bool | int | float | str | None:
    text = written.text
    if text == "None":
        return None
    try:
        match of:
            case AttributeType("int"):
                allowed = "a whole number that fits in 64 bits, or `None`"
                if (number := int(text, 0)) in INT64:
                    return number
            case AttributeType("float"):
                allowed = "a number such as `1e-5` or `inf`, or `None`"
                return float(text)
            case AttributeType("bool"):
                allowed = "`True`, `False` or `None`"
                return _BOOLS[text]
            case AttributeType("enum", choices):
                if _unquoted(text) in choices:
                    return _unquoted(text)
                raise Mistake(
                    written.span,
                    f"the default {quoted(text)} is not one of the choices",
                    suggest(_unquoted(text), choices),
                )
            case AttributeType("str"):
                return _unquoted(text)
            case _:
                allowed = "`None`, the only default of this type"
    except (ValueError, KeyError):
        pass
    cause = f"{quoted(text)} is not a valid default here" if text else "the default is missing"
    raise Mistake(written.span, cause, f"write {allowed}")
