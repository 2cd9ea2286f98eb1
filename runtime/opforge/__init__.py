"""The runtime that generated packages call."""
