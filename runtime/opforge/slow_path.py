"""What an op does in Python: a first call of its kind, odd arguments, errors and `infer_meta`."""

import importlib
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from .cuts import Cuts
from .dtypes import dtype_named
from .meta import LoDTensorMeta, Meta, SelectedRowsMeta, as_meta
from .refusal import Refusal, refusing_as
from .resolution import Call, resolve
from .table import Entry, Python, Table
from .validation import validate

# Imported late: a plain call of a kernel needs none of them.
if TYPE_CHECKING:
    from .python_call import PythonCall
    from .shortcuts import Shortcuts
    from .vjp import Vjp


def load_table(package: str, name: str) -> Table:
    table: Table = importlib.import_module(f"{package}._ops.{name}").TABLE
    return table


def signature(table: Table) -> inspect.Signature:
    """Overloads have the same arguments, but may differ in their options."""
    merged: dict[str, inspect.Parameter] = {}
    for entry in sorted(table.entries, key=lambda entry: -len(entry.options)):
        merged.update(entry.signature.parameters)
    return inspect.Signature(list(merged.values()))


def prepare(
    table: Table, given: tuple[Any, ...], keywords: tuple[str, ...], cuts: Cuts | None = None
) -> Call:
    """Resolves a call. Arguments of any type that the fast path does not know arrive here."""
    with refusing_as(table.name):
        call = resolve(table, given, keywords)
        if cuts:
            dims = {dim: at for dim, at in cuts.dims.items() if dim in call.entry.parallel.dims}
            call.cuts = cuts._replace(dims=dims)
        out = call.option("out", None)
        arrays = [value for _, value in call.inputs()]
        for value in [*arrays, *(out if isinstance(out, tuple) else [out])]:
            if isinstance(value, Meta):
                raise Refusal(TypeError, "a Meta has no data; pass it to .infer_meta()")
        return call


def shortcuts(table: Table) -> "Shortcuts":
    from .shortcuts import Shortcuts
    from .traits import Traits

    return Shortcuts(Traits(table))


def cuts(table: Table, dims: Mapping[str, tuple[int, int]], runs_if_empty: bool) -> Cuts:
    for dim in dims:
        if not any(dim in entry.parallel.dims for entry in table.entries):
            raise ValueError(f"{table.name}: `parallel` does not say that {dim} may be cut")
    return Cuts(dict(dims), runs_if_empty)


def parallel(table: Table) -> tuple[str, ...]:
    from .signatures import listing

    return listing(table)


def runs_python(entry: Entry) -> bool:
    return isinstance(entry.body, Python)


def python_call(call: Call) -> "PythonCall":
    from .python_call import PythonCall

    with refusing_as(call.table.name):
        return PythonCall(call)


def vjp(op: Callable[..., Any], call: Call) -> "Vjp":
    from .vjp import Vjp

    with refusing_as(call.table.name):
        return Vjp(op, call)


def call_converted(op: Callable[..., Any], call: Call) -> Any:
    """Calls again with the converted arguments, and returns the caller's own `out` objects."""
    count = len(call.values) - len(call.keywords)
    result = op(*call.values[:count], **dict(zip(call.keywords, call.values[count:], strict=True)))
    if call.option("out", None) is None:
        return result
    out = call.given[call.positions["out"]]
    out = out if isinstance(out, tuple) else (out,)
    if call.entry.result is None:
        return result if out[0] is None else out[0]
    pairs = zip(out, result, strict=True)
    return call.entry.result(*(made if given is None else given for given, made in pairs))


def explain(call: Call) -> NoReturn:
    """Raises the reason why the fast path declined a call."""
    with refusing_as(call.table.name):
        validate(call)
    raise RuntimeError(f"{call.table.name}: an argument changed while the call was being checked")


def infer_meta(table: Table, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with refusing_as(table.name):
        call = resolve(table, tuple(map(as_meta, (*args, *kwargs.values()))), tuple(kwargs))
        shapes = validate(call)
    entry = call.entry
    results: list[Any] = []
    for output in entry.outputs:
        metas = {
            operand.field or "": Meta(shapes.of_output(operand), dtype_named(call.dtype(operand)))
            for operand in entry.operands
            if operand.parameter is output
        }
        if not metas:
            results.append(None)  # `Any` or a list: only a call can tell
        elif output.height:
            results.append(SelectedRowsMeta(**metas, height=shapes.sizes[output.height]))
        else:
            results.append(metas.get("") or LoDTensorMeta(**metas))
    if entry.result:
        return entry.result(*results)
    return results[0] if results else None
