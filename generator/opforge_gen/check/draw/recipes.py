"""The cases to draw for an entry, as wishes that its `require` may overrule."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from opforge_gen.check.cases import array_types
from opforge_gen.check.draw.values import BODY_ONLY
from opforge_gen.spec.model import Entry

BATCH = "..."
_VECTOR_WIDTHS = (7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65)
_PAST_BLOCKS = (131, 515, 1027)
_PAST_LAST_BLOCK = 4099
_FOR_THREADS = 70_001
_SMALL_BATCHES = ((), (2,), (3, 2), (1,), (2, 1, 2))
_MOODS = ("ordinary", "ties", "wide", "positive", "ordinary", "small", "ties", "negative")


@dataclass(frozen=True)
class Recipe:
    lengths: Mapping[str, int] = field(default_factory=dict)  # other sizes are small
    batch: tuple[int, ...] = ()
    mood: str = "ordinary"
    broadcast: bool = False  # whether some arguments lack part of the batch
    options: Literal["given", "absent", "random"] = "random"
    most: int = 40_000  # elements in one array

    @property
    def longest(self) -> int:
        return max(self.lengths.values(), default=0)


def is_batched(entry: Entry) -> bool:
    return any(type_.batched for arg in entry.args for type_ in array_types(arg).values())


def recipes(entry: Entry, turn: int) -> Iterator[Recipe]:
    """Short before long. `turn` rotates which dimension and which mood meet which length."""
    sizes, batched = entry.sizes, is_batched(entry)
    dimensions = (*sizes, *[BATCH] * batched) or (BATCH,)
    moods = itertools.islice(itertools.cycle(_MOODS), turn, None)
    turns = itertools.islice(itertools.cycle(dimensions), turn, None)

    def along(dimension: str, length: int, mood: str, most: int = Recipe.most) -> Recipe:
        if dimension == BATCH:
            return Recipe({}, (length,), mood, most=most)
        return Recipe({dimension: length}, (2,), mood, most=most)

    yield Recipe(dict.fromkeys(sizes, 5), (2, 3), options="given")
    yield Recipe(dict.fromkeys(sizes, 1), options="absent")
    for dimension in dimensions:
        yield along(dimension, 0, "ordinary")
    yield Recipe(dict.fromkeys(sizes, 0), (2, 0))
    yield Recipe({}, (3, 2), broadcast=True, options="given")
    yield Recipe({}, (2, 3), "positive", broadcast=True)
    for batch, mood in zip(_SMALL_BATCHES * 2, moods, strict=False):
        yield Recipe({}, batch, mood, broadcast=len(batch) > 2)
    for mood in BODY_ONLY:
        yield Recipe({}, (4,), mood)
    for length in _VECTOR_WIDTHS:
        yield along(next(turns), length, next(moods))
    for dimension, mood in itertools.product(dimensions, ("ordinary", "ties", *BODY_ONLY)):
        yield along(dimension, 37, mood)
    if len(dimensions) > 1:
        yield Recipe(dict.fromkeys(sizes, 35), (9,), options="given")
    for length in _PAST_BLOCKS:
        yield along(next(turns), length, next(moods))
    for dimension in dimensions:
        yield along(dimension, _PAST_LAST_BLOCK, "ordinary")
    if len(dimensions) > 1:
        yield Recipe(dict.fromkeys(sizes, 67 if batched else 301), (1001,), most=100_000)
    if len(dimensions) == 1 or not batched:
        yield along(next(turns), _FOR_THREADS, "ordinary", most=3 * _FOR_THREADS)
