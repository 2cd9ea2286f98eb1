"""Type-checks formulas: the subset of Python that the runtime evaluates on sizes and attributes."""

import ast
import math
from typing import Literal

from opforge_gen.diagnostics import Span
from opforge_gen.spec.limits import INT64
from opforge_gen.spec.mistakes import AlreadyReported, Mistake, quoted, suggest
from opforge_gen.spec.model import AttributeType, Formula, ListType, arrays_of
from opforge_gen.spec.scope import Scope

_Kind = Literal["bool", "int", "float"]
_Present = frozenset[str]  # the optional arguments that are known not to be None

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Div, ast.Pow)
_ORDERINGS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_FUNCTIONS = ("min", "max", "abs")
_SUBSET = "use sizes, attributes, numbers, arithmetic, comparisons, `min`, `max` and `abs`"


def check_size(formula: Formula, scope: Scope) -> None:
    kind = _Checker(formula, scope).kind(formula.tree, frozenset())
    if kind != "int":
        raise Mistake(
            formula.span,
            f"a size must be an integer, and {quoted(formula.text)} is a {kind}",
            "use `//` to divide, and only integer attributes and numbers"
            if kind == "float"
            else "write `a if condition else b`",
        )
    match formula.tree:
        case ast.UnaryOp(ast.USub(), ast.Constant(value)) if value:
            raise Mistake(formula.span, "a size cannot be negative", "write 0 or more")


def check_condition(formula: Formula, scope: Scope) -> None:
    _Checker(formula, scope).condition(formula.tree, frozenset())


def names_in(formula: Formula) -> list[str]:
    return [node.id for node in ast.walk(formula.tree) if isinstance(node, ast.Name)]


def summed_in(formula: Formula) -> list[str]:
    """The size in each `sum(size)`."""
    calls = [node for node in ast.walk(formula.tree) if isinstance(node, ast.Call)]
    sums = [call for call in calls if ast.unparse(call.func) == "sum"]
    return [ast.unparse(argument) for call in sums for argument in call.args]


def _present_when(test: ast.expr, outcome: bool) -> _Present:
    """The names that cannot be None once `test` has had this outcome."""
    match test:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as operator]):
            return frozenset([name] if isinstance(operator, ast.IsNot) == outcome else [])
        case ast.UnaryOp(ast.Not(), operand):
            return _present_when(operand, not outcome)
        case ast.BoolOp(operator, values) if isinstance(operator, ast.And) == outcome:
            return frozenset().union(*(_present_when(value, outcome) for value in values))
    return frozenset()


def _widest(*kinds: _Kind) -> _Kind:
    return "float" if "float" in kinds else "int"


