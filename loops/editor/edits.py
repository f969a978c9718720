"""Changes to a definition's graph. Each works in place; `refuse_new_faults` says whether the result may stand."""

from itertools import count
from typing import Any, NamedTuple

from common.exceptions import Fault, Refusal
from common.values.codec import shorten
from loops.contract.graph import Plan
from loops.contract.registry import NODE_TYPES
from loops.contract.report import Report
from loops.definitions import structure
from loops.definitions.shape import MAX_NODES, EdgeShape, NodeShape
from loops.editor.controls import first_config
from loops.editor.drafts import Definition

# Every pipeline has these faults on its way to being finished.
_UNFINISHED = ("empty_loop", "unreachable_node")


class EdgeKind(NamedTuple):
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
    """Where a node goes: into an edge, else after a node, else unconnected into a container or the top level."""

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
    if type_name not in NODE_TYPES:
        raise Refusal("invalid_config", f"There is no node type {shorten(type_name)}.")
    if len(definition["nodes"]) >= MAX_NODES:
        raise Refusal("invalid_config", f"A pipeline can have {MAX_NODES} nodes.")
    kind = NODE_TYPES[type_name]
    node: dict[str, Any] = {"name": _free_name(definition, type_name), "type": type_name}
    if config := first_config(kind):
        node["config"] = config
    definition["nodes"].append(node)
    # Nothing can lead to such a node, so it stands alone wherever it was asked for.
    _put(definition, node, Spot(parent=spot.parent) if kind.starts_on == "failure" else spot)
    return node["name"]


def _free_name(definition: Definition, stem: str) -> str:
    taken = {node["name"] for node in definition["nodes"]} | structure.RESERVED
    return next(name for number in count(1) if (name := f"{stem}{number if number > 1 else ''}") not in taken)


def move_node(definition: Definition, name: str, spot: Spot) -> None:
    node = find_node(definition, name)
    edge = None if spot.edge is None else find_edge(definition, spot.edge)
    stays = spot == Spot(parent=node.get("parent")) or spot.after == name
    if stays or (edge and name in (edge["from"], edge["to"])):
        return
    _take_out(definition, name)
    _put(definition, node, Spot(definition["edges"].index(edge)) if edge else spot)


def _put(definition: Definition, node: dict[str, Any], spot: Spot) -> None:
    edge = None if spot.edge is None else find_edge(definition, spot.edge)
    after = edge["from"] if edge else spot.after
    node.pop("parent", None)
    if parent := find_node(definition, after).get("parent") if after else spot.parent:
        node["parent"] = parent
    if edge:
        # The onward edge takes the old one's place, which settles the order in which its target merges.
        definition["edges"][spot.edge] = {"from": node["name"], "to": edge["to"]}
        definition["edges"].append(edge | {"to": node["name"]})
    elif after:
        connect(definition, after, node["name"])


def _take_out(definition: Definition, name: str) -> None:
    """Disconnect a node and close the gap. Refuse if that loses a condition, or makes a node run more often."""
    edges, kept = definition["edges"], list[dict[str, Any]]()
    for edge in edges:
        if edge["from"] == name:
            kept += [bridge for bridge in _bridges(edge, edges) if bridge not in edges + kept]
        elif edge["to"] != name:
            kept.append(edge)
    for edge in edges:
        if edge["from"] == name and find_node(definition, name).get("parent"):
            _refuse_unguarded_start(edge, edges, kept)
        elif edge["to"] == name and kind_of(edge) == "if":
            _refuse_wider_otherwise(edge, kept)
    definition["edges"] = kept


