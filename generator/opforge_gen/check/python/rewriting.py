"""Rewrites a body so that every operator, cast and call goes through `names.functions`."""

import ast
import copy
import itertools
from collections.abc import Collection, Mapping
from types import CodeType
from typing import Any

from opforge_gen.check.snippets import call, compile_function
from opforge_gen.kernel.literals import integer_literal
from opforge_gen.spec.model import Code


def hidden(name: str) -> str:
    """The global that holds a function. No variable can hide it, as it is no identifier."""
    return f"<{name}>"


def compile_body(
    name: str,
    parameters: Collection[str],
    code: Code,
    callables: Collection[str],
    declared: Mapping[str, str] | None = None,
) -> CodeType:
    """A module that defines `hidden(name)`.

    A kernel has `declared`: the variables with a fixed type, and the global that casts to it.
    It returns its variables.
    """
    rewriter = _Rewriter(callables, declared)
    body = ast.Module([*copy.deepcopy(code.statements), ast.Return(None)], [])
    return compile_function(hidden(name), list(parameters), rewriter.visit(body).body, code)


def _apply(function: str, *arguments: ast.expr) -> ast.Call:
    return call(hidden(function), *arguments)


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, callables: Collection[str], declared: Mapping[str, str] | None) -> None:
        self.callables = callables
        self.is_kernel = declared is not None
        self.casts: dict[str, ast.expr] = {
            name: _load(cast) for name, cast in (declared or {}).items()
        }
        self.temporaries = (hidden(f"held {number}") for number in itertools.count())

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and (whole := integer_literal(node)) is not None:
            constant = ast.Constant(whole)
            return constant if abs(whole) < 2**63 else _apply("literal", constant)
        return super().visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._binary(node.op, self.visit(node.left), node.right)

    def _binary(self, op: ast.operator, left: ast.expr, right: ast.expr) -> ast.expr:
        literal = not any(isinstance(part, ast.Name) for part in ast.walk(right))
        name = "literal power" if isinstance(op, ast.Pow) and literal else type(op).__name__
        return _apply(name, left, self.visit(right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return _apply(type(node.op).__name__, self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        left, tests = self.visit(node.left), []
        for op, operand in zip(node.ops, node.comparators, strict=True):
            right = self.visit(operand)
            tests.append((type(op).__name__, left, right))
            left = right
        # A lambda holds each middle operand, since `:=` is not allowed in all of a generator.
        name, left, right = tests.pop()
        result: ast.expr = _apply(name, _load(hidden("middle")) if tests else left, right)
        while tests:
            name, left, right = tests.pop()
            parameters = [hidden("left"), hidden("middle")]
            both = ast.BoolOp(ast.And(), [_apply(name, *map(_load, parameters)), result])
            signature = ast.arguments([], [*map(ast.arg, parameters)], None, [], [], None, [])
            first = _load(hidden("middle")) if tests else left
            result = ast.Call(ast.Lambda(signature, both), [first, right], [])
        return result

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Attribute(number, "conjugate" | "conj")):
                return _apply("conj", self.visit(number))
            case ast.Call(ast.Name("pow"), [base, exponent]) if "pow" not in self.callables:
                return self._binary(ast.Pow(), self.visit(base), exponent)
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in self.callables:
            node.func = _load(hidden(node.func.id))
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value:
            case ast.Call(ast.Name("sort"), [vector]) if "sort in place" in self.callables:
                return ast.Expr(_apply("sort in place", self.visit(vector)))
        return self.generic_visit(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        return ast.Return(_apply("locals")) if self.is_kernel else self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        self.generic_visit(node)
        return [node, *self._conversions(*node.targets)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        assert isinstance(node.target, ast.Name)
        self.casts[node.target.id] = self.visit(node.annotation)
        if node.value is None:
            return [ast.Pass()]
        return self.visit_Assign(ast.Assign([node.target], node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        if isinstance(node.target, ast.Name):
            value = self._binary(node.op, _load(node.target.id), node.value)
            return [_assign(node.target.id, value), *self._conversions(node.target)]
        assert isinstance(node.target, ast.Subscript)
        array, index = next(self.temporaries), next(self.temporaries)
        old, new = (
            ast.Subscript(_load(array), _load(index), how) for how in (ast.Load(), ast.Store())
        )
        return [
            _assign(array, self.visit(node.target.value)),
            _assign(index, self.visit(node.target.slice)),
            ast.Assign([new], self._binary(node.op, old, node.value)),
        ]

    def _conversions(self, *targets: ast.expr) -> list[ast.stmt]:
        return [
            _assign(node.id, ast.Call(self.casts[node.id], [_load(node.id)], []))
            for target in targets
            for node in ast.walk(target)
            if isinstance(node, ast.Name)
            and isinstance(node.ctx, ast.Store)
            and node.id in self.casts
        ]
