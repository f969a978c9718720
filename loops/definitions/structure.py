"""Builds a definition's graphs: names, containers, edges and order."""

from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from common.values.codec import shorten
from loops.contract.graph import Graph, GraphNode, Plan
from loops.contract.interfaces import Container
from loops.contract.node_type import NodeType
from loops.contract.registry import NODE_TYPES
from loops.contract.report import Report, suggestion
from loops.definitions.shape import EdgeShape, NodeShape
from loops.expressions.syntax import KEYWORDS

RESERVED = KEYWORDS | {"vars", "run", "item", "secrets", "self", "for", "elif", "endif", "endfor"}
_MAX_NAME_LENGTH = 100


def type_of(node: GraphNode) -> type[NodeType]:
    """Return the node's type. An unknown one is treated as the base class, which is not allowed in a Loop."""
    return NODE_TYPES.get(node.type, NodeType)


def add_nodes(plan: Plan, shapes: list[NodeShape], report: Report) -> list[NodeShape]:
    """Add the nodes to the plan. Return the shapes that were added: all but the second use of a name."""
    added = []
    for shape in shapes:
        if fault := _name_fault(shape.name, plan):
            report.fault("invalid_name", fault, shape.name)
        if shape.name not in plan.nodes:
            plan.nodes[shape.name] = GraphNode(shape.name, shape.type)
            added.append(shape)
    for shape in added:
        _place(plan.nodes[shape.name], shape.parent, plan, report)
    for node in plan.nodes.values():
        _check_placement(node, report)
    return added


def _name_fault(name: str, plan: Plan) -> str | None:
    if name in plan.nodes:
        return f"The name {name} is used by more than one node."
    if name in RESERVED:
        return f"The name {name} is reserved in expressions; choose another."
    if not name.isidentifier() or len(name) > _MAX_NAME_LENGTH:
        rule = f"use up to {_MAX_NAME_LENGTH} letters, digits and _, no digit first"
        return f"{shorten(name)!r} is not an identifier: {rule}."
    return None


def _place(node: GraphNode, parent_name: str | None, plan: Plan, report: Report) -> None:
    parent = plan.nodes.get(parent_name or "")
    if parent_name is not None and parent is None:
        detail = f"Its parent {shorten(parent_name)} does not exist{suggestion(parent_name, plan.nodes)}"
        report.fault("invalid_config", detail, node.name)
    elif parent and node in parent.with_containers():
        report.fault("cycle", f"{node.name} would be inside itself.", node.name)
    elif parent:
        node.parent = parent
    plan.graph_of(node).nodes.append(node)


def _check_placement(node: GraphNode, report: Report) -> None:
    if issubclass(type_of(node), Container) and not node.body.nodes:
        report.fault("empty_loop", f"{node.name} has no body nodes: give a node `parent: {node.name}`.", node.name)
    if node.parent is None:
        return
    container = type_of(node.parent)
    if not issubclass(container, Container):
        report.fault("invalid_config", f"Its parent {node.parent.name} is not a container.", node.name)
    elif refusal := container.refuse_inside(node, type_of(node)):
        report.fault("node_not_allowed", refusal, node.name)


