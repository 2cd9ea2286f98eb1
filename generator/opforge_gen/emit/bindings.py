"""The Python side of a generated package: op shells, stubs and tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from opforge_gen.plan.contract import Contract
from opforge_gen.spec.model import Op


@dataclass(frozen=True)
class BoundOp:
    op: Op
    contracts: tuple[Contract, ...]  # one per entry
    digest: str  # in the file name of the op's extension


def render_bindings(package: str, ops: Sequence[BoundOp]) -> dict[str, str]:
    """The text of each file, by its path within the package."""
    raise NotImplementedError
