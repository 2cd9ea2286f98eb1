"""The front end: definition files in, a validated model and every mistake out."""

from opforge_gen.spec.library import read_library

__all__ = ["read_library"]
