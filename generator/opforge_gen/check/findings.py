"""What checking an entry found."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str
    dtypes: str = ""
    script: str = ""  # Python that shows it


@dataclass
class Findings:
    label: str  # the op, and its overload
    place: str  # of the definition
    variants: int = 0  # for which a case ran
    cases: int = 0
    passes: Counter[str] = field(default_factory=Counter)  # by kind
    failures: dict[str, Failure] = field(default_factory=dict)  # the first of each kind
    skips: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind and reason
    examples: dict[tuple[str, str], str] = field(default_factory=dict)

    def skip(self, kind: str, reason: str, example: str = "") -> None:
        self.skips[kind, reason] += 1
        self.examples.setdefault((kind, reason), example)

    def why_skipped(self, *kinds: str) -> str:
        """The commonest reason among these kinds."""
        for key, _ in self.skips.most_common():
            if key[0] in kinds:
                return f"{key[1]}: {self.examples[key]}".removesuffix(": ")
        return "nothing could be drawn"
