"""Builds nodes from YAML's events: the entries of a file, with aliases and merges resolved."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml.reader import Reader

from opforge_gen.diagnostics import Source
from opforge_gen.spec import yaml_errors
from opforge_gen.spec.limits import MAX_ALIASED_CHARACTERS, MAX_KEYS, MAX_YAML_DEPTH
from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted
from opforge_gen.spec.nodes import Mapping, Node, Scalar, Sequence
from opforge_gen.spec.values import is_empty

_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


@dataclass
class Contents:
    entries: list[Node] = field(default_factory=list)
    unparsed: set[str] = field(default_factory=set)  # the names in entries that are not YAML


@dataclass
class _Collection:
    """A sequence or mapping that has not ended yet."""

    start: int
    flow: bool
    is_mapping: bool
    children: list[Node] = field(default_factory=list)


class _TooLarge(Mistake):
    """Ends the reading of the file."""


def read_contents(source: Source, mistakes: Mistakes) -> Contents:
    if unprintable := Reader.NON_PRINTABLE.search(source.text):
        raise Mistake(
            source.span(*unprintable.span()),
            f"YAML does not allow the character U+{ord(unprintable[0]):04X}",
            "remove it, and save the file as UTF-8",
        )
    return _Composer(source, mistakes).read()


class _Composer:
    def __init__(self, source: Source, mistakes: Mistakes) -> None:
        self.source = source
        self.mistakes = mistakes
        self.contents = Contents()
        self.anchors: dict[str, tuple[Node, int]] = {}  # with the size of each when expanded
        self.aliased = 0
        self.open: list[_Collection] = []
        self.events: Iterator[Any] = iter(())
        self.origin = 0  # where the parser started
        self.reached = 0  # where its latest event starts

    def read(self) -> Contents:
        stream = io.StringIO(self.source.text)
        while True:
            stream.seek(self.origin)
            self.events = yaml.parse(stream, _LOADER)
            try:
                for event in self.events:
                    if isinstance(event, yaml.NodeEvent):
                        self._document(self._node(event))
                return self.contents
            except yaml.MarkedYAMLError as error:
                mistake = self._explain(error)
            except Mistake as error:
                mistake = error
            self.mistakes.found.append(mistake.diagnostic)
            resume = self._salvage()
            if resume is None or isinstance(mistake, _TooLarge):
                return self.contents
            self.origin = self.reached = resume

    def _document(self, root: Node) -> None:
        if isinstance(root, Sequence):
            self.contents.entries += root.items
        elif not is_empty(root):
            self.mistakes.add(
                root.span,
                "a definition file must be a list of entries",
                "start each entry with a dash, as in `- op: name`, and indent its other keys",
            )

    def _explain(self, error: yaml.MarkedYAMLError) -> Mistake:
        # These two are noticed far from their cause.
        late = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
        mark = error.context_mark if late else error.problem_mark
        entry = self.open[1].children if len(self.open) > 1 else []
        key = entry[(len(entry) - 1) // 2 * 2] if entry else None
        return yaml_errors.explain(
            self.source,
            self.origin + mark.index if mark else self.reached,
            " ".join(filter(None, [error.problem, error.context])),
            key.text if isinstance(key, Scalar) else None,
            in_flow=bool(self.open) and self.open[-1].flow,
        )

    def _salvage(self) -> int | None:
        """Keeps the entries before a syntax error, and finds the start of the one after it."""
        unfinished, self.open = self.open, []
        if not unfinished or unfinished[0].is_mapping:
            return None
        root = unfinished[0]
        entry = unfinished[1].children if len(unfinished) > 1 else []
        # Bare text just before the error is the start of the entry that has it.
        if len(unfinished) == 1 and root.children and isinstance(root.children[-1], Scalar):
            root.children.pop()
        self.contents.entries += root.children
        self.contents.unparsed.update(
            value.text
            for key, value in zip(entry[::2], entry[1::2], strict=False)
            if isinstance(key, Scalar) and isinstance(value, Scalar)
            if key.text in ("op", "function")
        )
        indent = " " * (self.source.position(root.start)[1] - 1)
        dash = re.compile(rf"^(?:{indent}-|---)\s", re.MULTILINE)
        following = dash.search(self.source.text, self.reached + 1)
        return following.start() if following and not root.flow else None

    def _node(self, event: Any) -> Node:
        start = self.reached = self.origin + event.start_mark.index
        end = self.origin + event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), Node(self.source, start, end))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Mistake(
                self.source.span(start, end),
                "YAML takes a leading `!` as a tag, and definitions have none",
                "write `not` for negation, or put the text in quotes",
            )
        aliased_before = self.aliased
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = Scalar(self.source, start, end, event.value, event.style or "")
        else:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            node = self._collection(_Collection(start, bool(event.flow_style), is_mapping))
        if event.anchor is not None:
            size = node.end - node.start + self.aliased - aliased_before
            self.anchors[event.anchor] = node, size
        return node

    def _alias(self, name: str, place: Node) -> Node:
        if name not in self.anchors:
            raise Mistake(
                place.span,
                f"no anchor {quoted('&' + name)} is complete before this alias",
                "define it earlier in this file, or quote text that starts with `*`",
            )
        node, size = self.anchors[name]
        self.aliased += size
        if self.aliased > MAX_ALIASED_CHARACTERS:
            raise _TooLarge(
                place.span,
                f"the aliases of this file expand to over {MAX_ALIASED_CHARACTERS:,} characters",
                "use fewer aliases, or split the file",
            )
        return node

    def _collection(self, collection: _Collection) -> Node:
        start = collection.start
        if len(self.open) == MAX_YAML_DEPTH:
            raise _TooLarge(
                self.source.span(start, start + 1),
                f"the YAML is nested more than {MAX_YAML_DEPTH} levels deep",
                "check the brackets and the indentation",
            )
        self.open.append(collection)
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            collection.children.append(self._node(event))
        end = self.origin + getattr(event.end_mark, "index", 0)
        children = list(self._rejoined(collection)) if collection.flow else collection.children
        node: Node
        if collection.is_mapping:
            node = Mapping(self.source, start, end, self._pairs(children))
        else:
            node = Sequence(self.source, start, end, tuple(children))
        self.open.pop()
        return node

    def _rejoined(self, collection: _Collection) -> Iterator[Node]:
        """Reports and mends values such as `min(n, m)`, which YAML has split at the comma."""
        pieces: list[Node] = []
        depth = 0
        children = iter(enumerate(collection.children))
        for index, child in children:
            is_key = collection.is_mapping and index % 2 == 0
            if isinstance(child, Scalar) and not child.style and (pieces or not is_key):
                depth += child.text.count("(") - child.text.count(")")
            pieces.append(child)
            if depth > 0:
                continue
            if len(pieces) > 1:
                text = self.source.text[pieces[0].start : child.end]
                child = Scalar(self.source, pieces[0].start, child.end, text, "")
                self.mistakes.add(
                    child.span,
                    f"inside `[...]` or `{{...}}`, YAML splits {quoted(text)} at its comma",
                    "put it in quotes, or give each item its own line",
                )
                if is_key:
                    next(children)  # the empty value that YAML gave the last piece
            yield child
            pieces, depth = [], 0
        yield from pieces

    def _pairs(self, children: list[Node]) -> tuple[tuple[Scalar, Node], ...]:
        written: dict[str, Scalar] = {}
        pairs: dict[str, tuple[Scalar, Node]] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Scalar):
                raise Mistake(key.span, "a key must be text", "remove the brackets round it")
            if key.text in written:
                self.mistakes.add(
                    key.span,
                    f"the key {quoted(key.text)} is repeated",
                    "keep one of them; a new entry starts with `- `",
                    (written[key.text].span, "first given here"),
                )
                continue
            written[key.text] = key
            if key.text == "<<" and not key.style:
                for merged in value.items if isinstance(value, Sequence) else [value]:
                    if not isinstance(merged, Mapping):
                        raise Mistake(key.span, "`<<` merges only mappings", "write `<<: *anchor`")
                    for pair in merged.pairs:
                        pairs.setdefault(pair[0].text, pair)
            else:
                pairs[key.text] = key, value
            if len(pairs) > MAX_KEYS:
                raise Mistake(key.span, f"a mapping has over {MAX_KEYS} keys", "split the entry")
        return tuple(pairs.values())
