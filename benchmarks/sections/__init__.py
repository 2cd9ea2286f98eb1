"""Each section is a module with `run(settings)`, which yields tables."""

SECTIONS = ("call", "kernels", "rebuild", "allocation", "generate")
