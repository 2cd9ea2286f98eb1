"""Formulas as the nested tuples that the runtime evaluates."""

import ast
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

Tree: TypeAlias = "str | int | float | tuple[Tree | None, ...]"

_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.USub: "neg",
    ast.Not: "not",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}


def tree_of(node: ast.expr) -> Tree:
    match node:
        case ast.Name(name):
            return name
        case ast.Constant(int() | float() as number):
            return number
        case ast.UnaryOp(ast.UAdd(), operand):
            return tree_of(operand)
        case ast.UnaryOp(sign, operand):
            return (_SYMBOLS[type(sign)], tree_of(operand))
        case ast.BinOp(left, operator, right):
            return (_SYMBOLS[type(operator)], tree_of(left), tree_of(right))
        case ast.BoolOp(connective, operands):
            return _joined(_SYMBOLS[type(connective)], list(map(tree_of, operands)))
        case ast.IfExp(test, body, orelse):
            return ("if", tree_of(test), tree_of(body), tree_of(orelse))
        case ast.Call(ast.Name("len" | "sum")):
            return ast.unparse(node)  # the runtime knows a list's totals by these names
        case ast.Call(ast.Name("abs"), [operand]):
            return ("abs", tree_of(operand))
        case ast.Call(ast.Name(function), operands):
            return _joined(function, list(map(tree_of, operands)))
        case ast.Compare(ast.Name(name), [relation], [other]) if choices := _choices(other):
            found = _joined("or", [("is", name, choice) for choice in choices])
            return found if isinstance(relation, ast.Is | ast.Eq | ast.In) else ("not", found)
        case ast.Compare(left, relations, others):
            sides = pairwise(map(tree_of, [left, *others]))
            pairs = zip(relations, sides, strict=True)
            return _joined("and", [(_SYMBOLS[type(each)], *pair) for each, pair in pairs])
    raise AssertionError(f"the front end let {ast.unparse(node)} through")


def _choices(node: ast.expr) -> list[str | None]:
    """What an enum or an optional argument is tested for; nothing if this is a number."""
    items = node.elts if isinstance(node, ast.Tuple) else [node]
    values = [item.value for item in items if isinstance(item, ast.Constant)]
    return [value for value in values if value is None or isinstance(value, str)]


def _joined(symbol: str, operands: Sequence[Tree]) -> Tree:
    """Joins in pairs, evenly, so that a long chain makes no deep tree."""
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    return (symbol, _joined(symbol, operands[:middle]), _joined(symbol, operands[middle:]))
