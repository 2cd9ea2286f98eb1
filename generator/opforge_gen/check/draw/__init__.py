"""Draws valid arguments from a definition alone."""
