"""The polynomials of each family, as tools/derive_polynomials.py writes them."""
