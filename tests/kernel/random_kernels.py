"""Draws small kernels, and runs their bodies as Python.

Floats stay small whole numbers or halves, so that every order of summing gives the same bits.
"""

import textwrap
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

HEADER = """
- op: {name}
  args:
    x: float64[..., n]
    ids: int64[..., m]
    table: float64[r, 3]
    k: int
    flag: bool
  output:
    y: float64[..., n]
    z: int64[..., m]
    total: float64[...]
    count: int64[...]
  kernel: |
{body}
"""

HELPERS = {
    "clamp": (
        "v, low, high",
        "if v < low:\n    return low\nif v > high:\n    return high\nreturn v",
    ),
    "find": (
        "row, wanted",
        "for at in range(len(row)):\n    if row[at] == wanted:\n        return at\nreturn -1",
    ),
    "bump": ("row, at", "row[at] += 1\nreturn row[at]"),
}


def definitions(bodies):
    ops = [
        HEADER.format(name=f"kernel{number}", body=textwrap.indent(body, "    "))
        for number, body in enumerate(bodies)
    ]
    helpers = [
        f"- function: {name}\n  args: [{args}]\n  body: |\n{textwrap.indent(body, '    ')}\n"
        for name, (args, body) in HELPERS.items()
    ]
    return "".join(ops + helpers)


@dataclass
class Writer:
    random: object
    # Each enclosing loop's name, and the size that it runs over.
    loops: list = field(default_factory=list)

    def pick(self, *options):
        chosen = self.random.choice(options)
        return chosen() if callable(chosen) else chosen

    def index(self, size):
        """Mostly in range: by a loop, a guard or luck."""
        own = [name for name, over in self.loops if over == size]
        if own and self.random.random() < 0.8:
            i = self.random.choice(own)
            return self.pick(
                *[i] * 8,
                f"{size} - 1 - {i}",
                f"{i} // 2",
                f"max({i} - 1, 0)",
                f"min({i} + k, {size} - 1)",
                f"({i} + k) % {size}",
                f"{i} - 1",
                f"{i} + k",
            )
        return self.pick(
            lambda: f"({self.integer(1)}) % {size}",
            lambda: f"clamp({self.integer(1)}, 0, {size} - 1)",
            lambda: f"abs({self.integer(0)}) % {size}",
            "0",
            f"{size} - 1",
        )

    def integer(self, depth):
        if depth <= 0:
            return self.pick(
                *[name for name, _ in self.loops] * 2,
                *("a", "b", "k", "n", "count", "1", "2", "-3"),
                lambda: f"ids[{self.index('m')}]" if self.runs_over("m") else "m",
            )
        left, right = self.integer(depth - 1), self.integer(depth - 1)
        return self.pick(
            left,
            f"({left} + {right})",
            f"({left} - {right})",
            f"({left} * {right})",
            f"({left} {self.pick('//', '%')} {self.pick('2', '3', '-4', '8', right)})",
            f"({left} {self.pick('&', '|', '^')} {right})",
            f"({left} {self.pick('>>', '<<')} 2)",
            f"{self.pick('min', 'max')}({left}, {right})",
            lambda: f"({left} if {self.condition(depth - 1)} else {right})",
            lambda: f"int({self.real(depth - 1)})",
            f"find(ids, {left})",
            f"({left} or {right})",
        )

    def real(self, depth):
        if depth <= 0:
            return self.pick(
                *("u", "v", "0.5", "-2.0"),
                *[lambda: f"x[{self.index('n')}]"] * 5,
                lambda: f"y[{self.index('n')}]",
                lambda: f"table[{self.index('r')}][{self.random.randrange(3)}]",
                lambda: f"float({self.integer(0)} % 7)",
            )
        left, right = self.real(depth - 1), self.real(depth - 1)
        return self.pick(
            left,
            f"({left} + {right})",
            f"({left} - {right})",
            f"({left} * {self.pick('2', '-1', 'k')})",
            f"{self.pick('min', 'max')}({left}, {right})",
            f"{self.pick('abs', 'floor', '-')}({left})",
            f"({left} {self.pick('//', '%')} -1.5)",
            f"clamp({left}, -2.0, 3.0)",
            lambda: f"({left} if {self.condition(depth - 1)} else {right})",
            lambda: self.generator(depth - 1),
        )

    def generator(self, depth):
        name, bounds, size = self.header()
        self.loops.append((name, size))
        term, keep = self.real(depth), self.pick("", lambda: f" if {self.condition(0)}")
        self.loops.pop()
        return f"{self.pick('sum', 'sum', 'min', 'max')}({term} for {name} in {bounds}{keep})"

    def condition(self, depth):
        order = self.pick("<", "<=", ">", ">=", "==", "!=")
        simple = self.pick(
            lambda: f"{self.integer(depth)} {order} {self.integer(0)}",
            lambda: f"{self.real(depth)} {order} {self.real(0)}",
            lambda: f"{self.real(0)} {order} u",
            lambda: f"0 <= {self.integer(depth)} < n",
            "flag",
        )
        if depth <= 0:
            return simple
        other = self.condition(depth - 1)
        return self.pick(simple, f"({simple} and {other})", f"({simple} or not {other})")

    def runs_over(self, size):
        return any(over == size for _, over in self.loops)

    def header(self):
        size = self.pick("n", "n", "n", "m", "r")
        bounds = self.pick(
            *[size] * 5,
            f"1, {size}",
            f"{size} - 1, -1, -1",
            f"0, {size}, 3",
            f"{size} - k",
            f"0, {size}, k",
            f"min({size}, 3)",
            "3",
        )
        return f"i{len(self.loops)}", f"range({bounds})", size

    def block(self, depth, most=3):
        lines = [self.statement(depth) for _ in range(self.random.randint(1, most))]
        return "\n".join(lines)

    def nested(self, depth):
        return textwrap.indent(self.block(depth - 1), "    ")

    def statement(self, depth):
        real, integer = (lambda: self.real(self.random.randrange(3))), (lambda: self.integer(1))
        simple = [
            lambda: f"y[{self.index('n')}] {self.pick('=', '=', '+=')} ({real()}) % 64",
            lambda: f"y[{self.index('n')}] = x[{self.index('n')}]",
            lambda: f"z[{self.index('m')}] {self.pick('=', '+=')} {integer()} % 100",
            lambda: f"total {self.pick('+=', '-=')} {real()}",
            lambda: f"count += {self.condition(0)}",
            lambda: f"{self.pick('a', 'b')} = {integer()} % 50",
            lambda: f"v = ({real()}) % 32",
            lambda: f"u = {self.pick('min', 'max')}(u, x[{self.index('n')}])",
            lambda: f"w = x[{self.index('n')}]\nif w > u:\n    u = w",
            lambda: f"a, b = b, {integer()} % 9",
            lambda: f"w = {self.real(0)}\nif w {self.pick(*'<>')} v: v, a = w, {self.integer(0)}",
            lambda: f"y[{self.index('n')}] = {self.generator(0)}",
            lambda: f"b = bump(z, {self.index('m')})",
        ]
        if depth <= 0 or self.random.random() < 0.35 * len(self.loops):
            return self.pick(*simple)
        leave = self.pick(
            "return", 'raise ValueError(f"at {a}")', *["break", "continue"] * 2 * bool(self.loops)
        )
        return self.pick(
            *[lambda: self.loop(depth)] * (5 if len(self.loops) < 2 else 0),
            lambda: f"if {self.condition(1)}:\n{self.nested(depth)}",
            lambda: f"if {self.condition(1)}:\n{self.nested(depth)}\nelse:\n{self.nested(depth)}",
            lambda: f"if {self.integer(0)} == 5:\n    {leave}",
            lambda: f"c{depth} = 0\nwhile c{depth} < k:\n    c{depth} += 1\n{self.nested(depth)}",
        )

    def loop(self, depth):
        name, bounds, size = self.header()
        self.loops.append((name, size))
        body = self.nested(depth)
        self.loops.pop()
        return f"for {name} in {bounds}:\n{body}"


