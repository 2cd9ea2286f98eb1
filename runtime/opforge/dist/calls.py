"""Takes over the calls of ops that are given a `GlobalTensor`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..containers import LoDTensor, SelectedRows
from ..dtypes import WEAK
from ..meta import as_meta
from ..op import Op
from ..pieces import place_of
from ..refusal import Refusal, refusing_as
from ..resolution import Call, resolve
from ..shapes import Shapes
from ..signatures import shape_of, tensors_of
from ..table import Attribute
from ..validation import validate
from .contents import data_of, indices_of, layout_of
from .creation import assign, check_destination
from .layout import Layout, whole
from .ledger import remember, token_of
from .mesh import Mesh
from .plan import Plan, call_with
from .tensor import GlobalTensor

_SIMPLE = frozenset((int, float, complex, bool, str, type(None)))


class _Agreed(NamedTuple):
    plan: Plan
    text: str
    token: int


def call_op(first: GlobalTensor, op: Op, given: tuple[Any, ...], keywords: tuple[str, ...]) -> Any:
    if "out" in keywords and any("out" in entry.options for entry in op.table.entries):
        return _call_into(first.placement, op, given, keywords)
    ledger = first._layout.mesh._ledger
    parts: list[Any] = [op, keywords]
    locals_ = []
    for value in given:
        if type(value) is GlobalTensor and value._layout.mesh._ledger is ledger:
            parts.append(value._layout.text)
            locals_.append(value._local)
        else:
            parts.append((type(value), value) if type(value) in _SIMPLE else _key(value, first))
            locals_.append(value)
    key = tuple(parts)
    agreed = ledger.calls.get(key)
    if agreed is None:
        return _first_call(first.placement, op, given, keywords, key)
    plan, ledger.latest, token = agreed
    ledger.history = hash((ledger.history, token))
    if plan.direct is None:
        return plan(given)
    if plan.may_differ:
        local = ledger.together(op.__name__, partial(call_with, plan.function, locals_, keywords))
    else:
        local = call_with(plan.function, locals_, keywords)
    return GlobalTensor(local, plan.direct)


def _key(value: Any, first: GlobalTensor) -> Any:
    """What the ranks must have in common, short of the contents of arrays."""
    if isinstance(value, GlobalTensor):
        is_near = value.placement._ledger is first.placement._ledger
        return value._layout.text if is_near else repr(value)
    if type(value) in _SIMPLE:
        return type(value), value
    if isinstance(value, list | tuple):
        return (type(value), *(_key(item, first) for item in value))
    if isinstance(value, np.generic) or (type(value) is np.ndarray and value.ndim == 0):
        return type(value), value.dtype, value.tobytes()
    if type(value) is np.ndarray or isinstance(value, SelectedRows | LoDTensor):
        counts = tuple(map(len, indices_of(value)))
        return type(value), data_of(value).dtype, shape_of(value), counts
    return type(value)


def _described(value: Any) -> str:
    if isinstance(value, GlobalTensor):
        return value._layout.text
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_described, value))}]"
    if type(value) in _SIMPLE or isinstance(value, np.generic):
        return repr(value)
    if isinstance(value, np.ndarray | SelectedRows | LoDTensor):
        data = data_of(value)
        return f"plain {data.dtype}{list(shape_of(value))}" if data.ndim else repr(data[()])
    return type(value).__name__


def _first_call(
    mesh: Mesh, op: Op, given: tuple[Any, ...], keywords: tuple[str, ...], key: object
) -> Any:
    ledger = mesh._ledger
    call, shapes, values = resolved(mesh, op, given, keywords)
    if call.converted:
        return call_with(op, values, keywords)
    labels = [""] * (len(given) - len(keywords)) + [f"{keyword}=" for keyword in keywords]
    arguments = (label + _described(value) for label, value in zip(labels, given, strict=True))
    text = f"{op.__name__}({', '.join(arguments)})"
    ledger.agree(text)
    with refusing_as(op.__name__):
        plan = _plan(mesh, op, call, shapes, given)
    remember(ledger.calls, key, _Agreed(plan, text, token_of(text)))
    return plan(given)


def resolved(
    mesh: Mesh, op: Op, given: tuple[Any, ...], keywords: tuple[str, ...]
) -> tuple[Call, Shapes, tuple[Any, ...]]:
    """The call on the whole values, checked; and its arguments, with plain ones converted."""
    try:
        with refusing_as(op.__name__):
            for tensor in _tensors_in(given):
                if tensor.placement != mesh:
                    reason = f"the arguments are on {mesh} and on {tensor.placement}"
                    raise Refusal(ValueError, f"{reason}, but must share one placement")
            call = resolve(op.table, tuple(map(as_meta, given)), keywords)
            if Attribute("Group") in call.entry.attributes.values():
                reason = "it takes a Group, so it works on each rank's own arrays; pass .local"
                raise Refusal(TypeError, reason)
            for arg, _ in tensors_of(call):
                if arg.inout and not isinstance(input_of(call, given, arg.name), GlobalTensor):
                    reason = f"{arg.name} is updated in place, so it must be a GlobalTensor too"
                    raise Refusal(TypeError, reason)
            shapes = validate(call)
    except Exception as error:
        mesh._ledger.refuse(op.__name__, error)
    return call, shapes, tuple(map(_restored, given, call.values))


def _tensors_in(values: Any) -> Iterator[GlobalTensor]:
    for value in values:
        items = value if isinstance(value, list | tuple) else [value]
        yield from (item for item in items if isinstance(item, GlobalTensor))


def _restored(given: Any, converted: Any) -> Any:
    if isinstance(given, list | tuple) and any(type(item) is GlobalTensor for item in given):
        return list(map(_restored, given, converted))
    return given if isinstance(given, GlobalTensor) else converted


def input_of(call: Call, given: tuple[Any, ...], name: str) -> Any:
    position, index = place_of(call, name)
    return given[position] if index is None else given[position][index]


def _plan(mesh: Mesh, op: Op, call: Call, shapes: Shapes, given: tuple[Any, ...]) -> Plan:
    """Calls that differ only in numbers such as a learning rate share one."""
    inputs: dict[str, Layout] = {}
    plain = []
    for arg, _ in tensors_of(call):
        value = input_of(call, given, arg.name)
        if isinstance(value, GlobalTensor):
            inputs[arg.name] = value._layout
        else:
            inputs[arg.name] = layout_of(0 if type(value) in WEAK else value, mesh, whole(mesh), {})
            plain += [arg.name] * bool(shape_of(value))
    outputs = [shapes.of_output(each) for each in call.entry.operands if each.is_output]
    options = (str(call.option("axis", -1)), bool(call.option("keepdims", False)))
    arguments = (call.keywords, len(given), *inputs.items(), *plain, *call.dtypes.values())
    key = (op, id(call.entry), *arguments, *options, *outputs)
    plans = mesh._ledger.plans
    plan: Plan = plans.get(key) or remember(plans, key, Plan(op, call, shapes, inputs, plain))
    return plan


def _call_into(mesh: Mesh, op: Op, given: tuple[Any, ...], keywords: tuple[str, ...]) -> Any:
    """`out` keeps its sbp, to which the result is converted."""
    count = len(given) - len(keywords)
    options = dict(zip(keywords, given[count:], strict=True))
    out = options.pop("out")
    outs = out if isinstance(out, tuple) else (out,)
    if not all(each is None or isinstance(each, GlobalTensor) for each in outs):
        reason = f"{op.__name__}: out must be a GlobalTensor, as an argument is"
        mesh._ledger.refuse(op.__name__, TypeError(reason))
    arguments = (*given[:count], *options.values())
    if not any(True for _ in _tensors_in(arguments)):
        reason = f"{op.__name__}: out is a GlobalTensor, so an argument must be one too"
        mesh._ledger.refuse(op.__name__, TypeError(reason))
    made = op(*given[:count], **options)
    if out is None:
        return made
    results = made if isinstance(made, tuple) else (made,)
    if len(outs) != len(results):
        raise TypeError(f"{op.__name__}: out needs a GlobalTensor or None for each output")
    pairs = list(zip(outs, results, strict=True))
    for each, result in pairs:
        if each is not None:
            check_destination(op.__name__, each, result)
    filled = [result if each is None else assign(each, result) for each, result in pairs]
    return made._make(filled) if len(results) > 1 else filled[0]
