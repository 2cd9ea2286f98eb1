"""Shows the mistakes in definitions to their author."""

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from opforge_gen.diagnostics import DefinitionError, Span

# How much of a long line is shown, in characters before and after the start of the mistake.
_BEFORE = 80
_AFTER = 120


def render(error: DefinitionError, console: Console) -> None:
    for found in error.diagnostics:
        lines = _place(found.span, "error", found.cause, "bold red")
        for span, remark in found.related:
            lines += _place(span, "note", remark, "bold blue")
        lines.append(Text.assemble(("  help: ", "bold green"), _printable(found.suggestion), "\n"))
        console.print(Text("\n").join(lines), soft_wrap=True)
    count = len(error.diagnostics)
    console.print(Text(f"{count} mistake{'' if count == 1 else 's'}", "bold"), soft_wrap=True)


def _place(span: Span, label: str, message: str, style: str) -> list[Text]:
    heading = Text.assemble(
        (_printable(f"{span}: "), "bold"), (f"{label}: ", style), _printable(message)
    )
    line = span.source.line(span.line)
    if not line.strip():
        return [heading]
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line.rstrip())
    first, last = max(start - _BEFORE, 0), start + _AFTER
    before = ("..." if first else "") + _printable(line[first:start])
    marked = _printable(line[start : min(end, last)])
    after = _printable(line[max(start, end) : last]) + ("..." if len(line) > last else "")
    gutter = f"  {span.line} | "
    underline = " " * cell_len(before) + "^" * max(cell_len(marked), 1)
    return [
        heading,
        Text.assemble((gutter, "dim"), before, marked, after),
        Text.assemble(("| ".rjust(len(gutter)), "dim"), (underline, style)),
    ]


def _printable(text: str) -> str:
    """Spells out whatever a terminal would act on or hide."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
