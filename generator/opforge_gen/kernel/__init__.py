"""From the Python of a body to a typed tree, which knows nothing of Cython."""
