"""Lowers the calls that make or reorder whole arrays: `zeros`, `sort` and `argsort`."""

from collections.abc import Callable
from dataclasses import replace

from opforge_gen.kernel.scope import Scope
from opforge_gen.kernel.tree import (
    ONE,
    ZERO,
    Allocate,
    Apply,
    Array,
    Clear,
    Element,
    Expr,
    Fail,
    For,
    If,
    Placeholder,
    Rank,
    Sort,
    Store,
    Variable,
)
from opforge_gen.kernel.types import INT, INT64, UINT64, Scalar

_SORTABLE = ("float32", "float64", "int32", "int64", "uint64")  # as `Host.sort` has them


def zeros(scope: Scope, sizes: list[Expr], dtype: Scalar) -> Element:
    shape = tuple(scope.temporary("length", size) for size in sizes)
    for size in shape:
        message = ("zeros() was given the negative size ", Placeholder())
        refusal = Fail("ValueError", message, (size,), span=scope.span)
        scope.emit(If(Apply("<", (size, ZERO)), (refusal,)))
    whole = _allocate(scope, shape, dtype)
    scope.emit(Clear(whole))
    return whole


def sorted_copy(scope: Scope, vector: Element) -> Element:
    dtype = vector.type if vector.type.dtype in _SORTABLE else vector.type.widened
    copy = _allocate(scope, (scope.temporary("length", vector.shape[-1]),), dtype)
    _copy(scope, copy, vector)
    scope.emit(Sort(copy, copy.shape[-1]))
    return copy


def sort_in_place(scope: Scope, vector: Element) -> None:
    if vector.type.dtype in _SORTABLE:
        scope.emit(Sort(vector, vector.shape[-1]))
    else:
        _copy(scope, vector, sorted_copy(scope, vector))


def argsort(scope: Scope, vector: Element) -> Element:
    length = scope.temporary("length", vector.shape[-1])
    keys, order = _allocate(scope, (length,), UINT64), _allocate(scope, (length,), INT64)
    keys.array.name = "keys"
    _copy(scope, keys, vector, lambda value: Apply("sort_key", (value,)))
    scope.emit(Rank(order, keys, length))
    return order


def _allocate(scope: Scope, shape: tuple[Expr, ...], dtype: Scalar) -> Element:
    strides: tuple[Expr, ...] = (ONE,)
    for size in shape[:0:-1]:
        strides = (scope.temporary("stride", Apply("multiply", (size, strides[0]))), *strides)
    whole = Element(Array("scratch", Scalar(dtype.dtype), "scratch"), (), shape, strides)
    scope.emit(Allocate(whole.array, shape))
    return whole


def _copy(
    scope: Scope, target: Element, source: Element, change: Callable[[Expr], Expr] = lambda x: x
) -> None:
    i = Variable("i", INT, declared=True)
    to, of = (replace(row, indices=(*row.indices, i)) for row in (target, source))
    scope.emit(For(i, ZERO, source.shape[-1], ONE, (Store(to, change(of), span=scope.span),)))
