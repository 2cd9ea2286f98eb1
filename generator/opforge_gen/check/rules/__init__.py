"""Tries `parallel` rules: the results of the pieces of a case, joined, against the whole one."""
