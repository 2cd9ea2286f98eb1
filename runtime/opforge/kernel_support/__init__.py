"""Inline Cython that generated kernels cimport."""
