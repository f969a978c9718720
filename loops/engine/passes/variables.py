"""The variables that a container's passes share."""

from collections.abc import Sequence
from typing import Any

from common.exceptions import Conflict
from loops.contract.context import CommitPolicy
from loops.contract.graph import GraphNode, Plan
from loops.expressions.compiler import Scope
from loops.expressions.sizes import measure
from loops.models import Pass


def chained_variables(container: GraphNode) -> dict[str, GraphNode]:
    """List the variables whose value in a pass may depend on the pass before, each with a node that changes it."""
    members = list(container.with_body())
    read = {name for member in members for name in member.variables_read}
    chained: dict[str, GraphNode] = {}
    for node in (member for member in members if member.own_variables):
        # An atomic container's payload shows each array as it was in each pass.
        is_read = container.is_atomic or None in read or _payload_is_read(node, members)
        appended = (name for name in node.variables_appended if is_read or name in read)
        chained |= dict.fromkeys(sorted({*node.variables_assigned, *appended}), node)
    return chained


def _payload_is_read(node: GraphNode, members: list[GraphNode]) -> bool:
    """Tell whether anything reads the node's payload, which holds the whole array, or that of a container around it."""
    return any(
        holder.name in reader.payloads and holder not in list(reader.with_containers())[1:]
        for holder in node.with_containers()
        if holder in members[1:]
        for reader in members
    )


class SharedVariables:
    """Carries variables from pass to pass.

    An array that the passes only append to starts empty in each, so that they need neither its copy nor their order.
    """

    def __init__(self, container: GraphNode, before: dict[str, Any]) -> None:
        self._container, self._before, self._values = container, before, before
        self.can_change = bool(container.variables_set)
        chained = chained_variables(container).keys() & before
        self.need_order = bool(chained)
        self._assigned_by = {
            node.name: {name for member in node.with_body() for name in member.variables_assigned}
            for node in container.body.nodes
        }
        # The summary of a pass has these whole, and of the others only the new elements.
        self._whole = chained if container.is_atomic else set[str]().union(*self._assigned_by.values())
        only_appended = (container.variables_set & before.keys()) - chained
        self._gathered: dict[str, list[Any]] = {name: [] for name in only_appended if type(before[name]) is list}
        self._sizes = {name: measure(before[name]) for name in self._gathered}

    def update_unchanged(self, values: dict[str, Any], set_by_passes: set[str]) -> None:
        """Take new values for the variables that the passes only read."""
        fixed = {name: value for name, value in values.items() if name not in set_by_passes}
        self._before = fixed | {name: value for name, value in self._before.items() if name in set_by_passes}
        self._values = fixed | {name: value for name, value in self._values.items() if name in set_by_passes}

    def for_a_pass(self) -> dict[str, Any]:
        return self._values | {name: [] for name in self._gathered} if self._gathered else self._values

    def changes(self, start: dict[str, Any], scope: Scope) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """Return what a pass has assigned, even if to the same value, and what it has appended."""
        end = scope["vars"]
        was_set = {name for node, names in self._assigned_by.items() if node in scope for name in names}
        changed = {name: end[name] for name in start if end[name] is not start[name] or name in was_set}
        appended = {name: changed.pop(name)[len(start[name]) :] for name in changed.keys() - self._whole}
        return changed, appended

    def apply(self, assigned: dict[str, Any], appended: dict[str, list[Any]]) -> None:
        # A new dict, because frames hold the old one.
        self._values = self._values | assigned
        for name, tail in appended.items():
            if name in self._gathered:
                self._sizes[name] = measure(tail, self._sizes[name])
                self._gathered[name] += tail
            else:
                self._values[name] = self._values[name] + tail

    def changed(self, after_rollback: bool) -> dict[str, Any]:
        """Return the variables that the passes have changed. After a rollback, only failure branches count."""
        values = self._values | {name: self._before[name] + tail for name, tail in self._gathered.items()}
        for node in self._container.with_body() if after_rollback else ():
            if self._container.is_atomic or not node.only_after_failure:
                values |= {name: self._before[name] for name in node.own_variables & values.keys()}
        return {name: value for name, value in values.items() if value is not self._before[name]}


def carried_variables(container: GraphNode, plan: Plan) -> set[str]:
    """List the chained variables that are also set outside the container, and so last from pass to pass."""
    outside = set(plan.nodes.values()).difference(container.with_body())
    return {name for node in outside for name in node.own_variables} & chained_variables(container).keys()


def refuse_broken_chain(container: GraphNode, plan: Plan, passes: Sequence[Pass], policy: CommitPolicy) -> None:
    """Refuse a retry if a pass has used a running total that an earlier, failed pass has yet to add to."""
    carried = carried_variables(container, plan)
    # By variable: the first failed pass that has yet to change it.
    outstanding: dict[str, int] = {}
    for row in passes if carried else ():
        error = row.summary.get("error")
        done, rest = _split_at(container, error["node"]) if error else ([container], [])
        kept = [member for node in done for member in node.with_body() if not member.only_after_failure]
        read = {name for node in kept for name in node.variables_read}
        used = set(carried if None in read else read)
        if error:
            used.update(name for node in kept for name in node.own_variables)
            # If writes are pending, the pass's changes were dropped, and come back when its steps are replayed.
            rest += done if policy.holds_writes else []
        else:
            used.update(row.summary.get("assigned", ()), row.summary.get("appended", ()))
        if name := min(used & outstanding.keys(), default=None):
            raise Conflict(
                "already_acted",
                f"Pass {outstanding[name] + 1} of {container.name} failed before it changed vars.{name}, and pass"
                f" {row.index + 1} has since used it. A retry would leave it wrong, and the Repeat cannot start over"
                " because it has written, called or sent. Revert the run, and upload the document again.",
            )
        for name in carried.intersection(name for node in rest for name in node.variables_set):
            outstanding.setdefault(name, row.index)


def _split_at(container: GraphNode, failed: str) -> tuple[list[GraphNode], list[GraphNode]]:
    """Divide a failed pass's nodes into those that a retry replays and those that it runs. A Repeat can be both."""
    nodes = container.body.nodes
    for place, node in enumerate(nodes):
        if any(member.name == failed for member in node.with_body()):
            return nodes[: place + node.has_body_steps], nodes[place:]
    return list(nodes), []
