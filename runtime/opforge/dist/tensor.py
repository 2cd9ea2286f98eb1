"""A tensor whose pieces are on several ranks."""

import copy
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..dtypes import dtype_named
from ..refusal import refusing_as
from ..sbp import Broadcast, Partial, Sbp, Split
from .choice import check_gather
from .contents import with_data
from .itineraries import itinerary
from .layout import Layout, Spread, checked_spread, shown, whole
from .mesh import Mesh
from .moves import move

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import DTypeLike


class GlobalTensor(NDArrayOperatorsMixin):
    """Made by `distribute`, `from_local` and ops. All ranks make the same calls on it."""

    __slots__ = ("__weakref__", "_layout", "_local")

    # Ops and NumPy hand their calls over to these. They need the class, so `__init__.py` sets them.
    __opforge_call__: "Callable[..., Any]"
    __opforge_vjp__: "Callable[..., Any]"
    __array_ufunc__: "Callable[..., Any]"

    def __init__(self, local: Any, layout: Layout) -> None:
        self._local, self._layout = local, layout

    @property
    def local(self) -> Any:
        """This rank's piece: an array, a `SelectedRows` or a `LoDTensor`."""
        return self._local

    @property
    def sbp(self) -> Sbp | Spread:
        """One value on a mesh with one axis, and a tuple on any other."""
        return shown(self._layout.spread)

    @property
    def placement(self) -> Mesh:
        return self._layout.mesh

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def local_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self._layout.held()))

    @property
    def local_offset(self) -> tuple[int, ...]:
        """Where this rank's piece starts, on each axis."""
        return tuple(held.start for held in self._layout.held())

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def __opforge_meta__(self) -> object:
        return self._layout.meta

    def to(self, sbp: Sbp | Spread) -> "GlobalTensor":
        """The same value, spread another way, in memory of its own. A collective call."""
        layout, ledger = self._layout, self.placement._ledger
        try:
            target = checked_spread(sbp, layout.mesh, self.ndim, layout.dtype, layout.kind)
        except Exception as error:
            ledger.refuse("to", error)
        steps = itinerary(layout, target)
        ledger.agree(f"{layout.text} to {shown(target)}")
        local = move(self._local, layout, steps, "to", "self")
        if not steps or steps[-1].method in ("slice", "fill"):
            local = with_data(local, np.copy)
        return GlobalTensor(local, replace(layout, spread=target).counting(local))

    def numpy(self) -> Any:
        """A copy of the whole value, on every rank. A collective call."""
        return self.to(whole(self.placement)).local

    def copy(self) -> "GlobalTensor":
        return GlobalTensor(copy.deepcopy(self._local), self._layout)

    def astype(self, dtype: "DTypeLike") -> "GlobalTensor":
        """Partial results are reduced first, as they wrap and round in their own dtype."""
        target = dtype_named(dtype) if isinstance(dtype, str) else np.dtype(dtype)
        if target == self.dtype:
            return self.copy()
        spread = self._layout.spread
        reduced = tuple(Broadcast() if isinstance(sbp, Partial) else sbp for sbp in spread)
        source = converted(self, reduced, "astype", "self")
        local = with_data(source.local, lambda data: data.astype(target))
        return GlobalTensor(local, replace(source._layout, dtype=target))

    def conjugate(self) -> "GlobalTensor":
        if self.dtype.kind != "c":
            return self
        return GlobalTensor(with_data(self._local, lambda z: np.asarray(z.conj())), self._layout)

    conj = conjugate

    def transpose(self, *axes: Any) -> "GlobalTensor":
        """A view, as NumPy's is."""
        given = axes[0] if len(axes) == 1 else axes or range(self.ndim)[::-1]
        order = normalize_axis_tuple(given, self.ndim)
        local = self._array("transpose").transpose(order)
        spread = tuple(
            Split(order.index(sbp.axis)) if isinstance(sbp, Split) else sbp
            for sbp in self._layout.spread
        )
        shape = tuple(self.shape[axis] for axis in order)
        return GlobalTensor(local, replace(self._layout, spread=spread, shape=shape))

    @property
    def T(self) -> "GlobalTensor":
        return self.transpose()

    @property
    def mT(self) -> "GlobalTensor":
        return self.transpose((*range(self.ndim - 2), -1, -2))

    def reshape(self, *sizes: Any) -> "GlobalTensor":
        """A split axis is gathered if it is merged with another, or divided."""
        self._array("reshape")
        shape = np.broadcast_to(0, self.shape).reshape(*sizes).shape
        axes = {_span(shape, axis): Split(axis) for axis in range(len(shape))}
        before = self._layout.spread
        after = tuple(
            axes.get(_span(self.shape, sbp.axis), Broadcast()) if isinstance(sbp, Split) else sbp
            for sbp in before
        )
        pairs = zip(before, after, strict=True)
        kept = tuple(new if new == Broadcast() else old for old, new in pairs)
        layout = replace(self._layout, spread=after, shape=shape)
        local = converted(self, kept, "reshape", "self").local
        return GlobalTensor(local.reshape(tuple(map(len, layout.held()))), layout)

    def _array(self, method: str) -> Any:
        if self._layout.kind != "array":
            raise TypeError(f"{method} takes an array, not a {self._layout.kind}")
        return self._local

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d GlobalTensor has no length")
        return self.shape[0]

    def __deepcopy__(self, _: object) -> "GlobalTensor":
        return self.copy()

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("a GlobalTensor is on several ranks; use .numpy() on all, or .local")

    def __bool__(self) -> NoReturn:
        self.__array__()

    def __repr__(self) -> str:
        kind = "" if self._layout.kind == "array" else f"{self._layout.kind}, "
        return (
            f"GlobalTensor({kind}shape={self.shape}, dtype={self.dtype}, sbp={self.sbp}, "
            f"placement={self.placement}, local_shape={self.local_shape})"
        )


def converted(tensor: GlobalTensor, target: Spread, op: str, argument: str) -> GlobalTensor:
    """A conversion that the user did not ask for. The result may share memory with the tensor."""
    layout = tensor._layout
    steps = itinerary(layout, target)
    if not steps:
        return tensor
    layout.mesh._ledger.agree(f"{op}: {layout.text} to {shown(target)}")
    with refusing_as(op):
        check_gather(argument, layout, steps)
    local = move(tensor.local, layout, steps, op, argument)
    return GlobalTensor(local, replace(layout, spread=target).counting(local))


def _span(shape: tuple[int, ...], axis: int) -> tuple[int, int]:
    """Equal for the axes that a reshape leaves as they are."""
    return math.prod(shape[:axis]), shape[axis]
