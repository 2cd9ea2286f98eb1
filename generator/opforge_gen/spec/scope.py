"""The names that one entry declares."""

import re
from dataclasses import dataclass, field
from typing import Literal

from opforge_gen.diagnostics import Span
from opforge_gen.spec.mistakes import AlreadyReported, Mistake, Mistakes, quoted, suggest
from opforge_gen.spec.model import Parameter
from opforge_gen.spec.nodes import Node, Scalar
from opforge_gen.spec.values import as_pairs, check_name

Role = Literal[
    "a type variable", "an argument", "an output", "a size", "a derived size", "a dynamic size"
]


@dataclass
class Scope:
    mistakes: Mistakes
    roles: dict[str, Role] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    arguments: dict[str, Parameter] = field(default_factory=dict)
    # The words of pieces that could not be read: they may have declared any of them.
    doubtful: set[str] = field(default_factory=set)

    def declare(self, name: str, role: Role, span: Span) -> None:
        if name in self.roles:
            self.doubtful.add(name)
            self.mistakes.add(
                span,
                f"{quoted(name)} cannot name {role}: it is already {self.roles[name]}",
                "rename one of them",
                (self.spans[name], "declared here"),
            )
            return
        self.roles[name], self.spans[name] = role, span
        with self.mistakes.caught():
            check_name(name, span, role)

    def named(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def pairs(self, node: Node | None, example: str) -> tuple[tuple[Scalar, Node], ...]:
        """The declarations under a key; none, and a mistake, if it holds something else."""
        pairs = self.mistakes.attempt(as_pairs, node, example)
        if pairs is None and node is not None:
            self.doubt(node)
        return pairs or ()

    def doubt(self, node: Node) -> None:
        self.doubtful.update(re.findall(r"\w+", node.source.text[node.start : node.end]))

    def unknown(
        self, name: str, span: Span, wanted: str, known: list[str], otherwise: str | None = None
    ) -> Exception:
        """What to raise for a name that is not among those `known` here."""
        if name in self.doubtful:
            return AlreadyReported()
        return Mistake(span, f"{quoted(name)} is not {wanted}", suggest(name, known, otherwise))
