"""Each case holds one mistake, which starts at `§`, and must get exactly one message."""

import pytest


def op(*lines, args=("x: T[n]",), output=("y: T[n]",), types="{T: floating}", kernel="pass"):
    keys = ["- op: f", f"types: {types}", "args:", *(f"  {arg}" for arg in args), "output:"]
    keys += [*(f"  {each}" for each in output), *lines]
    if kernel is not None:
        keys.append(f"kernel: {kernel}")
    return "\n  ".join(keys) + "\n"


def arg(*written):
    return op(args=("x: T[n]", *written))


def require(condition):
    attributes = ("k: int = None", "eps: float = 1", "mode: enum(sum, mean) = sum")
    return op("infer_meta:", "  require:", f"    - {condition}", args=("x: T[n]", *attributes))


YAML = [
    ("§op: f\nkernel: pass\n", "must be a list of entries"),
    ("- §just text\n", "not a mapping"),
    ("- §kernel: pass\n", "has no name"),
    ("- op: f\n  args: {x: float32§[n, m]}\n  kernel: pass\n", "put the value in quotes"),
    ("- op: f\n  args: {m: §enum(a, b) = a}\n  kernel: pass\n", "splits `enum(a, b) = a`"),
    (op("infer_meta: {require: [§min(n, 2) > 0]}"), "splits `min(n, 2) > 0` at its comma"),
    (op("infer_meta: {let: {m: §max(n, 1, 2), k: m}}"), "splits `max(n, 1, 2)`"),
    (op(kernel="\n    §a = 1\n    b = 2"), "folded"),
    (op(kernel="§>\n    a = 1  # one\n    b = 2"), "folded"),
    (op(kernel="\n    §for i in range(n):\n      y[i] = 1"), "kernel: |"),
    (op(kernel="if n§: y[0] = 1"), "kernel: |"),
    ("- op: f\n§\tkernel: pass\n", "tab"),
    ("- op: f\n  §doc:\xa0text\n  kernel: pass\n", "U+00A0"),
    ("- op§:\xa0f\n  kernel: pass\n", "ordinary space"),
    (op(args=["x§:T[n]", "w: T[n]"]), "ordinary space"),
    ("§```yaml\n- op: f\n", "Markdown"),
    (op("doc: Note§: this"), "quote text"),
    (op('doc: §"open'), "quotes are closed"),
    (op("doc: bell §\a"), "U+0007"),
    (op("doc: §*missing"), "no anchor"),
    (op("doc: §!!python/name:os.system x"), "tag"),
    (op("§<<: 3"), "merges only mappings"),
    (op("§refrence: x"), "did you mean `reference`?"),
    (op("§kernal: pass", kernel=None), "did you mean `kernel`?"),
    (op("kernel: pass", "§kernel: pass", kernel=None), "repeated"),
]
NAMES = [
    ("- op: §my-op\n  kernel: pass\n", "ASCII identifier"),
    ("- op: §../up\n  kernel: pass\n", "ASCII identifier"),
    (arg("§lambda: float"), "Python keyword"),
    (arg("§_hidden: float"), "underscore"),
    (arg("§größe: float"), "ASCII identifier"),
    *((arg(f"§{name}: int"), "keyword of every call") for name in ("out", "axis", "keepdims")),
    (op(output=["§x: T[n]"]), "already an argument"),
    (arg("§T: int"), "already a type variable"),
    (op("infer_meta: {let: {§y: n}}"), "already an output"),
    (arg("w: T[§x]"), "`x` is an argument, not a size"),
    (op("reference: §np.sum(x)", args=["x: T[n, np]"]), "ambiguous"),
    (op("samples: {x: np.ones(§shape)}", args=["x: T[n]", "shape: float"]), "ambiguous"),
    (op() + "- op: §F\n  kernel: pass\n", "differ only in case"),
    (op() + "- function: §f\n  body: return 1\n", "both an op and a function"),
    ("- function: g\n  args: [a, §a]\n  body: return a\n", "already an argument"),
    ("- function: §g\n  args: [a]\n", "no body"),
]
TYPES = [
    (op(types="{T: [floating, §flaot16]}"), "did you mean `float16`?"),
    (op(types="{T: §float}"), "did you mean `float64`?"),
    (op(types="{§T: []}"), "no dtypes"),
    (op(types="{T: floating, §int32: integer}"), "already a type"),
    (op(types="{T: {of: A}, A: {of: §T}}"), "circle"),
    (op(types="{T: floating, A: {of: §U}}"), "not a type variable"),
    (op(types="{T: floating, A: {of: T, floating: §integer}}"), "one dtype"),
    (op(types="{T: floating, §U: integer}", output=["y: U[n]"]), "no required argument"),
    (op(types="{§T: floating}", args=["x: T[n] = None"]), "no required argument"),
    (op(types="{§T: floating, A: {of: T}}", args=["x: A[n]"], output=[]), "no required argument"),
    (
        op(
            types="{T: &a [floating, integer, half, complex], U: *a, §V: *a}",
            args=["x: T[n]", "u: U[]", "v: V[]"],
        ),
        "256 combinations",
    ),
    (arg("w: §T"), "no shape"),
    (arg("w: §floating[n]"), "group"),
    (arg("w: §U[n]", "v: U[n]"), "not a type variable or a dtype"),
    (arg("w: §flaot"), "did you mean `float`?"),
    (arg("w: T[n, §...]"), "must come first"),
    (arg("w: T[§-1]"), "needs a name or a size"),
    (arg("w: T[2 * §m]"), "not a known size"),
    (arg("w: T[a, b, c, d, e, f, g, h, §i]"), "at most 8"),
    (arg("w: T[n] = §0"), "`None`"),
    (arg("k: int = §1.5"), "whole number"),
    (arg(f"k: int = §{2**63}"), "64 bits"),
    (arg("k: bool = §maybe"), "`True`"),
    (arg("k: §inout int"), "dense array"),
    (arg("mode: enum(sum, mean) = §summ"), "did you mean `sum`?"),
    (arg("mode: enum(sum, §sum)"), "repeated"),
    (arg("k: int = 1", "§w: T[n]"), "follows an argument"),
    (arg("g: SelectedRows[§T[k, d]]"), "an array type and a size"),
    (arg("g: LoDTensor[§T[..., d], b]"), "no batch"),
    (arg("g: SelectedRows[T[k], §2 * n]"), "must be a name"),
    (arg("§text: str"), "enum("),
    (arg("§xs: list[T[n]]"), "cannot take"),
    (op(output=["§y: T[...]"]), "no argument has one"),
    (op(output=["§y: float"]), "must be an array"),
    (op(output=["§y: inout T[n]"]), "cannot be `inout`"),
    (op(output=["y: T[§n / 2]"]), "`//`"),
    (op(output=["y: T[§n ** -1]"]), "must be an integer"),
    (op(output=["y: T[§nn]"]), "did you mean `n`?"),
    (arg(*(f"a{i}: T[n]" for i in range(31)), "§last: T[n]"), "at most 32 arrays"),
    (arg(*(f"a{i}: int" for i in range(64))).replace("op: f", "op: §f"), "at most 64"),
]
FORMULAS = [
    (require("§n"), "not a condition"),
    (require("n > 0 and §n"), "not a condition"),
    (require("§k > 0"), "may be None"),
    (require("k is None and §k > 0"), "may be None"),
    (require("k is not None or §k > 0"), "may be None"),
    (require("(§k if k is None else 1) > 0"), "may be None"),
    (require("§eps is None"), "not an optional argument"),
    (require("§k != None"), "is None"),
    (require('mode == §"men"'), "did you mean `mean`?"),
    (require("mode == §sum"), "in quotes"),
    (require('§mode < "sum"'), "is an enum"),
    (require("§mode + 1 > 0"), "is an enum"),
    (require("§n in (1, 2)"), "does not compare numbers"),
    (require("§x.shape[0] > 0"), "not allowed"),
    (require("§round(n) > 0"), "cannot be called"),
    (require("§min(n) > 0"), "two or more"),
    (require("§n << 1 > 0"), "not allowed"),
    (require(f"n < §{2**64}"), "64 bits"),
    (require("n §= 1"), "invalid Python"),
    (op("infer_meta: {let: {a: §b, b: a}}"), "circle"),
    (op("infer_meta: {let: {a: §n > 1}}"), "must be an integer"),
    (op("infer_meta: {dynamic: {§k: n}}"), "not a dimension of any output"),
    (op("infer_meta: {dynamic: {k: n}}", output=["y: T[§k + 1]"]), "only after the kernel"),
    (op("infer_meta: {dynamic: {§k: n}}", args=["x: T[..., n]"], output=["y: T[k]"]), "batch"),
]
OTHER_KEYS = [
    (op(kernel=None).replace("op: f", "op: §f"), "no body"),
    (op(kernel="§|\n    # nothing"), "no code"),
    (op(kernel="|\n    a = 1\n    é = 'ü' + §* 2"), "invalid Python"),
    (op(kernel="|\n    if n:\n    §a = 1"), "on line 8"),
    (op(kernel="{file: §absent.py, function: f}"), "no file"),
    (op("cython: pass", kernel="§pass"), "one body"),
    (op("reference: x + §wieght", args=["x: T[n]", "weight: T[n]"]), "did you mean `weight`?"),
    (op("reference: §y = x"), "no value"),
    (op("samples: {§z: 1}"), "not an argument"),
    (op("tolerance: {rtol: §-1}"), "not a tolerance"),
    (op("parallel: {split: [§m]}"), "not a dimension"),
    (op("parallel: {split: [n], reduce: {§n: sum}}"), "listed twice"),
    (op("parallel: {reduce: {n: §mean}}"), "not a reduction"),
    (op("parallel: {linear: [[x, §y]]}"), "not an array argument"),
    (op("backward:", "  x, §w: grad_y"), "not an array argument"),
    (op("backward: §automatic"), "`auto`"),
]


