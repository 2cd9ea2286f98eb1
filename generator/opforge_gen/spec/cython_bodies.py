"""A `cython` body, and the keys that let it call C."""

import os
import re
from pathlib import Path

from opforge_gen.diagnostics import Span
from opforge_gen.spec.bodies import code_scalar
from opforge_gen.spec.mistakes import Mistake, Mistakes, quoted
from opforge_gen.spec.model import CythonBody
from opforge_gen.spec.nodes import Excerpt, Mapping, Node, Scalar
from opforge_gen.spec.python_syntax import check_unfolded
from opforge_gen.spec.values import as_fields, as_items, as_scalar, is_empty

C_KEYS = ("preamble", "include_dirs", "libraries", "sources")


def read_cython(node: Node, beside: dict[str, Node], mistakes: Mistakes) -> CythonBody:
    """The C keys may stand `beside` the body's key, or under it with a `body`."""
    fields = {"body": node}
    if isinstance(node, Mapping):
        fields = as_fields(node, ("body", *C_KEYS), "`body: |`", mistakes)
    for key in beside.keys() & fields.keys():
        related = (beside[key].span, "also given here")
        mistakes.add(fields[key].span, f"`{key}` is given twice", "keep one of them", related)
    fields |= beside

    def items(key: str) -> tuple[Node, ...]:
        return as_items(fields.get(key))

    folders = [mistakes.attempt(_path, item, "folder") for item in items("include_dirs")]
    sources = [mistakes.attempt(_path, item, "file") for item in items("sources")]
    libraries = [mistakes.attempt(_library, item) for item in items("libraries")]
    preamble = None
    if "preamble" in fields and not is_empty(fields["preamble"]):
        preamble = mistakes.attempt(_code, fields["preamble"], "preamble")
    if "body" not in fields:
        raise Mistake(node.span, "`body` is missing", "add `body: |`, and the code below it")
    body = _code(fields["body"], "cython")
    if not body.text.strip():
        raise Mistake(body.span, "`cython` has no code", "write it, indented, under `cython: |`")
    return CythonBody(
        body.text,
        body.whole.part().span,
        preamble.text if preamble else "",
        tuple(filter(None, folders)),
        tuple(filter(None, libraries)),
        tuple(filter(None, sources)),
        _lines(body),
        _lines(preamble) if preamble else (),
    )


def _code(node: Node, key: str) -> Scalar:
    scalar = code_scalar(node, key)
    check_unfolded(scalar)
    return scalar


def _lines(scalar: Scalar) -> tuple[Span, ...]:
    lines = re.finditer("^.*", scalar.text, re.MULTILINE)
    return tuple(Excerpt(scalar, *line.span()).part().span for line in lines)


def _path(node: Node, kind: str) -> Path:
    written = as_scalar(node, f"the path of a {kind}")
    path = Path(os.path.abspath(written.source.path.parent / written.text))
    if not (os.path.isdir(path) if kind == "folder" else os.path.isfile(path)):
        raise Mistake(
            written.span,
            f"there is no {kind} {quoted(written.text)}",
            "give its path from the folder of this definition file",
        )
    return path


def _library(node: Node) -> str:
    name = as_scalar(node, "the name of a library, such as `m`").text
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise Mistake(
            node.span,
            f"{quoted(name)} is not the name of a library",
            "write the name alone, such as `z` for `libz.so` or `-lz`",
        )
    return name
