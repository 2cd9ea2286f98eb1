"""Tests each op against its own definition. It imports nothing, as every pytest run loads it."""
