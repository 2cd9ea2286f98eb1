"""The rules of an entry, one by one."""

from dataclasses import dataclass

from opforge_gen.diagnostics import Span
from opforge_gen.spec.model import BATCH, Entry


@dataclass(frozen=True)
class Rule:
    text: str  # as it would be declared alone
    span: Span
    dimension: str | None = None  # that is cut
    summed: tuple[str, ...] = ()  # or else the arguments that are partial sums

    @property
    def advice(self) -> str:
        if self.summed:
            return "remove the rule; or list as one group, `[[x, y]]`, the arguments that are added"
        if self.dimension == BATCH:
            return "remove the rule, or treat each element of the batch on its own"
        name = self.dimension
        return (
            f"remove or correct the rule; in a kernel, `{name}` is the length of one piece, "
            f"`extent({name})` that of the whole, and `offset({name})` where the piece starts"
        )


def declared_rules(entry: Entry) -> list[Rule]:
    parallel = entry.parallel
    rules = [Rule(f"split: [{name}]", span, name) for name, span in parallel.split]
    for name, how, span in parallel.reduce:
        rules.append(Rule(f"reduce: {{{name}: {how}}}", span, name))
    for names, span in parallel.linear:
        listed = f"[{', '.join(names)}]" if names[1:] else names[0]
        rules.append(Rule(f"linear: [{listed}]", span, summed=names))
    return rules
