"""Named messages and files between two ends."""
