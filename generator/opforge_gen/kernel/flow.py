"""Follows assignments to their uses.

The assignments of a name that reach a common use become one variable. So a name can be reused
with another type, and a loop knows which values pass from one iteration to the next.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from opforge_gen.kernel.tree import (
    FALSE,
    Apply,
    Assign,
    Block,
    Break,
    Expr,
    Fail,
    For,
    If,
    Label,
    Leave,
    Local,
    Region,
    Stmt,
    Use,
    Variable,
    While,
)
from opforge_gen.kernel.walk import (
    assigned,
    map_expressions,
    map_operands,
    rewrite,
    rewrite_expressions,
)

State = dict[Local, Variable] | None  # the version that each name holds; None where unreachable


@dataclass
class Flow:
    block: Block = ()
    doubtful: list[Use] = field(default_factory=list)  # some path leaves it unassigned
    unassigned: list[Use] = field(default_factory=list)  # every path does


def split_locals(block: Block) -> Flow:
    versions = _Versions()
    block = versions.block(block)
    flow = Flow(unassigned=versions.unassigned)
    groups = versions.unite(flow)
    definitions = Counter(groups.get(variable, variable) for variable in assigned(block))
    counters: dict[Variable, Variable] = {}

    def final(variable: Variable) -> Variable:
        group = groups.get(variable, variable)
        return counters.get(group, group)

    def name_targets(statement: Stmt) -> Block:
        if isinstance(statement, Assign):
            return (replace(statement, target=final(statement.target)),)
        if isinstance(statement, For | While):
            carried = dict.fromkeys(groups[head] for head in statement.carried if head in groups)
            statement = replace(statement, carried=tuple(carried))
        match statement:
            # Where nothing else assigns a loop's name, it is simply the counter.
            case For(counter=counter, body=(Assign(target, value), *rest)) if (
                value is counter and definitions[target] == 1 and target not in statement.carried
            ):
                if target.origin is not None and not target.declared:
                    counters[target] = counter
                    return (replace(statement, body=tuple(rest)),)
        return (statement,)

    block = rewrite(block, name_targets)
    flow.block = rewrite_expressions(
        block, lambda expr: final(expr) if isinstance(expr, Variable) else expr
    )
    return flow


class _Versions:
    """Gives each assignment, and each place where paths meet, a version of its own."""

    def __init__(self) -> None:
        self.state: State = {}
        self.sources: dict[Variable, list[Variable | None]] = {}
        self.uses: list[tuple[Use, Variable]] = []
        self.unassigned: list[Use] = []
        self.false: set[Variable] = set()
        self.breaks: list[list[State]] = []
        self.leaves: dict[Label, list[State]] = {}

    def unite(self, flow: Flow) -> dict[Variable, Variable]:
        """Maps every version that is read, directly or through others, to its group's variable."""
        parents: dict[Variable, Variable] = {}

        def find(version: Variable) -> Variable:
            while parents[version] is not version:
                parents[version] = parents[parents[version]]
                version = parents[version]
            return version

        for use, version in self.uses:
            pending = [] if version in parents else [version]
            parents.setdefault(version, version)
            while pending:
                for source in self.sources.get(pending.pop(), []):
                    if source is None:
                        flow.doubtful.append(use)
                        continue
                    if source not in parents:
                        parents[source] = source
                        pending.append(source)
                    parents[find(source)] = find(version)
        return {version: find(version) for version in parents}

    def block(self, block: Block) -> Block:
        return tuple(self._statement(statement) for statement in block if self.state is not None)

    def _statement(self, statement: Stmt) -> Stmt:
        statement = map_expressions(statement, self._read)
        assert self.state is not None
        match statement:
            case Assign(Local() as local):
                self.state[local] = _version(local)
                if statement.value == FALSE:
                    self.false.add(self.state[local])
                return replace(statement, target=self.state[local])
            case If():
                other = dict(self.state)
                then = self.block(statement.then)
                after_then, self.state = self.state, other
                otherwise = self.block(statement.otherwise)
                self.state = self._meet([after_then, self.state])
                return replace(statement, then=then, otherwise=otherwise)
            case For() | While():
                return self._loop(statement, self.state)
            case Region():
                self.leaves[statement.label] = []
                body = self.block(statement.body)
                self.state = self._meet([self.state, *self.leaves[statement.label]])
                return replace(statement, body=body)
            case Leave():
                self.leaves[statement.label].append(self.state)
            case Break():
                self.breaks[-1].append(self.state)
        if isinstance(statement, Leave | Break | Fail):
            self.state = None
        return statement

    def _read(self, expr: Expr) -> Expr:
        assert self.state is not None
        match expr:
            case Apply("assigned", (Use() as use, Use(flag))) if self.state[flag] in self.false:
                self.unassigned.append(use)
        if not isinstance(expr, Use):
            return map_operands(expr, self._read)
        if expr.local not in self.state:
            self.unassigned.append(expr)
            return _version(expr.local)
        self.uses.append((expr, self.state[expr.local]))
        return self.state[expr.local]

    def _loop(self, loop: For | While, state: dict[Local, Variable]) -> Stmt:
        heads = {
            local: _version(local) for local in assigned(loop.body) if isinstance(local, Local)
        }
        for local, head in heads.items():
            self.sources[head] = [state.get(local)]
        self.state = state | heads
        self.breaks.append([state | heads] if isinstance(loop, For) else [])
        body = self.block(loop.body)
        if self.state is not None:
            for local, head in heads.items():
                self.sources[head].append(self.state[local])
        self.state = self._meet(self.breaks.pop())
        return replace(loop, body=body, carried=tuple(heads.values()))

    def _meet(self, states: list[State]) -> State:
        reached = [state for state in states if state is not None]
        if not reached:
            return None
        met: dict[Local, Variable] = {}
        for local in dict.fromkeys(local for state in reached for local in state):
            versions = list(dict.fromkeys(state.get(local) for state in reached))
            if len(versions) == 1 and versions[0] is not None:
                met[local] = versions[0]
            else:
                met[local] = _version(local)
                self.sources[met[local]] = versions
        return met


def _version(local: Local) -> Variable:
    return Variable(local.name, local.type, local.declared, origin=local)
