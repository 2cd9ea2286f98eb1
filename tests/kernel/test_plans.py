"""What the compiler decides. Results alone would not show a check or a clear that is not needed."""

import textwrap

import pytest

from opforge_gen.kernel.tree import Fail
from opforge_gen.kernel.walk import statements
from opforge_gen.plan.nodes import Zero
from opforge_gen.plan.op import plan_op
from opforge_gen.spec import read_library

HEAD = """\
- op: sample
  args:
    x: float32[..., n]
    ids: int64[..., n]
    codes: uint8[..., n]
    taps: float32[t]
    table: float32[256]
    lag: int
    shift: int
  output:
    y: float32[..., n]
  infer_meta:
    require: [0 <= lag <= n]
  kernel: |
"""


@pytest.fixture
def plan(tmp_path):
    def plan(body):
        (tmp_path / "ops.yaml").write_text(HEAD + textwrap.indent(body, "    "))
        library, mistakes = read_library(tmp_path / "ops.yaml")
        assert not mistakes
        return plan_op(library.ops[0], library).entries[0].variants[0]

    return plan


def count(kind, *functions):
    return sum(isinstance(s, kind) for function in functions for s in statements(function.body))


def everywhere(variant):
    return variant.function, *(task.function for task in variant.tasks)


EACH = "for i in range(n):\n    "


@pytest.mark.parametrize(
    "body",
    [
        EACH + "y[i] = x[n - 1 - i]",
        EACH + "y[i] = x[i - 1] if i > 0 else 0",
        EACH + "y[i] = x[min(i + 1, n - 1)] + x[max(i - 2, 0)]",
        EACH + "y[i] = x[(i + shift) % n] + x[i // 3]",
        EACH + "y[i] = table[codes[i]] + table[ids[i] & 255]",
        EACH + "j = ids[i]\n    if 0 <= j < n:\n        y[i] = x[j]",
        EACH + "j = ids[i]\n    if j < 0: j = 0\n    elif j >= n: j = n - 1\n    y[i] = x[j]",
        "j = 0\n" + EACH + "if x[i] > 0:\n        y[j] = x[i]\n        j += 1",
        EACH
        + "j = i\n    while j > 0 and y[j - 1] > x[i]:\n        y[j] = y[j - 1]\n        j -= 1",
        "a, b = 0, n\nwhile a < b:\n m = (a + b) // 2\n if x[m]: a = m + 1\n else: b = m",
        "a, b = zeros(n), zeros(n)\n" + EACH + "a[i] = b[n - 1 - i]\n    a, b = b, a",
        "for i in range(n - lag):\n    y[i] = x[i + lag]",
        "for i in range(n - 1, 0, -1):\n    y[i] = x[i - 1]",
        "for i in range(n // 2):\n    y[i] = x[2 * i + 1]",
        "for i in range(n - t + 1):\n    for j in range(t):\n        y[i] += x[i + j] * taps[j]",
    ],
)
def test_a_check_that_can_be_proved_is_gone(plan, body):
    assert count(Fail, *everywhere(plan(body))) == 0


@pytest.mark.parametrize(
    "body",
    [
        EACH + "y[i] = x[i + 1]",
        EACH + "y[i] = x[ids[i]]",
        "for i in range(n - shift):\n    y[i] = 1",
        # `i + shift` can wrap round to a small number while `shift` is huge.
        EACH + "if shift >= 0 and i + shift < n:\n        y[i] = x[i + shift]",
        "j = 0\n" + EACH + "y[i] = x[j]\n    j += 2",
        "j = 0\n" + EACH + "j += 1\n    y[i] = x[j]",
        "j = n - 1\nwhile j > 0:\n    y[j] = 1\n    j -= 2\n    if j < 0: break\ny[j] = 1",
        "a, b = zeros(n), zeros(t)\n" + EACH + "a[i] = 1\n    a, b = b, a",
    ],
)
def test_a_check_that_can_fail_stays(plan, body):
    assert count(Fail, *everywhere(plan(body))) > 0


def test_a_hoisted_check_is_not_in_the_quick_loop(plan):
    variant = plan(EACH + "y[i] = x[i * shift + lag]")
    (task,) = variant.tasks
    assert (count(Fail, variant.function), count(Fail, task.function)) == (1, 0)


@pytest.mark.parametrize(
    ("body", "clears"),
    [
        (EACH + "y[i] = x[i]", 0),
        (EACH + "if x[i] > 0:\n        y[i] = 1\n    else:\n        y[i] = 2", 0),
        (EACH + "y[i] += x[i]", 1),
        (EACH + "y[i] = x[i]\n    x0 = y[n - 1 - i]", 1),
        (EACH + "if x[i] > 0:\n        y[i] = 1", 1),
        (EACH + "y[i] = 1\n    if x[i] > 0:\n        break", 1),
        ("if lag == 0:\n    return\n" + EACH + "y[i] = 1", 1),
        ("for i in range(1, n):\n    y[i] = 1", 1),
    ],
)
def test_an_output_is_cleared_unless_all_of_it_is_written_first(plan, body, clears):
    assert count(Zero, *everywhere(plan(body))) == clears
