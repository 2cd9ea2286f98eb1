"""What the maths compiles to, and where its polynomials come from."""

import re
import runpy
import subprocess
from pathlib import Path

import pytest

from opforge.isa import supported_levels
from opforge_gen.build.toolchain import Toolchain
from opforge_gen.kernel.maths import FUNCTIONS

ROOT = Path(__file__).parents[2]
REPORT_FLAGS = (
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-fno-ipa-icf",  # a loop merged with an identical one is not reported
    "-fopt-info-vec-optimized",
)


def test_gcc_vectorises_every_loop_that_has_no_call(vmath_source, tmp_path):
    toolchain = Toolchain.find()
    flags = toolchain.flags("x86-64-v3")
    if "clang" in toolchain.version or "x86-64-v3" not in supported_levels():
        pytest.skip("needs gcc and x86-64-v3")
    if any(flag.startswith("-fsanitize") for flag in flags):
        pytest.skip("sanitizers keep loops scalar")
    command = [*toolchain.compiler, vmath_source, *flags, *REPORT_FLAGS, "-o", tmp_path / "out.so"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    vectorised = {int(line) for line in re.findall(r":(\d+):\d+: optimized: loop vec", report)}

    scalar, current = set(), None
    for number, line in enumerate(vmath_source.read_text().splitlines(), start=1):
        if start := re.match(r"static void \w+?loop_(\w+)\(.*\{$", line):
            scalar.add(current := start[1])
        elif number in vectorised:
            scalar.discard(current)
    with_libm = [name for name, function in FUNCTIONS.items() if function.has_far]
    assert scalar == {f"{name}_f{width}" for name in with_libm for width in (32, 64)}


@pytest.mark.slow
def test_polynomials_are_what_the_script_derives():
    script = runpy.run_path(str(ROOT / "tools/derive_polynomials.py"))
    derived = {name: script["render_family"](fits) for name, fits in script["FAMILIES"].items()}
    assert derived == {path.stem: path.read_text() for path in script["OUTPUT"].glob("*.pxd")}
