"""Files as people save them, and positions within them."""

import ast

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from opforge_gen.diagnostics import Span
from opforge_gen.spec import read_library

CLEAN = """\
- op: scale
  doc: Größe 🙂
  types: {T: floating}
  args:
    x: T[..., n]
    g: SelectedRows[T[k, n], h] = None
    mode: enum(a, b) = a
    by: float = 1e-5
  output:
    y: T[..., m]
  infer_meta:
    let: {m: n - 1}
    require: [by > 0, mode != "b"]
  parallel: {reduce: {n: sum}, linear: [x]}
  backward:
    x: scale(grad_y, by=by)
  reference: x[..., 1:] * by
  kernel: |
    for i in range(m):
        y[i] = x[i + 1] * by
"""
SEEDED = settings(
    derandomize=True,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def meaning(entry):
    code = [ast.dump(statement) for statement in entry.body.code.statements]
    return entry.doc, entry.slots, entry.variants, [(a.name, a.default) for a in entry.args], code


def spelled(span):
    assert span.line == span.end_line
    return span.source.text.split("\n")[span.line - 1][span.column - 1 : span.end_column - 1]


def names(code):
    nodes = [node for statement in code.statements for node in ast.walk(statement)]
    return [(n.id, Span.of(code.source, n)) for n in nodes if isinstance(n, ast.Name)]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "%YAML 1.1\n---\n" + CLEAN + "...\n",
        "---\n# nothing yet\n---\n" + CLEAN + "---\n- op: z\n  kernel: pass\n",
        CLEAN.replace("floating}", "floating}  # note").rstrip(),
        CLEAN.replace("        y[i]", "    \ty[i]"),
        CLEAN.replace("  doc: Größe 🙂", "  <<: [{doc: Größe 🙂}, {doc: other, op: other}]"),
        yaml.safe_dump(yaml.safe_load(CLEAN), sort_keys=False, width=20),
    ],
    ids=["crlf", "bom", "markers", "documents", "comment", "tab in code", "merge", "dumped"],
)
def test_other_ways_to_save_a_file_mean_the_same(entry, saved):
    assert meaning(entry(saved.encode())) == meaning(entry(CLEAN))


@pytest.mark.parametrize("text", ["", "\n", "# later\n", "---\n", "[]\n"])
def test_an_empty_file_defines_nothing(read, text):
    library, mistakes = read(text)
    assert (library.ops, mistakes) == ((), [])


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1)])
def test_another_encoding_is_named_as_the_cause(read, encoding, line):
    _, [mistake] = read("- op: f\n  doc: Größe\n".encode(encoding))
    assert (mistake.span.line, "UTF-8" in mistake.cause) == (line, True)


def test_a_missing_path_is_a_mistake(tmp_path):
    _, [mistake] = read_library(tmp_path / "absent")
    assert "No such file" in mistake.cause


def test_a_folder_is_searched_without_its_junk(tmp_path):
    files = ["z.yaml", "nn/a.yml", ".hidden.yaml", ".git/x.yaml", "#z.yaml", "z.yaml~", "z.txt"]
    for index, name in enumerate(files):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"- op: op{index}\n  kernel: pass\n")
    (tmp_path / "nn/loop").symlink_to(tmp_path)
    library, mistakes = read_library(tmp_path)
    assert mistakes == []
    assert [op.entries[0].span.source.name for op in library.ops] == ["z.yaml", "nn/a.yml"]


def test_one_name_in_two_files_shows_both(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        (tmp_path / name).write_text("- op: f\n  kernel: pass\n")
    _, [mistake] = read_library(tmp_path)
    assert (mistake.span.source.name, mistake.related[0][0].source.name) == ("b.yaml", "a.yaml")


@pytest.mark.parametrize(
    ("written", "lines"),
    [
        ("|\n    one = 1\n\n    two = 'é🙂' + three\n", {"one": 3, "two": 5, "three": 5}),
        ("&code |2-  # one\n    one = (two +\n       three)", {"one": 3, "two": 3, "three": 4}),
        (">\n    one = two +\n    three\n", {"one": 3, "two": 3, "three": 4}),
        ("one = 'é' + two +\n      three  # one", {"one": 2, "two": 2, "three": 3}),
        ("'one = ''it'' + two'", {"one": 2, "two": 2}),
        ('"one = \\"\\u00e9\\t\\"\\n\\\n    two = \\x20three"', {"one": 2, "two": 3, "three": 3}),
        (
            "|\n    a = 1\n    b = f'é {one} {one + two:>{c}}'",
            {"a": 3, "b": 4, "c": 4, "one": 4, "two": 4},
        ),
        ("|\n    a = ('é'\n      f'{one}'\n      f'é{two}')", {"a": 3, "one": 4, "two": 5}),
        ("|\n    a = f'''é {one}\n    é {two} {c}'''", {"a": 3, "one": 3, "two": 4, "c": 4}),
    ],
)
def test_code_is_positioned_in_the_file(entry, written, lines):
    found = names(entry(f"- op: f\n  kernel: {written}".encode()).body.code)
    assert {name: span.line for name, span in found} == lines
    assert [spelled(span) for _, span in found] == [name for name, _ in found]


def test_a_body_from_a_python_file(tmp_path):
    (tmp_path / "nn").mkdir()
    python = tmp_path / "nn/kernels.py"
    python.write_text('import math\n\ndef copy(x, y):\n    """Doc."""\n    y = "é" and x\n')
    (tmp_path / "nn/ops.yaml").write_text(
        "- op: f\n  args: {x: 'int32[]'}\n  output: {y: 'int32[]'}\n"
        "  kernel: {file: kernels.py, function: copy}\n"
    )
    library, mistakes = read_library(tmp_path)
    code = library.ops[0].entries[0].body.code
    assert (mistakes, code.source.name, len(code.statements)) == ([], "nn/kernels.py", 1)
    assert [(spelled(span), span.line) for _, span in names(code)] == [("y", 5), ("x", 5)]

    for text, place in [
        ("def copy(x, why): pass\n", "why"),
        ("def cpy(x, y): pass\n", "copy"),
        ("def copy(x, y):\n    y = $\n", "$"),
    ]:
        python.write_text(text)
        _, [mistake] = read_library(tmp_path)
        assert spelled(mistake.span) == place


@SEEDED
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(CLEAN)),
            st.integers(0, 6),
            st.sampled_from(
                [*"[]{}(),:'\"\\#&*!|>-=?\n\t é\u2028\ufeff", "", "\n- ", "<<: ", ": "]
            ),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_damaged_file_is_read_or_refused_at_a_place_inside_it(read, edits):
    text = CLEAN
    for at, removed, inserted in edits:
        text = text[:at] + inserted + text[at + removed :]
    library, mistakes = read(text.encode())
    assert library.ops or mistakes
    lines = text.split("\n")
    for found in mistakes:
        assert 1 <= found.span.column <= len(lines[found.span.line - 1]) + 1
