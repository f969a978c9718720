"""Edits to a definition's nodes and edges.

Each edit changes the definition in place. `refuse_new_faults` then checks the result.
"""

from itertools import count
from typing import Any, NamedTuple

from common.exceptions import Fault, Refusal
from common.values.codec import shorten
from loops.contract.graph import Plan
from loops.contract.registry import NODE_TYPES
from loops.contract.report import Report
from loops.definitions import structure
from loops.definitions.shape import MAX_NODES, EdgeShape, NodeShape
from loops.editor.controls import initial_config
from loops.editor.drafts import Definition

# Every pipeline has these errors while it is being built, so they do not block an edit.
_TOLERATED_CODES = ("empty_loop", "unreachable_node")


class EdgeKind(NamedTuple):
    """An option of the edge menu, and the keys that it sets on the edge."""

    label: str
    keys: dict[str, Any]


EDGE_KINDS = {
    "success": EdgeKind("When it completes", {}),
    "if": EdgeKind("If a condition is true", {"if": ""}),
    "otherwise": EdgeKind("Otherwise: no condition was true", {"when": "otherwise"}),
    "failure": EdgeKind("When it fails; the run fails", {"when": "failure"}),
    "recover": EdgeKind("When it fails; the run recovers", {"when": "failure", "recover": True}),
    "always": EdgeKind("Always", {"when": "always"}),
}


class Spot(NamedTuple):
    """Where to place a node. The first field that is set applies.

    The node is inserted into `edge`, or connected `after` a node, or left unconnected inside `parent`. With no field
    set, it is left unconnected at the top level.
    """

    edge: int | None = None
    after: str | None = None
    parent: str | None = None


def find_node(definition: Definition, name: str) -> dict[str, Any]:
    for node in definition["nodes"]:
        if node["name"] == name:
            return node
    raise Refusal("not_found", f"There is no node {shorten(name)}.")


def find_edge(definition: Definition, index: int | None) -> dict[str, Any]:
    if index is None or not 0 <= index < len(definition["edges"]):
        raise Refusal("not_found", "There is no such edge.")
    return definition["edges"][index]


def add_node(definition: Definition, type_name: str, spot: Spot) -> str:
    """Add a node of this type, and return its generated name."""
    if type_name not in NODE_TYPES:
        raise Refusal("invalid_config", f"There is no node type {shorten(type_name)}.")
    if len(definition["nodes"]) >= MAX_NODES:
        raise Refusal("invalid_config", f"A pipeline can have at most {MAX_NODES} nodes.")
    kind = NODE_TYPES[type_name]
    node: dict[str, Any] = {"name": _unused_name(definition, type_name), "type": type_name}
    if config := initial_config(kind):
        node["config"] = config
    definition["nodes"].append(node)
    # No edge may lead to a catch node, so it is always added unconnected.
    _put(definition, node, Spot(parent=spot.parent) if kind.starts_on == "failure" else spot)
    return node["name"]


def _unused_name(definition: Definition, stem: str) -> str:
    taken = {node["name"] for node in definition["nodes"]} | structure.RESERVED
    return next(name for number in count(1) if (name := f"{stem}{number if number > 1 else ''}") not in taken)


def move_node(definition: Definition, name: str, spot: Spot) -> None:
    node = find_node(definition, name)
    edge = None if spot.edge is None else find_edge(definition, spot.edge)
    stays = spot == Spot(parent=node.get("parent")) or spot.after == name
    if stays or (edge and name in (edge["from"], edge["to"])):
        return
    _detach(definition, name)
    _put(definition, node, Spot(definition["edges"].index(edge)) if edge else spot)


def _put(definition: Definition, node: dict[str, Any], spot: Spot) -> None:
    """Set the node's parent, and add the edges that connect it at `spot`."""
    edge = None if spot.edge is None else find_edge(definition, spot.edge)
    after = edge["from"] if edge else spot.after
    node.pop("parent", None)
    if parent := find_node(definition, after).get("parent") if after else spot.parent:
        node["parent"] = parent
    if edge:
        # The outgoing edge takes the old edge's position, which decides the order in which its target merges.
        definition["edges"][spot.edge] = {"from": node["name"], "to": edge["to"]}
        definition["edges"].append(edge | {"to": node["name"]})
    elif after:
        connect(definition, after, node["name"])


def _detach(definition: Definition, name: str) -> None:
    """Disconnect a node and close the gap. Refuse if that loses a condition, or makes a node run more often."""
    edges, kept = definition["edges"], list[dict[str, Any]]()
    for edge in edges:
        if edge["from"] == name:
            kept += [bypass for bypass in _bypass_edges(edge, edges) if bypass not in edges + kept]
        elif edge["to"] != name:
            kept.append(edge)
    for edge in edges:
        if edge["from"] == name and find_node(definition, name).get("parent"):
            _refuse_unguarded_start(edge, edges, kept)
        elif edge["to"] == name and kind_of(edge) == "if":
            _refuse_wider_otherwise(edge, kept)
    definition["edges"] = kept


