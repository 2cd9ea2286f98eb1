"""Errors in a call, raised where the op's name is not at hand."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    def __init__(self, kind: type[Exception], reason: str) -> None:
        super().__init__(reason)
        self.kind = kind

    def for_op(self, op: str) -> Exception:
        return self.kind(f"{op}: {self}")


@contextmanager
def refusing_as(op: str) -> Iterator[None]:
    """Turns a refusal into the exception that the caller sees."""
    try:
        yield
    except Refusal as refusal:
        raise refusal.for_op(op) from refusal.__cause__
