"""Runs kernels for the call path; it has no Python interface."""
