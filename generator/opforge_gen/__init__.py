"""Turns YAML definitions of tensor ops into a compiled Python package."""
