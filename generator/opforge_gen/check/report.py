"""Shows findings: a table, what was skipped, and each failure."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from opforge_gen.check.findings import Failure, Findings
from opforge_gen.check.kinds import KINDS

_MOST_NAMED = 6


def render(findings: Sequence[Findings], console: Console) -> None:
    table = _table(findings)
    needed = console.measure(table, options=console.options.update_width(10_000)).maximum
    table.width = needed  # a narrow terminal may wrap the rows, but never loses a name
    console.print(table, crop=False, width=needed)
    if skipped := list(skip_lines(findings)):
        console.print("Skipped", style="bold")
        console.print(Text("\n".join(skipped) + "\n"), soft_wrap=True)
    for found in findings:
        for failure in found.failures.values():
            heading, _, rest = failure_text(found, failure).partition("\n")
            console.print(Text.assemble((heading, "bold red"), "\n", rest), soft_wrap=True)
    failed = sum(bool(found.failures) for found in findings)
    cases = sum(found.cases for found in findings)
    summary = f"{len(findings) - failed} passed, {failed} failed ({cases:,} cases)"
    console.print(Text(summary, "bold red" if failed else "bold green"))


def failure_text(found: Findings, failure: Failure) -> str:
    dtypes = f", with {failure.dtypes}" if failure.dtypes else ""
    heading = f"{found.place}: {found.label} failed: {failure.kind}{dtypes}"
    return "\n".join(
        [heading, *(f"  {line}" for line in failure.message.split("\n")), "", failure.script]
    )


def skip_lines(findings: Sequence[Findings]) -> Iterator[str]:
    for key in sorted({key for found in findings for key in found.skips}):
        affected = [found for found in findings if key in found.skips]
        names = [f"{found.label} ({found.skips[key]})" for found in affected[:_MOST_NAMED]]
        more = f" and {len(affected) - len(names)} more" if affected[_MOST_NAMED:] else ""
        yield f"  {key[0]}: {key[1]}: {', '.join(names)}{more}"
        if example := affected[0].examples[key]:
            yield f"    such as {example.splitlines()[0]:.200}"


def _table(findings: Sequence[Findings]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("op", no_wrap=True)
    for title in ("dtypes", "cases", *(kind.name for kind in KINDS)):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("result", no_wrap=True)
    for found in findings:
        cells = [
            Text("FAIL", "bold red")
            if kind.name in found.failures
            else Text(str(found.passes[kind.name] or "-"))
            for kind in KINDS
        ]
        result = Text("FAILED", "bold red") if found.failures else Text("ok", "green")
        table.add_row(Text(found.label), str(found.variants), str(found.cases), *cells, result)
    return table
