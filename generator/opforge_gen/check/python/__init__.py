"""Runs a kernel body as Python. It shares no typing rule with the compiler."""