def _bridges(outgoing: dict[str, Any], edges: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Build the edges that replace one which leaves the node that is taken out."""
    incoming, kind = [edge for edge in edges if edge["to"] == outgoing["from"]], kind_of(outgoing)
    if kind in ("success", "always"):
        return [edge | {"to": outgoing["to"]} for edge in incoming]
    if kind in ("failure", "recover"):
        # It was about this node's failure, which can no longer happen.
        return []
    # A condition moves to the node before, unless it would mix with another there: an edge has one kind, and
    # `otherwise` depends on all the conditions of its source.
    if len(incoming) == 1 and kind_of(incoming[0]) == "success":
        source = incoming[0]["from"]
        if not any(edge["from"] == source and kind_of(edge) in ("if", "otherwise") for edge in edges):
            return [outgoing | {"from": source}]
    raise _cannot_take_out(outgoing["from"], outgoing, f"{outgoing['to']} would lose the condition under which it runs")


def _refuse_unguarded_start(outgoing: dict[str, Any], edges: list[dict[str, Any]], kept: list[dict[str, Any]]) -> None:
    """Refuse to drop a body node's last incoming edge if that was a guard: the node would run for every item."""
    name, target = outgoing["from"], outgoing["to"]
    ran_anyway = any(e["from"] == name and e["to"] == target and kind_of(e) in ("success", "always") for e in edges)
    if not ran_anyway and not any(edge["to"] == target for edge in kept):
        raise _cannot_take_out(name, outgoing, f"{target} would run for every item")


def _refuse_wider_otherwise(incoming: dict[str, Any], kept: list[dict[str, Any]]) -> None:
    """Refuse to drop a condition beside an `otherwise` edge, which would then fire in its cases too."""
    siblings = [edge for edge in kept if edge["from"] == incoming["from"]]
    if not any(edge.get("if") == incoming["if"] for edge in siblings):
        for edge in siblings:
            if kind_of(edge) == "otherwise":
                raise _cannot_take_out(incoming["to"], incoming, f"{edge['to']} would run in its cases too")


def _cannot_take_out(name: str, edge: dict[str, Any], consequence: str) -> Refusal:
    advice = f"First change or delete the edge from {edge['from']} to {edge['to']}."
    return Refusal("invalid_config", f"Without {name}, {consequence}. {advice}")


def with_body(definition: Definition, name: str) -> set[str]:
    members = (node["name"] for node in definition["nodes"] if node.get("parent") == name)
    return {name}.union(*(with_body(definition, member) for member in members))


def drop_nodes(definition: Definition, names: set[str]) -> None:
    definition["nodes"] = [node for node in definition["nodes"] if node["name"] not in names]
    definition["edges"] = [edge for edge in definition["edges"] if names.isdisjoint((edge["from"], edge["to"]))]
    if definition.get("result") in names:
        del definition["result"]
    if listed := definition.get("correctable"):
        definition["correctable"] = [name for name in listed if name not in names]


def remove_node(definition: Definition, name: str) -> None:
    _take_out(definition, find_node(definition, name)["name"])
    drop_nodes(definition, with_body(definition, name))


def connect(definition: Definition, source: str, target: str) -> int:
    edge = {"from": source, "to": target}
    if edge in definition["edges"]:
        raise Refusal("invalid_config", f"{source} leads to {target} already.")
    definition["edges"].append(edge)
    return len(definition["edges"]) - 1


def kind_of(edge: dict[str, Any]) -> str:
    return "if" if edge.get("if") is not None else "recover" if edge.get("recover") else edge.get("when") or "success"


def set_kind(edge: dict[str, Any], kind: str) -> None:
    if kind not in EDGE_KINDS:
        raise Refusal("invalid_config", f"There is no kind of edge {shorten(kind)}.")
    if kind != kind_of(edge):
        for key in ("when", "if", "recover"):
            edge.pop(key, None)
        edge.update(EDGE_KINDS[kind].keys)


def drop_abandoned_stores(before: Definition, after: Definition) -> None:
    """A Store cannot be deleted, so publishing must not create one whose name was mistyped and has been replaced."""
    if after.get("stores") and (abandoned := _stores_chosen(before) - _stores_chosen(after)):
        after["stores"] = [slug for slug in after["stores"] if slug not in abandoned]


def _stores_chosen(definition: Definition) -> set[str]:
    named = ((node.get("config") or {}).get("store") for node in definition["nodes"])
    return {slug for slug in named if isinstance(slug, str)}


def refuse_new_faults(before: Definition, after: Definition) -> None:
    """By the checks of publishing, but only those of the graph: a fault in a node's settings is marked instead."""
    known = _graph_faults(before)
    for fault in _graph_faults(after):
        if fault not in known and fault["code"] not in _UNFINISHED:
            raise Refusal.of([fault])


def _graph_faults(definition: Definition) -> list[Fault]:
    plan, report = Plan(), Report()
    structure.add_nodes(plan, [NodeShape.model_validate(node) for node in definition["nodes"]], report)
    for edge in definition["edges"]:
        structure.connect(EdgeShape.model_validate(edge), plan, report)
    structure.arrange(plan, report)
    return report.faults
