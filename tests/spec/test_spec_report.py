import io
from pathlib import Path

from rich.console import Console

from opforge_gen.diagnostics import DefinitionError, Diagnostic, Source
from opforge_gen.report import render


def rendered(text, marked, cause="cause", other=None, path="ops.yaml"):
    source = Source(Path(path), "ops.yaml", text)

    def span(part):
        return source.span(text.index(part), text.index(part) + len(part))

    related = ((span(other), "first here"),) if other else ()
    output = io.StringIO()
    error = DefinitionError([Diagnostic(span(marked), cause, "advice", related)])
    render(error, Console(file=output, width=20, color_system=None))
    return output.getvalue()


def test_a_mistake_shows_its_places_cause_and_suggestion():
    assert rendered("a: one\nb: 日本 two\n", "two", other="one").splitlines() == [
        "ops.yaml:2:7: error: cause",
        "  2 | b: 日本 two",
        "    |         ^^^",
        "ops.yaml:1:4: note: first here",
        "  1 | a: one",
        "    |    ^^^",
        "  help: advice",
        "",
        "1 mistake",
    ]


def test_a_long_path_is_not_wrapped():
    path = "a folder/" * 20 + "ops.yaml"
    assert rendered("x", "x", path=path).startswith(f"{path}:1:1: error: cause\n")


def test_text_is_neither_markup_nor_terminal_control():
    hostile = "[/bold] :smile: \x1b[2J\x9b\u202e"
    output = rendered(f"{hostile} x", " x", cause=hostile, path=hostile)
    assert output.count(r"[/bold] :smile: \x1b[2J\x9b\u202e") == 3


def test_a_very_long_line_is_cut_round_the_mistake():
    _, line, underline, *_ = rendered("a" * 9999 + "HERE" + "b" * 9999, "HERE").splitlines()
    assert len(line) < 300
    assert line.index("HERE") == underline.index("^^^^")
