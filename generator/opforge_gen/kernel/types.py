"""The types of scalars in a kernel, and how they combine."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["bool", "int", "float", "complex"]
KINDS: tuple[Kind, ...] = ("bool", "int", "float", "complex")

DTYPES: dict[str, tuple[Kind, int]] = {
    "bool": ("bool", 8),
    **{f"{sign}int{bits}": ("int", bits) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "bfloat16": ("float", 16),
    **{f"float{bits}": ("float", bits) for bits in (16, 32, 64)},
    **{f"complex{bits}": ("complex", bits) for bits in (64, 128)},
}


@dataclass(frozen=True)
class Scalar:
    """A dtype. A weak one, as of a literal or a size, gives way to the data that it meets."""

    dtype: str
    weak: bool = False

    @property
    def kind(self) -> Kind:
        return DTYPES[self.dtype][0]

    @property
    def bits(self) -> int:
        return DTYPES[self.dtype][1]

    @property
    def unsigned(self) -> bool:
        return self.dtype.startswith("u")

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer or bool."""
        if self.kind == "bool":
            return 0, 1
        if self.unsigned:
            return 0, 2**self.bits - 1
        return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1

    @property
    def widened(self) -> "Scalar":
        """The type that data stored as this one computes in."""
        if self.kind == "int" and self.bits < 64:
            return INT64
        return FLOAT32 if self.kind == "float" and self.bits < 32 else self

    @property
    def real(self) -> "Scalar":
        """The type of each part of a complex number."""
        return Scalar(f"float{self.bits // 2}", self.weak) if self.kind == "complex" else self

    def wrap(self, value: int) -> int:
        low, high = self.limits
        return (value - low) % (high - low + 1) + low

    def __str__(self) -> str:
        return self.kind if self.weak else self.dtype


BOOL = Scalar("bool")
INT = Scalar("int64", weak=True)
FLOAT = Scalar("float64", weak=True)
COMPLEX = Scalar("complex128", weak=True)
INT64 = Scalar("int64")
UINT64 = Scalar("uint64")
FLOAT32 = Scalar("float32")
FLOAT64 = Scalar("float64")
COMPLEX64 = Scalar("complex64")
COMPLEX128 = Scalar("complex128")


def promote(first: Scalar, second: Scalar) -> Scalar:
    """NumPy 2's promotion of two widened types, except that uint64 absorbs int64."""
    low, high = sorted((first, second), key=lambda type_: KINDS.index(type_.kind))
    if low.kind == high.kind:
        return max(low, high, key=lambda type_: (not type_.weak, type_.bits, type_.unsigned))
    if low.kind == "bool" or low.weak:
        return high
    if high.kind == "float":
        return FLOAT64
    return COMPLEX64 if low == FLOAT32 and high != COMPLEX128 else COMPLEX128