def connect(edge: EdgeShape, plan: Plan, report: Report) -> bool:
    """Add the edge, unless it breaks a rule. The caller compiles its condition."""
    source, target = plan.nodes.get(edge.source), plan.nodes.get(edge.target)
    label = f"The edge from {shorten(edge.source)} to {shorten(edge.target)}"
    if not source or not target:
        unknown, known = (edge.target, source) if source else (edge.source, target)
        detail = f"{label} names no node {shorten(unknown)}{suggestion(unknown, plan.nodes)}"
        report.fault("invalid_config", detail, known.name if known else None)
        return False
    if source.parent is not target.parent:
        inner = source if source.parent else target
        if source is target.parent or target is source.parent:
            advice = "A body starts by itself; connect the container to what follows."
        else:
            advice = "Give both ends the same `parent`, or connect the container instead."
        detail = f"{label} crosses the loop boundary. {advice}"
        report.fault("edge_crosses_boundary", detail, inner.name)
        return False
    if edge.when in ("failure", "always"):
        container = source.parent and type_of(source.parent)
        if container and (not issubclass(container, Container) or container.is_atomic):
            detail = f"{label} has `when: {edge.when}`, but a failing item fails its Loop: put the edge on the Loop."
            report.fault("edge_not_allowed", detail, source.name)
        source.on_failure.append(target.name)
        source.recovers |= bool(edge.recover)
    if edge.when == "otherwise":
        source.otherwise.append(target.name)
    elif edge.when != "failure" and edge.condition is None:
        source.on_success.append(target.name)
    if source.name not in target.predecessors:
        target.predecessors.append(source.name)
    return True


def arrange(plan: Plan, report: Report) -> None:
    """Order every graph, and find its starts and its failure branches."""
    for graph in [plan.graph, *(node.body for node in plan.nodes.values())]:
        _find_ancestors(graph, plan)
        _sort(graph, report)
        graph.starts = [node.name for node in graph.nodes if not node.predecessors]
    _find_starts(plan, report)
    _mark_failure_branches(plan.graph, report)


def _find_ancestors(graph: Graph, plan: Plan) -> None:
    for node in graph.nodes:
        unseen = set(node.predecessors)
        while unseen:
            node.ancestors |= unseen
            unseen = {name for seen in unseen for name in plan.nodes[seen].predecessors} - node.ancestors


def _sort(graph: Graph, report: Report) -> None:
    """Sort the nodes by their edges, and else as written. The catch branch comes last, when the outcome is known."""
    sorter = TopologicalSorter({node.name: node.predecessors for node in graph.nodes})
    try:
        sorter.prepare()
    except CycleError as error:
        report.fault("cycle", f"The edges form a cycle: {' → '.join(error.args[1])}.", error.args[1][0])
        return
    ranks = {node.name: (type_of(node).starts_on == "failure", index) for index, node in enumerate(graph.nodes)}
    ready: list[tuple[bool, int]] = []
    ordered = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heappush(ready, ranks[name])
        ordered.append(graph.nodes[heappop(ready)[1]])
        sorter.done(ordered[-1].name)
    graph.nodes = ordered


def _find_starts(plan: Plan, report: Report) -> None:
    starts = [node for node in plan.graph.nodes if type_of(node).starts_on == "upload"]
    catches = [node for node in plan.graph.nodes if type_of(node).starts_on == "failure"]
    if not starts:
        report.fault("invalid_config", "A pipeline starts with a node of type upload, and this has none.")
    for node in starts[1:] + catches[1:]:
        report.fault("invalid_config", f"A pipeline can have only one {node.type} node.", node.name)
    roots = {node.name for node in starts + catches}
    for node in plan.graph.nodes:
        if node.name in roots and node.predecessors:
            report.fault("invalid_config", f"No edge can lead to a node of type {node.type}.", node.name)
        elif starts and roots.isdisjoint(node.ancestors | {node.name}):
            report.fault("unreachable_node", f"No edges lead from {starts[0].name} to {node.name}.", node.name)
    plan.graph.starts = [node.name for node in starts]
    plan.graph.catch = catches[0] if catches else None


def _mark_failure_branches(graph: Graph, report: Report) -> None:
    usual, catch = set(graph.starts), graph.catch
    for node in graph.nodes:
        if node.name in usual:
            _mark_failure_branches(node.body, report)
            usual.update(node.on_success, node.otherwise, (target for _, target in node.branches))
            usual.update(node.on_failure if node.recovers else ())
            if catch and catch.name in node.ancestors:
                detail = f"{node.name} follows {catch.name}, so it cannot also run when nothing has failed."
                report.fault("invalid_config", detail, node.name)
        else:
            for member in node.with_body():
                member.only_after_failure = True