def _bypass_edges(outgoing: dict[str, Any], edges: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Build the edges that replace an outgoing edge of the node that is being detached."""
    incoming, kind = [edge for edge in edges if edge["to"] == outgoing["from"]], kind_of(outgoing)
    if kind in ("success", "always"):
        return [edge | {"to": outgoing["to"]} for edge in incoming]
    if kind in ("failure", "recover"):
        # The edge handled this node's failure, which can no longer happen.
        return []
    # A condition moves to the previous node, unless it would mix with another there: an edge has one kind, and
    # `otherwise` depends on all the conditions of its source.
    if len(incoming) == 1 and kind_of(incoming[0]) == "success":
        source = incoming[0]["from"]
        if not any(edge["from"] == source and kind_of(edge) in ("if", "otherwise") for edge in edges):
            return [outgoing | {"from": source}]
    raise _detach_refusal(outgoing["from"], outgoing, f"{outgoing['to']} would lose the condition under which it runs")


def _refuse_unguarded_start(outgoing: dict[str, Any], edges: list[dict[str, Any]], kept: list[dict[str, Any]]) -> None:
    """Refuse to drop a body node's last incoming edge if that was a guard: the node would run for every item."""
    name, target = outgoing["from"], outgoing["to"]
    ran_anyway = any(e["from"] == name and e["to"] == target and kind_of(e) in ("success", "always") for e in edges)
    if not ran_anyway and not any(edge["to"] == target for edge in kept):
        raise _detach_refusal(name, outgoing, f"{target} would run for every item")


def _refuse_wider_otherwise(incoming: dict[str, Any], kept: list[dict[str, Any]]) -> None:
    """Refuse to drop a condition beside an `otherwise` edge, which would then be followed more often."""
    siblings = [edge for edge in kept if edge["from"] == incoming["from"]]
    if not any(edge.get("if") == incoming["if"] for edge in siblings):
        for edge in siblings:
            if kind_of(edge) == "otherwise":
                raise _detach_refusal(incoming["to"], incoming, f"{edge['to']} would also run in that node's cases")


def _detach_refusal(name: str, edge: dict[str, Any], consequence: str) -> Refusal:
    advice = f"First change or delete the edge from {edge['from']} to {edge['to']}."
    return Refusal("invalid_config", f"Without {name}, {consequence}. {advice}")


def with_body(definition: Definition, name: str) -> set[str]:
    """Return the names of a node and of all the nodes nested inside it."""
    members = (node["name"] for node in definition["nodes"] if node.get("parent") == name)
    return {name}.union(*(with_body(definition, member) for member in members))


def drop_nodes(definition: Definition, names: set[str]) -> None:
    """Delete nodes, their edges, and their mentions in the pipeline's options. Gaps are not closed."""
    definition["nodes"] = [node for node in definition["nodes"] if node["name"] not in names]
    definition["edges"] = [edge for edge in definition["edges"] if names.isdisjoint((edge["from"], edge["to"]))]
    if definition.get("result") in names:
        del definition["result"]
    if listed := definition.get("correctable"):
        definition["correctable"] = [name for name in listed if name not in names]


def remove_node(definition: Definition, name: str) -> list[str]:
    """Delete a node with its body, and connect the nodes before it to those after it. Return the body's names."""
    _detach(definition, find_node(definition, name)["name"])
    names = with_body(definition, name)
    drop_nodes(definition, names)
    return sorted(names - {name})


def connect(definition: Definition, source: str, target: str) -> int:
    """Add a plain edge, and return its index."""
    edge = {"from": source, "to": target}
    if edge in definition["edges"]:
        raise Refusal("invalid_config", f"{source} is already connected to {target}.")
    definition["edges"].append(edge)
    return len(definition["edges"]) - 1


def kind_of(edge: dict[str, Any]) -> str:
    """Return the edge's key in EDGE_KINDS."""
    return "if" if edge.get("if") is not None else "recover" if edge.get("recover") else edge.get("when") or "success"


def set_kind(edge: dict[str, Any], kind: str) -> None:
    if kind not in EDGE_KINDS:
        raise Refusal("invalid_config", f"There is no kind of edge {shorten(kind)}.")
    if kind != kind_of(edge):
        for key in ("when", "if", "recover"):
            edge.pop(key, None)
        edge.update(EDGE_KINDS[kind].keys)


def drop_replaced_stores(before: Definition, after: Definition) -> None:
    """Remove from `stores` those that the edit left unused.

    A Store cannot be deleted, so publishing must not create one whose name was mistyped and then corrected.
    """
    if after.get("stores") and (replaced := _stores_used(before) - _stores_used(after)):
        after["stores"] = [slug for slug in after["stores"] if slug not in replaced]


def _stores_used(definition: Definition) -> set[str]:
    named = ((node.get("config") or {}).get("store") for node in definition["nodes"])
    return {slug for slug in named if isinstance(slug, str)}


def refuse_new_faults(before: Definition, after: Definition) -> None:
    """Raise a Refusal if the edit added an error to the graph's structure.

    Errors in a node's settings do not block an edit; the page marks them instead.
    """
    known = _graph_faults(before)
    for fault in _graph_faults(after):
        if fault not in known and fault["code"] not in _TOLERATED_CODES:
            raise Refusal.of([fault])


def _graph_faults(definition: Definition) -> list[Fault]:
    plan, report = Plan(), Report()
    structure.add_nodes(plan, [NodeShape.model_validate(node) for node in definition["nodes"]], report)
    for edge in definition["edges"]:
        structure.connect(EdgeShape.model_validate(edge), plan, report)
    structure.arrange(plan, report)
    return report.faults