def draw_body(random):
    start = "a, b, u, v = k, 1, -1.0, 0.5"
    return f"{start}\n{Writer(random).block(3)}\ntotal += u + v\ncount += a - b"


bodies = st.randoms(use_true_random=True).map(draw_body)


class Strict:
    """A list that refuses negative indices, as a kernel does."""

    def __init__(self, items):
        self.items = [Strict(item) if isinstance(item, list) else item for item in items]

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index if index >= 0 else len(self.items)]

    def __setitem__(self, index, value):
        self.items[index if index >= 0 else len(self.items)] = value


def as_python(body):
    """A function of one batch element's inputs that returns its outputs."""
    results = "y.items, z.items, total, count"
    lines = body.replace("return", f"return {results}") + f"\nreturn {results}"
    sources = {"kernel": ("x, ids, table, k, flag, y, z, total, count, n, m, r", lines), **HELPERS}
    namespace = {"floor": lambda value: float(np.floor(value))}
    for name, (args, text) in sources.items():
        exec(f"def {name}({args}):\n{textwrap.indent(text, '    ')}", namespace)

    def run(x, ids, table, k, flag):
        inputs = [Strict(array.tolist()) for array in (x, ids, table)]
        outputs = Strict([0.0] * len(x)), Strict([0] * len(ids)), 0.0, 0
        return namespace["kernel"](*inputs, k, flag, *outputs, len(x), len(ids), len(table))

    return run


def draw_inputs(rng):
    n, m = rng.choice([0, 1, 2, 5, 31, 32, 33, 70], 2, p=[0.04, 0.06] + [0.15] * 6)
    # A batch that runs along memory selects the kernel's other form.
    rows, order = (8, "F") if n + m < 40 else (2, "C")
    return (
        np.asarray(rng.integers(-8, 9, (rows, n)) / 2, order=order),
        np.asarray(rng.integers(-2, 9, (rows, m)), order=order),
        rng.integers(-4, 5, (rng.integers(1, 5), 3)).astype(float),
        int(rng.choice([0, 0, 1, 1, 2, 3, -1])),
        bool(rng.integers(2)),
    )


def assert_agree(op, body, inputs):
    """Returns whether the call gave a result, and not an error."""
    x, ids, *shared = inputs
    run = as_python(body)
    errors = (IndexError, ValueError, ZeroDivisionError)
    try:
        expected = [run(*row, *shared) for row in zip(x, ids, strict=True)]
    except errors:
        expected = None
    try:
        actual = op(*inputs)
    except errors:
        actual = None
    assert (actual is None) == (expected is None), f"{body}\n{inputs}"
    for got, wanted in zip(actual or (), zip(*expected or (), strict=True), strict=True):
        np.testing.assert_array_equal(got, wanted, err_msg=f"{body}\n{inputs}")
    return actual is not None
