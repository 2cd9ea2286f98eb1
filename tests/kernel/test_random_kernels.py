import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from .random_kernels import assert_agree, bodies, definitions, draw_inputs


# Kernels are drawn by the package, which compiles in parallel. Shrinking would compile hundreds.
@settings(max_examples=3, phases=[Phase.generate])
@given(drawn=st.lists(bodies, min_size=10, max_size=10))
def test_a_compiled_kernel_agrees_with_its_body_run_as_python(build_ops, drawn):
    ops = build_ops(definitions(drawn))
    rng = np.random.default_rng(0)
    results = [
        assert_agree(getattr(ops, f"kernel{number}"), body, draw_inputs(rng))
        for number, body in enumerate(drawn)
        for _ in range(25)
    ]
    assert any(results)
