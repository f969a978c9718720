"""What a dry run does with nodes that need a value which it does not have, because it called nobody.

Such a node is skipped. If it has a rule that could have failed the run, the dry run fails with `unchecked` at its end.
"""

from collections.abc import Collection, Iterable
from typing import Self

from loops.contract.frame import Frame
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import FINDINGS, SKIPPED, Error, Outcome, error_at
from loops.definitions.flow import store_name
from loops.models import Run

UNCHECKED = "unchecked"


class Unchecked:
    """The rules of severity `error` that a dry run could not evaluate, by node and pass."""

    def __init__(self) -> None:
        self._rules: dict[tuple[str, tuple[int, ...]], list[str]] = {}

    @classmethod
    def of(cls, run: Run) -> Self:
        return run.cache.setdefault("unchecked rules", cls())

    def set(self, node: GraphNode, path: tuple[int, ...], rules: list[str]) -> None:
        if rules:
            self._rules[node.name, path] = rules
        else:
            self._rules.pop((node.name, path), None)

    def by_node(self) -> dict[str, list[str]]:
        found: dict[str, dict[str, None]] = {}
        for (name, _), rules in self._rules.items():
            found.setdefault(name, {}).update(dict.fromkeys(rules))
        return {name: list(rules) for name, rules in found.items()}

    def error(self) -> Error | None:
        if not self._rules:
            return None
        (name, path), rules = next(iter(self._rules.items()))
        others = sum(map(len, self.by_node().values())) - 1
        message = (
            f"A dry run cannot check {rules[0]} in {name}{f' (and {others} more)' if others else ''}:"
            " it depends on a step that a dry run skips, such as a call."
        )
        return error_at(UNCHECKED, message, name, path)


def names_of_writers(store: str | None, plan: Plan) -> set[str]:
    """List the names that, if a dry run has passed over one, leave this Store's entries unknown."""
    writers = {node.name for node in plan.writers_of(store)}
    # Under the Store's own name stand the writes of other runs: a split's parts, or their parent.
    return writers | {store_name(store)} if store else set()


def unknown_stores(passed_over: Collection[str], plan: Plan) -> set[str]:
    """List, by `store_name`, the Stores that lack a write which was skipped."""
    skipped = (plan.nodes[name].action.store_written() for name in passed_over if name in plan.nodes)
    return {*map(store_name, filter(None, skipped)), *(name for name in passed_over if name.startswith(store_name("")))}


def skip(frame: Frame) -> Outcome:
    """Skip the running node, with its body."""
    return Outcome(status=SKIPPED, passed_over=_leave_unchecked([frame.node], frame) | frame.node.gives)


def skip_branches(frame: Frame) -> set[str]:
    """Give the names that stay unknown because the conditions on the running node's edges cannot be decided."""
    node = frame.node
    targets = {*node.otherwise, *(target for _, target in node.branches)}
    behind = [other for other in frame.plan.graph_of(node).nodes if other.name in targets or other.ancestors & targets]
    # A node that another edge leads to may still run. It then takes back what is noted here.
    unknown, cut_off = _leave_unchecked(behind, frame), {node.name}
    for other in behind:
        sources = (frame.plan.nodes[name] for name in other.predecessors if name not in cut_off or name == node.name)
        if not any(other.name in source.on_success for source in sources):
            cut_off.add(other.name)
            unknown |= other.gives
    return unknown


def _leave_unchecked(nodes: Iterable[GraphNode], frame: Frame) -> set[str]:
    """Note the rules of these nodes and their bodies. Returns the names that are without a value."""
    unknown = set()
    for member in (member for node in nodes for member in node.with_body()):
        unknown |= {member.name, FINDINGS} if member.action.is_check else {member.name}
        # What only reports a failure cannot be what fails the run.
        if not member.only_after_failure:
            Unchecked.of(frame.run).set(member, frame.path, member.action.error_rules())
    return unknown
