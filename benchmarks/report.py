"""Tables of figures. A figure is a float that prints with its unit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Row = dict[str, object]


class Seconds(float):
    def __str__(self) -> str:
        return _scaled(self * 1e9, 1000, ("ns", "µs", "ms", "s"))


class Bytes(float):
    def __str__(self) -> str:
        return _scaled(self, 1024, ("B", "KiB", "MiB", "GiB"))


class Ratio(float):
    def __str__(self) -> str:
        return f"{self:.2f}x"


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    if abs(value) >= 999.5 and len(units) > 1:
        return _scaled(value / step, step, units[1:])
    return f"{value:.3g} {units[0]}"


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    rows: list[Row]
    summary: dict[str, object] = field(default_factory=dict)

    def markdown(self) -> str:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        cells = [columns, *([str(row.get(name, "")) for name in columns] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        grid = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)
        return "\n\n".join([f"## {self.title}", self.legend, grid, bullets(self.summary)]).strip()


def bullets(facts: Mapping[str, object]) -> str:
    return "\n".join(f"- {name}: {value}" for name, value in facts.items())


def summarise(ratios: Mapping[str, float]) -> dict[str, object]:
    """`ratios` has, for each case, the peer's time over ours."""
    ranked = sorted(ratios, key=ratios.__getitem__)
    losses = [f"{case} {Ratio(ratios[case])}" for case in ranked if ratios[case] < 1]
    return {
        "Cases": len(ratios),
        "Geometric mean": Ratio(geometric_mean(ratios.values())),
        "Worst case": ranked[0],
        "Worst ratio": Ratio(ratios[ranked[0]]),
        "Losses": "; ".join(losses) or "none",
    }


def with_progress(items: Sequence[Item], label: str) -> Iterable[Item]:
    """The bar is redrawn only between items, so that it takes no time from them."""
    console = Console(stderr=True)
    hidden = not console.is_terminal
    return track(items, label, console=console, auto_refresh=False, transient=True, disable=hidden)