def body(key, *lines, **options):
    return op(f"{key}: |", *(f"  {line}" for line in lines), kernel=None, **options)


def elementwise(*lines, args=("x: T[...]",), **options):
    return op(*lines, args=args, output=("y: T[...]",), **options)


ROWS = ("xs: list[SelectedRows[T[k, n], h]]",)
BODIES = [
    (body("python", "a = x", "return §b * a"), "`b` is not defined"),
    (body("python", "return [§m for _ in x]"), "`m` is not defined"),
    (body("python", "a = x", "§z = a"), "no value for the output `y`"),
    (body("python", "§yield x"), "cannot yield"),
    (body("python", "y = x", "§break"), "outside loop"),
    (body("python", "return §f(x, x)"), "too many positional"),
    (body("python", "return §_f_grad(x)"), "`_f_grad` is not defined"),
    (body("python", "return np.ones(§k)", args=ROWS), "differs from item to item"),
    (body("python", "return x", args=("x: list[§T[n] | T[n, n]]",)), "differ in kind"),
    (require("§len(x) > 0"), "length of a `list`"),
    (require("§sum(n) > 0"), "one `list` argument"),
    (op(output=("§y: Any",)), "a `kernel` body cannot take"),
    (body("cython", "pass", args=("x: T[n]", "§s: str")), "a `cython` body cannot take"),
    (op("libraries: §[m]"), "belongs to a `cython` body"),
    (op("cython: pass", "sources: [§gone.c]", kernel=None), "no file `gone.c`"),
    (op("cython: {body: pass, include_dirs: §gone}", kernel=None), "no folder `gone`"),
    (op("cython: pass", "libraries: [§-lm]", kernel=None), "not the name of a library"),
    (op("cython: {body: pass, libraries: §m}", "libraries: z", kernel=None), "given twice"),
]
GRADIENTS = [
    (op("backward:", "  x: f(§grad_z)"), "did you mean `grad_y`"),
    (op("backward:", "  x: §np.sin(grad_y)"), "`python` body"),
    (op("backward:", "  x: §f(grad_y, eps=1)"), "unexpected keyword argument 'eps'"),
    (op("backward:", "  x: §f()"), "missing a required argument"),
    (op("backward:", "  x: §n(grad_y)"), "cannot be called here"),
    (op("backward:", "  x, w: §f(grad_y, w)", args=("x: T[n]", "w: T[n]")), "1 value for 2"),
    (op("backward:", "  i: §grad_y", args=("x: T[n]", "i: int64[n]")), "never a float"),
    (op("backward:", "  §x: y", args=("x: T[n]", "grad_y: T[n]")), "needs the name"),
    (op("backward: §auto"), "has core dimensions"),
    (elementwise("backward: §auto", args=("x: inout T[...]",)), "is `inout`"),
    (elementwise("backward: §auto", "python: x", kernel=None), "only a `kernel`"),
    (elementwise("backward: §auto", types="{T: integer}"), "no float argument"),
    (
        elementwise("backward: auto")
        + op("backward:", "  x: §_f_grad(y, x)").replace(": f", ": g", 1),
        "`_f_grad` is not defined in `backward`",
    ),
]
CASES = YAML + NAMES + TYPES + FORMULAS + OTHER_KEYS + BODIES + GRADIENTS


