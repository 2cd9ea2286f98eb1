from opforge_gen.spec import read_library


def test_a_rule_for_integer_covers_small_integers(tmp_path):
    (tmp_path / "ops.yaml").write_text(
        "- op: total\n"
        "  types: {T: [int8, uint16, uint64], A: {of: T, integer: int64, uint16: uint32}}\n"
        "  args: {x: 'T[n]'}\n"
        "  output: {y: 'A[]'}\n"
        "  kernel: y = sum(x[i] for i in range(n))\n"
    )
    library, _ = read_library(tmp_path)
    variants = library.ops[0].entries[0].variants
    assert [variant["A"] for variant in variants] == ["int64", "uint32", "uint64"]
