"""Compiles kernel modules. setup.py uses this package too, so it needs nothing but Cython."""


class BuildError(Exception):
    """Something other than a definition stopped the build. The message is for the user."""
