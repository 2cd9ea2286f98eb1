"""Works out a call's sizes, known or not, and says what is wrong with them.

Messages name single sizes rather than whole shapes, so that they read the same from a call
and from `infer_meta` with other sizes unknown.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from .formulas import INT64, MAX_SIZE, UNKNOWN, FormulaError, evaluate, names_in
from .refusal import Refusal
from .resolution import Call
from .schedule import Step, bound_name, schedule
from .table import Attribute, List, arrays_of, dims_of

TOO_LARGE = "above the limit of 2**48"


class Sizes:
    def __init__(self, call: Call) -> None:
        self._entry = entry = call.entry
        self._absent = {arg.name for arg in entry.args if call.value(arg.name) is None}
        self._origins: dict[str, str] = {}  # where each dimension was measured, in words
        self._values: dict[str, Any] = dict.fromkeys(entry.sizes, 0)
        self._cut = call.cuts.dims
        self._values.update((f"extent({dim})", extent) for dim, (_, extent) in self._cut.items())
        self.bounds: dict[str, Any] = {}  # of the dynamic sizes, once they are forgotten
        self._summands: dict[str, list[str]] = {}  # the dimensions that each `sum(k)` adds up
        for arg in entry.args:
            if isinstance(arg.type, List):
                self._note_list(arg.name, arg.type, call.value(arg.name) or ())
            value = call.value(arg.name)
            if value is None:
                self._values[arg.name] = None
            elif isinstance(arg.type, Attribute):
                self._values[arg.name] = _attribute(arg.name, arg.type, value)
            else:
                self._values[arg.name] = UNKNOWN
                bound = filter(None, (bound_name(entry, dim) for dim in dims_of(arg)))
                self._values.update((name, UNKNOWN) for name, _ in bound)

    def _note_list(self, name: str, declared: List, items: Sequence[Any]) -> None:
        self._values[f"len({name})"] = len(items)
        self._summands |= {f"sum({dim})": [] for each in arrays_of(declared) for dim in each.dims}
        for index, item in enumerate(items):
            written = arrays_of(declared.items[declared.choose(item)])
            own = arrays_of(declared.type_of(index, item))
            pairs = (zip(a.dims, b.dims, strict=True) for a, b in zip(written, own, strict=True))
            for dim, own_dim in dict(chain.from_iterable(pairs)).items():
                self._summands[f"sum({dim})"].append(own_dim)

    def __getitem__(self, dim: str) -> int | None:
        value = self._values[dim]
        return None if value is UNKNOWN else int(value)

    def measure(self, dim: str, size: int | None, origin: str) -> None:
        """Notes an argument's dimension; `origin` says where it is and how large."""
        if size is None:
            return
        if size > MAX_SIZE:
            raise Refusal(ValueError, f"{origin}, {TOO_LARGE}")
        name = self._entry.measurement(dim)
        if dim in self._origins and self._values[name] != size:
            reason = f"{origin}, but {self._origins[dim]}; both must be {dim}"
            raise Refusal(ValueError, reason)
        self._origins.setdefault(dim, origin)
        self._values[name] = size

    def derive(self) -> None:
        """Works out the rest. Dynamic sizes are at their upper bounds."""
        for total, dims in self._summands.items():
            sizes = [self._values.get(self._entry.measurement(dim), UNKNOWN) for dim in dims]
            self._values[total] = UNKNOWN if UNKNOWN in sizes else sum(sizes)
        for step in schedule(self._entry, self._origins, self._absent, self._cut):
            if step.action == "match":
                self._match(step.name)
            elif step.action != "spare":
                self._take(step)

    def forget_dynamic(self) -> None:
        self.bounds = {name: self._values[name] for name in self._entry.dynamic}
        self._values.update(dict.fromkeys(self._entry.dynamic, UNKNOWN))

    def _match(self, dim: str) -> None:
        expected, found = self._values[dim], self._values[self._entry.measurement(dim)]
        if expected is not UNKNOWN and expected != found:
            wanted = dim if dim == str(expected) else f"{dim} = {expected}"
            names = names_in(self._entry.formulas.get(dim, 0))
            reason = f"{self._origins[dim]}, but must have {wanted}{self._where(names)}"
            raise Refusal(ValueError, reason)
        self._values[dim] = found

    def _take(self, step: Step) -> None:
        try:
            value = evaluate(step.formula.tree, self._values)
        except FormulaError as error:
            raise self._refusal(step, str(error)) from None
        if step.action == "require":
            if value is not UNKNOWN and not value:
                raise self._refusal(step, "does not hold")
            return
        if value is UNKNOWN:
            self._values.setdefault(step.name, UNKNOWN)  # an argument may have shown it
            return
        if not isinstance(value, int):
            raise self._refusal(step, f"is {value}, not an integer")
        if step.action != "let" and not 0 <= value <= MAX_SIZE:
            problem = "but a size cannot be negative" if value < 0 else TOO_LARGE
            raise self._refusal(step, f"is {value}, {problem}")
        self._values[step.name] = int(value)

    def _refusal(self, step: Step, problem: str) -> Refusal:
        text, tree = step.formula.text, step.formula.tree
        if step.action == "solve":
            subject = f"{self._origins[text]}, which is {text}, so {step.name}"
            return Refusal(ValueError, f"{subject} {problem}")
        if step.action == "require":
            subject = f"the requirement {text}"
        else:
            subject = "the size " + (text if text == step.name else f"{step.name} = {text}")
            subject += f" of {step.owner}" if step.owner else ""
            if step.name in self._entry.lets:
                tree = self._entry.lets[step.name].tree
        names = [name for name in names_in(tree) if name != step.name]
        return Refusal(ValueError, f"{subject} {problem}{self._where(names)}")

    def _where(self, names: list[str]) -> str:
        known = [
            f"{name} = {self._values[name]!r}"
            + (f" ({self._origins[name]})" if name in self._origins else "")
            for name in names
            if self._values[name] is not UNKNOWN
        ]
        return f", where {', '.join(known)}" if known else ""


def _attribute(name: str, declared: Attribute, value: Any) -> Any:
    if declared.kind == "enum":
        if value not in declared.choices:
            choices = ", ".join(map(repr, declared.choices))
            raise Refusal(ValueError, f"{name} must be one of {choices}, not {value!r}")
        return value
    if declared.kind not in ("int", "float", "bool"):
        return UNKNOWN  # formulas can only ask whether it is None
    if declared.kind == "int" and int(value) not in INT64:
        raise Refusal(OverflowError, f"{name} does not fit in int64")
    try:
        return {"int": int, "float": float, "bool": bool}[declared.kind](value)
    except OverflowError:
        raise Refusal(OverflowError, f"{name} does not fit in float64") from None
