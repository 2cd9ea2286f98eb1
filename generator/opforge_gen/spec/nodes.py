"""YAML values that know their place. Every scalar is text: nothing is guessed from its look."""

import re
from dataclasses import dataclass
from functools import cached_property

from yaml.scanner import Scanner

from opforge_gen.diagnostics import Source, Span

# The characters that YAML may fold or strip. Any other reaches the value, in order.
_BLANK = " \t\n\x85\u2028\u2029"
_VISIBLE = f"[^{_BLANK}]"
_SPELLINGS = {
    "'": re.compile(f"''|{_VISIBLE}"),
    '"': re.compile(rf"\\(?:x\w{{2}}|u\w{{4}}|U\w{{8}}|.)|{_VISIBLE}", re.DOTALL),
    "": re.compile(_VISIBLE),
}


@dataclass(frozen=True)
class Node:
    source: Source
    start: int
    end: int

    @property
    def span(self) -> Span:
        return self.source.span(self.start, self.end)


@dataclass(frozen=True)
class Scalar(Node):
    text: str
    style: str  # empty if plain; else the quote, `|` or `>`

    @property
    def whole(self) -> "Excerpt":
        return Excerpt(self, 0, len(self.text))

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Where in the file `text[start:end]` is spelled."""
        places = self._places
        if places is None:
            return self.start + start, self.start + end
        if start >= len(places):
            last = places[-1][1] if places else self.start
            return last, last
        return places[start][0], places[end - 1][1] if end > start else places[start][0]

    @cached_property
    def _places(self) -> list[tuple[int, int]] | None:
        """The spelling of each character; None if the file holds the text just as it is."""
        if self.source.text[self.start : self.end] == self.text:
            return None
        quote = self.style if self.style in _SPELLINGS else ""
        spellings = [
            match.span()
            for match in _SPELLINGS[quote].finditer(
                self.source.text, self.start, self.end - len(quote)
            )
            if _spelled(match[0]) not in _BLANK
        ]
        # An anchor, a quote or a block's header comes first, so the two are matched from the end.
        visible = sum(character not in _BLANK for character in self.text)
        remaining = iter(spellings[len(spellings) - visible :])
        places = []
        place = (self.start, self.start)
        for character in self.text:
            place = (place[1], place[1]) if character in _BLANK else next(remaining)
            places.append(place)
        return places


def _spelled(spelling: str) -> str:
    """The character that an escape stands for."""
    if len(spelling) > 2:
        return chr(int(spelling[2:], 16))
    if len(spelling) == 2:
        return Scanner.ESCAPE_REPLACEMENTS.get(spelling[1], spelling[1])
    return spelling


@dataclass(frozen=True)
class Sequence(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Mapping(Node):
    pairs: tuple[tuple[Scalar, Node], ...]  # merged, and with no key twice


@dataclass(frozen=True)
class Excerpt:
    """Part of a scalar's text."""

    scalar: Scalar
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.scalar.text[self.start : self.end]

    @property
    def span(self) -> Span:
        if not self.scalar.text:
            return self.scalar.span
        return self.scalar.source.span(*self.scalar.locate(self.start, self.end))

    def part(self, start: int = 0, end: int | None = None) -> "Excerpt":
        """The excerpt of `text[start:end].strip()`."""
        text = self.text[start:end]
        first = self.start + start + len(text) - len(text.lstrip())
        return Excerpt(self.scalar, first, first + len(text.strip()))

    def split(self, separator: str) -> list["Excerpt"]:
        """The stripped parts between the separators that are outside brackets."""
        parts = []
        depth = start = 0
        for index, character in enumerate(self.text):
            depth += (character in "([") - (character in ")]")
            if character == separator and depth == 0:
                parts.append(self.part(start, index))
                start = index + 1
        return [*parts, self.part(start)]
