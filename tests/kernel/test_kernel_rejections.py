import textwrap

import pytest

from opforge_gen.diagnostics import DefinitionError
from opforge_gen.generate import render
from opforge_gen.project import Project

HEAD = """\
- op: sample
  types: {T: floating}
  args:
    x: T[..., n]
    ids: int64[..., n]
    mode: enum(sum, mean) = sum
  output:
    y: T[..., n]
    whole: T[n]
  kernel: |
"""


@pytest.fixture
def mistakes(tmp_path):
    """The underlined text and the message of each mistake in a body."""

    def mistakes(body, more=""):
        text = HEAD + textwrap.indent(textwrap.dedent(body).strip(), "    ") + "\n" + more
        (tmp_path / "ops.yaml").write_text(text)
        with pytest.raises(DefinitionError) as caught:
            render(Project(tmp_path / "ops.yaml", "rejected", tmp_path))
        lines = text.splitlines()
        return [
            (
                found.span.line - HEAD.count("\n"),
                lines[found.span.line - 1][found.span.column - 1 : found.span.end_column - 1],
                f"{found.cause}; {found.suggestion}",
            )
            for found in caught.value.diagnostics
        ]

    return mistakes


LOOP = "for i in prange(n):\n    "


@pytest.mark.parametrize(
    ("body", "line", "underlined", "words"),
    [
        ("scale = 2\ny[0] = x[0] * scael", 2, "scael", "did you mean `scale`"),
        ("y[0] = np.exp(x[0])", 1, "np", "bare names"),
        ("y[0] = arctan(x[0])", 1, "arctan", "`atan`"),
        ("y[0] = t\nt = 1", 1, "t", "before it is assigned"),
        ("if n > 1:\n    t = 1\nelse:\n    y[0] = t", 4, "t", "before it is assigned"),
        ("x[0] = 1", 1, "x[0]", "`x` is an input"),
        ("row = x\nif n > 2:\n    row = y\nrow[0] = 1", 4, "row[0]", "`x` is an input"),
        ("y = x", 1, "y", "as a whole"),
        ("n = 3", 1, "n", "is a size"),
        ("y[0] = x * 2", 1, "x", "an array of 1 dimension"),
        ("y[n / 2] = 1", 1, "n / 2", "integer is needed"),
        ("y[0] = x[0, 0]", 1, "x[0, 0]", "given 2 indices"),
        ("y[0] = x[1:]", 1, "1:", "slices"),
        ("y[0] = x[0] ^ 2", 1, "x[0] ^ 2", "a power is `**`"),
        ("y[0] = exp(1, 2)", 1, "exp(1, 2)", "takes 1 positional"),
        ("y[0] = sum(x)", 1, "sum(x)", "takes a generator"),
        ("for v in x:\n    y[0] = v", 1, "x", "only over `range`"),
        ("import math", 1, "import math", "kind of statement"),
        ("return x[0]", 1, "x[0]", "returns nothing"),
        ("break", 1, "break", "outside any loop"),
        ("raise Oops('no')", 1, "Oops", "not a built-in exception"),
        ("raise ValueError(f'{x[0]:d}')", 1, "raise ValueError(f'{x[0]:d}')", "not a format"),
        ("if mode == 'maen':\n    pass", 1, "mode == 'maen'", "did you mean `mean`"),
        ("whole[0] = 1", 1, "whole[0]", "sum over the batch"),
        ("y[0] = whole[0]", 1, "whole[0]", "sum over the batch"),
        (LOOP + "y[ids[i]] = 1", 2, "y[ids[i]]", "`prange` cannot run on threads"),
        (LOOP + "y[i // 2] = 1", 2, "y[i // 2]", "share elements of `y`"),
        (LOOP + "y[i] = y[n - 1 - i]", 2, "y[i]", "share elements of `y`"),
        ("t = 0\n" + LOOP + "t += x[i]\n    y[i] = t", 3, "t += x[i]", "`t` keeps its value"),
        (LOOP + "if x[i] > 0: break", 1, "for i in prange(n):", "left early"),
        (
            "a = zeros(n)\nfor t in range(n):\n    b = zeros(n)\n    b[t] = a[0]\n    a = b",
            3,
            "b = zeros(n)",
            "swap them",
        ),
    ],
)
def test_a_mistake_is_underlined_in_the_yaml(mistakes, body, line, underlined, words):
    ((found_line, found_text, message),) = mistakes(body)
    assert (found_line, found_text[: len(underlined)]) == (line, underlined)
    assert words in message


def test_all_mistakes_come_together_and_none_follows_from_another(mistakes):
    found = mistakes("a = missing\ny[0] = a\nx[0] = 1\ny[0.5] = 2\nb = x[0] << 1\ny[b] = 1")
    assert [line for line, _, _ in found] == [1, 3, 4, 5]


def test_a_helper_is_checked_even_if_nothing_calls_it(mistakes):
    ((_, text, _),) = mistakes("pass", "- function: f\n  args: [a]\n  body: return a + b\n")
    assert text == "b"


def test_recursion_is_named(mistakes):
    helpers = "".join(
        f"- function: {name}\n  args: [a]\n  body: return {other}(a)\n"
        for name, other in ("fg", "gf")
    )
    ((_, _, message),) = mistakes("y[0] = f(1)", helpers)
    assert "f calls g calls f" in message


def test_a_helper_must_return_on_every_path(mistakes):
    helper = "- function: f\n  args: [a]\n  body: |\n    if a > 0:\n        return a\n"
    assert mistakes("y[0] = f(x[0])", helper)[0][:2] == (1, "f(x[0])")


def test_helpers_that_double_at_each_level_are_refused(mistakes):
    helpers = "- function: f0\n  args: [a]\n  body: return a + 1\n" + "".join(
        f"- function: f{n + 1}\n  args: [a]\n  body: return f{n}(a * 2) + f{n}(a * 3)\n"
        for n in range(40)
    )
    ((_, _, message),) = mistakes("y[0] = f40(x[0])", helpers)
    assert "with its helpers inlined" in message