class _Checker:
    def __init__(self, formula: Formula, scope: Scope) -> None:
        self.source = formula.span.source
        self.scope = scope

    def span(self, node: ast.expr) -> Span:
        return Span.of(self.source, node)

    def mistake(self, node: ast.expr, complaint: str, suggestion: str) -> Mistake:
        return Mistake(self.span(node), f"{quoted(ast.unparse(node))} {complaint}", suggestion)

    def condition(self, node: ast.expr, present: _Present) -> None:
        if self.kind(node, present) != "bool":
            raise self.mistake(node, "is a number, not a condition", "compare it, as in `n > 0`")

    def kind(self, node: ast.expr, present: _Present) -> _Kind:
        match node:
            case ast.Constant(bool()):
                return "bool"
            case ast.Constant(int(value)):
                if value not in INT64:
                    raise self.mistake(node, "does not fit in 64 bits", "use a smaller number")
                return "int"
            case ast.Constant(float(value)):
                if math.isinf(value):
                    raise Mistake(self.span(node), "this number overflows", "use a smaller one")
                return "float"
            case ast.Name():
                return self.name(node, present)
            case ast.UnaryOp(ast.Not(), operand):
                self.condition(operand, present)
                return "bool"
            case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
                return _widest(self.kind(operand, present))
            case ast.BinOp(left, ast.Pow(), ast.UnaryOp(ast.USub(), ast.Constant()) as right):
                return _widest("float", self.kind(left, present), self.kind(right, present))
            case ast.BinOp(left, operator, right) if isinstance(operator, _ARITHMETIC):
                kind = _widest(self.kind(left, present), self.kind(right, present))
                return "float" if isinstance(operator, ast.Div) else kind
            case ast.BoolOp(operator, operands):
                for operand in operands:
                    self.condition(operand, present)
                    present |= _present_when(operand, isinstance(operator, ast.And))
                return "bool"
            case ast.IfExp(test, body, orelse):
                self.condition(test, present)
                first = self.kind(body, present | _present_when(test, True))
                second = self.kind(orelse, present | _present_when(test, False))
                return first if first == second else _widest(first, second)
            case ast.Compare():
                self.comparison(node, present)
                return "bool"
            case ast.Call(ast.Name("len" | "sum" as total), [ast.Name(name)], []):
                self.list_total(node, total, name)
                return "int"
            case ast.Call(ast.Name() as function, arguments, []):
                self.function(function, len(arguments))
                return _widest(*(self.kind(argument, present) for argument in arguments))
        raise self.mistake(node, "is not allowed in a formula", _SUBSET)

    def list_total(self, node: ast.expr, total: str, name: str) -> None:
        lists = [arg for arg in self.scope.arguments.values() if isinstance(arg.type, ListType)]
        if name in self.scope.doubtful:
            raise AlreadyReported
        if total == "len" and not any(arg.name == name for arg in lists):
            raise self.mistake(
                node, "is not the length of a `list` argument", "use the name of a dimension"
            )
        holders = [
            arg
            for arg in lists
            if any(dim.text == name for array in arrays_of(arg.type) for dim in array.dims)
        ]
        if total == "sum" and len(holders) != 1:
            raise self.mistake(
                node, "does not add up a size of one `list` argument's items", _SUBSET
            )

    def function(self, node: ast.Name, count: int) -> None:
        if node.id not in _FUNCTIONS:
            raise self.mistake(node, "cannot be called in a formula", _SUBSET)
        if role := self.scope.roles.get(node.id):
            raise self.mistake(node, f"is {role} here, not the function", "use `a if c else b`")
        if node.id == "abs" and count != 1:
            raise self.mistake(node, "takes one number", "write `abs(a)`")
        if node.id != "abs" and count < 2:
            raise self.mistake(node, "takes two or more numbers", f"write `{node.id}(a, b)`")

    def name(self, node: ast.Name, present: _Present) -> _Kind:
        scope = self.scope
        role = scope.roles.get(node.id)
        if role in ("a size", "a derived size"):
            return "int"
        argument = scope.arguments.get(node.id)
        match argument and argument.type:
            case AttributeType("int" | "float" | "bool" as kind):
                self.require_present(node, present)
                return kind
            case AttributeType("enum", choices):
                example = f'{node.id} == "{choices[0]}"'
                raise self.mistake(node, "is an enum, not a number", f"test it: `{example}`")
        if role is None:
            attributes = [
                name
                for name, each in scope.arguments.items()
                if isinstance(each.type, AttributeType)
            ]
            raise scope.unknown(
                node.id,
                self.span(node),
                "a known size or attribute",
                scope.named("a size", "a derived size") + attributes,
                "use it as a dimension of an argument, or declare it under `let` or `dynamic`",
            )
        if node.id in scope.doubtful:
            raise AlreadyReported
        if role == "a dynamic size":
            raise self.mistake(
                node,
                "is known only after the kernel has run",
                "use a dynamic size only as a whole dimension of an output",
            )
        raise self.mistake(
            node,
            f"is {role}, not a size or a numeric attribute",
            "formulas see no array data: use the names of dimensions, or `raise` in the kernel",
        )

    def require_present(self, node: ast.Name, present: _Present) -> None:
        if self.scope.arguments[node.id].optional and node.id not in present:
            raise self.mistake(
                node,
                "may be None here",
                f"test it first: `{node.id} is None or ...`, or `a if {node.id} is None else b`",
            )

    def comparison(self, node: ast.Compare, present: _Present) -> None:
        match node:
            case ast.Compare(ast.Name() as name, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                self.none_test(name)
            case ast.Compare(ast.Name() as name, [operator], [other]) if self.choices(name):
                self.enum_test(name, operator, other)
            case ast.Compare(_, _, [ast.Constant(None)]):
                raise self.mistake(node, "is not a valid test for None", "write `name is None`")
            case ast.Compare(left, operators, others):
                if not all(isinstance(operator, _ORDERINGS) for operator in operators):
                    self.kind(left, present)
                    raise self.mistake(
                        node, "does not compare numbers", "use `==`, `!=`, `<` or `>`, and `or`"
                    )
                # Names first, so that `"sum" == mode` is told how to test an enum.
                for operand in sorted([left, *others], key=lambda x: isinstance(x, ast.Constant)):
                    self.kind(operand, present)

    def none_test(self, node: ast.Name) -> None:
        optional = [name for name, argument in self.scope.arguments.items() if argument.optional]
        if node.id not in optional:
            raise self.scope.unknown(
                node.id,
                self.span(node),
                "an optional argument",
                optional,
                "give the argument the default `None`, or remove the test",
            )

    def choices(self, node: ast.Name) -> tuple[str, ...]:
        argument = self.scope.arguments.get(node.id)
        return (
            argument.type.choices if argument and isinstance(argument.type, AttributeType) else ()
        )

    def enum_test(self, name: ast.Name, operator: ast.cmpop, other: ast.expr) -> None:
        choices = self.choices(name)
        if isinstance(operator, ast.Eq | ast.NotEq):
            tested = [other]
        elif isinstance(operator, ast.In | ast.NotIn) and isinstance(other, ast.Tuple):
            tested = other.elts
        else:
            tested = []
        if not tested:
            raise self.mistake(
                name, "is an enum", 'test it with `==`, `!=` or `in ("first", "second")`'
            )
        for choice in tested:
            if not (isinstance(choice, ast.Constant) and isinstance(choice.value, str)):
                raise self.mistake(
                    choice, "is not a choice in quotes", f'write `{name.id} == "{choices[0]}"`'
                )
            if choice.value not in choices:
                raise self.mistake(
                    choice, f"is not a choice of `{name.id}`", suggest(choice.value, choices)
                )