@pytest.mark.parametrize(("marked", "words"), [pytest.param(*case, id=case[1]) for case in CASES])
def test_one_mistake_gets_one_message_at_its_place(read, marked, words):
    lines_before = marked[: marked.index("§")].split("\n")
    _, mistakes = read(marked.replace("§", "").encode())
    assert [(found.span.line, found.span.column) for found in mistakes] == [
        (len(lines_before), len(lines_before[-1]) + 1)
    ]
    assert words in f"{mistakes[0].cause} {mistakes[0].suggestion}"


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (op(types="{T: integer}"), "defined twice"),
        (op("overload: b", types="{T: [float64, int32]}"), "both take arrays of float64"),
        (op("overload: b", args=["x: T[n, m]"]), "both take"),
        (op("overload: b", types="{T: integer}", args=["z: T[n]"]), "same argument names"),
    ],
)
def test_conflicting_overloads_show_both_places(read, second, words):
    first = op()
    _, [mistake] = read(first + second)
    assert words in mistake.cause
    assert mistake.related[0][0].line <= first.count("\n") < mistake.span.line


def test_overloads_must_agree_on_defaults(read):
    first = op(args=["x: T[n]", "k: int = 1"])
    second = op("overload: b", types="{T: integer}", args=["x: T[n]", "k: int = 2"])
    _, [mistake] = read(first + second)
    assert "`k = 1`" in mistake.suggestion


