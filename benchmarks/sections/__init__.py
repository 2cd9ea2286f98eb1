"""Each section is a module with `run(settings)`, which yields tables."""

COMPARISONS = ("kernels", "gallery", "training", "half")
SECTIONS = (
    "call",
    *COMPARISONS,
    "sparse",
    "collectives",
    "sharded",
    "serialise",
    "transfer",
    "rebuild",
    "allocation",
    "generate",
)
