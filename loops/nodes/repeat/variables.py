"""The variables that a Repeat's passes share."""

from typing import Any

from loops.contract.graph import GraphNode
from loops.expressions.compiler import Scope
from loops.expressions.sizes import measure
from loops.nodes.variable import Variable


def setters(nodes: list[GraphNode]) -> list[tuple[GraphNode, Variable]]:
    return [(node, node.action) for node in nodes if isinstance(node.action, Variable)]


def chained_variables(repeat: GraphNode) -> dict[str, GraphNode]:
    """Those whose value in a pass may depend on the pass before, each with a node that changes it."""
    members = list(repeat.with_body())
    read = {name for member in members for name in member.variables_read}
    chained: dict[str, GraphNode] = {}
    for node, action in setters(members):
        is_read = None in read or _payload_is_read(node, members)
        chained |= dict.fromkeys([*action.assign, *(name for name in action.append if is_read or name in read)], node)
    return chained


def _payload_is_read(node: GraphNode, members: list[GraphNode]) -> bool:
    """It holds the whole array, and so does the payload of a container around it."""
    return any(
        holder.name in reader.payloads and holder not in list(reader.with_containers())[1:]
        for holder in node.with_containers()
        if holder in members[1:]
        for reader in members
    )


class SharedVariables:
    """An array that passes only append to starts empty in each, so that they need neither its copy nor their order."""

    def __init__(self, repeat: GraphNode, before: dict[str, Any]) -> None:
        self._before, self._values = before, dict(before)
        chained = chained_variables(repeat).keys() & before
        self.need_order = bool(chained)
        self._assigned_by = {
            node.name: {name for _, action in setters(list(node.with_body())) for name in action.assign}
            for node in repeat.body.nodes
        }
        self._assigned = set[str]().union(*self._assigned_by.values())
        appended = {name for _, action in setters(list(repeat.with_body())) for name in action.append}
        self._gathered: dict[str, list[Any]] = {
            name: [] for name in (appended & before.keys()) - chained if type(before[name]) is list
        }
        self._sizes = {name: measure(before[name]) for name in self._gathered}

    def update_unchanged(self, values: dict[str, Any], set_by_passes: set[str]) -> None:
        """Take new values for the variables that the passes only read."""
        fixed = {name: value for name, value in values.items() if name not in set_by_passes}
        self._before = fixed | {name: value for name, value in self._before.items() if name in set_by_passes}
        self._values = fixed | {name: value for name, value in self._values.items() if name in set_by_passes}

    def for_a_pass(self) -> dict[str, Any]:
        return self._values | {name: [] for name in self._gathered}

    def changes(self, start: dict[str, Any], scope: Scope) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """What a pass has set, be it to the value that it had, and what it has appended."""
        end = scope["vars"]
        was_set = {name for node, names in self._assigned_by.items() if node in scope for name in names}
        changed = {name: end[name] for name in start if end[name] is not start[name] or name in was_set}
        appended = {name: changed.pop(name)[len(start[name]) :] for name in changed.keys() - self._assigned}
        return changed, appended

    def apply(self, assigned: dict[str, Any], appended: dict[str, list[Any]]) -> None:
        self._values |= assigned
        for name, tail in appended.items():
            if name in self._gathered:
                self._sizes[name] = measure(tail, self._sizes[name])
                self._gathered[name] += tail
            else:
                self._values[name] = self._values[name] + tail

    def changed(self) -> dict[str, Any]:
        values = self._values | {name: self._before[name] + tail for name, tail in self._gathered.items()}
        return {name: value for name, value in values.items() if value is not self._before[name]}
