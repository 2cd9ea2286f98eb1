"""Turns `return` and `continue` into plain branches, which analysis and vectorising prefer."""

from dataclasses import replace
from functools import partial

from opforge_gen.kernel.tree import (
    FALSE,
    TRUE,
    Apply,
    Assign,
    Block,
    Break,
    For,
    If,
    Label,
    Leave,
    Region,
    Stmt,
    Variable,
    While,
)
from opforge_gen.kernel.walk import falls_through, map_blocks, rewrite, statements


def remove_regions(block: Block) -> Block:
    def dissolve(statement: Stmt) -> Block:
        if not isinstance(statement, Region):
            return (statement,)
        exits = _Exits(statement.label)
        body = exits.in_line(statement.body, report=False)
        return (Assign(exits.left, FALSE), *body) if exits.needs_flag else body

    return rewrite(block, dissolve)


class _Exits:
    def __init__(self, label: Label) -> None:
        self.label = label
        self.left = Variable("left")
        self.needs_flag = False

    def _leaves(self, *block: Stmt) -> bool:
        return Leave(self.label) in statements(block)

    def _raise_flag(self) -> Stmt:
        self.needs_flag = True
        return Assign(self.left, TRUE)

    def in_line(self, block: Block, report: bool) -> Block:
        """With `report`, code after this block has to learn whether it left."""
        for position, statement in enumerate(block):
            if not self._leaves(statement):
                continue
            head, rest = block[:position], block[position + 1 :]
            if isinstance(statement, Leave):
                return (*head, self._raise_flag()) if report else head
            if isinstance(statement, If) and not falls_through(statement.then):
                statement, rest = replace(statement, otherwise=statement.otherwise + rest), ()
            elif isinstance(statement, If) and not falls_through(statement.otherwise):
                statement, rest = replace(statement, then=statement.then + rest), ()
            inner = self.in_loop if isinstance(statement, For | While) else None
            reports = report or bool(rest)
            changed = map_blocks(statement, inner or partial(self.in_line, report=reports))
            if not rest:
                return (*head, changed)
            return (*head, changed, If(Apply("not", (self.left,)), self.in_line(rest, report)))
        return block

    def in_loop(self, block: Block) -> Block:
        result: list[Stmt] = []
        for statement in block:
            if not self._leaves(statement):
                result.append(statement)
            elif isinstance(statement, Leave):
                result += [self._raise_flag(), Break(span=statement.span)]
            else:
                result.append(map_blocks(statement, self.in_loop))
                if isinstance(statement, For | While):
                    result.append(If(self.left, (Break(),)))
        return tuple(result)