def test_a_repeated_key_shows_both_places(read):
    _, [mistake] = read("- op: f\n  kernel: pass\n  kernel: return\n")
    assert (mistake.span.line, mistake.related[0][0].line) == (3, 2)


def test_all_mistakes_come_in_one_run_and_usable_entries_are_kept(read):
    library, mistakes = read("""\
        - op: not_yaml
          args: {x: T[n]}
        - op: wrong_types
          types: {T: real}
          args:
            x: T[n
            k: int = x
          output:
            y: T[n + k]
          kernel: pass
        - function: wrong_body
          body: return (
        - op: usable
          colour: red
          tolerance: {rtol: tight}
          infer_meta: {require: [n > 0]}
          kernel: pass
        """)
    assert [found.span.line for found in mistakes] == [2, 4, 6, 7, 12, 14, 15, 16]
    assert library.broken == {"not_yaml", "wrong_types", "wrong_body"}
    assert [each.name for each in library.ops] == ["usable"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[" * 100_000, "nested"),
        ("- " * 100_000, "nested"),
        ("- &a0 [x, x]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)), "aliases"),
        ("- &a [*a]\n", "no anchor"),
        (op(kernel="a = " + "1 + " * 100_000 + "1"), "nested"),
        (op(kernel="a = " + "1 + " * 200 + "1"), "nested"),
        (op(kernel="a = " + "-" * 100_000 + "1"), "nested"),
        (op(kernel="a = " + "(" * 1000 + ")" * 1000), "nested"),
        (op(kernel='"a = \\0"'), "null"),
        (require("n < 0x" + "f" * 10_000), "too long"),
        (op("reference: 0x" + "f" * 10_000), "too long"),
        (arg("w: " + "list[" * 5000 + "]" * 5000), "nested"),
        (arg(*(f"a{i}: T[m{i}]" for i in range(5000))), "256 keys"),
        (" " * (17 << 20), "MiB"),
    ],
    ids=lambda value: value[-12:],
)
def test_input_past_a_limit_is_refused(read, text, words):
    _, mistakes = read(text.encode())
    assert any(words in found.cause for found in mistakes)
