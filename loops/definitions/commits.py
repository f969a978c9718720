"""Checks a plan's Store reads and writes against its barriers."""

from loops.definitions.graph import GraphNode, Plan
from loops.definitions.report import Report


def check_commits(plan: Plan, report: Report) -> None:
    nodes = [node for node in plan.nodes.values() if node.action]
    barriers = [node for node in nodes if node.action.is_barrier and not node.top.only_after_failure]
    # By the order in which they run: a read on a branch beside the barrier's may come before it too.
    order = [member for node in plan.graph.nodes for member in node.with_body()]
    places = {node: place for place, node in enumerate(order)}
    for writer in nodes:
        if not (store := writer.action.store_written()):
            continue
        if plan.holds_writes and not writer.top.only_after_failure:
            _check_held(writer, barriers, report)
        for reader in nodes:
            if reader.action.store_read() == store and _precedes(reader, writer):
                later = [barrier for barrier in barriers if places.get(barrier, 0) > places.get(reader, 0)]
                _check_stale(reader, writer, store, later, report)


def _check_held(writer: GraphNode, barriers: list[GraphNode], report: Report) -> None:
    if late := [barrier.name for barrier in barriers if barrier.top.name not in writer.top.ancestors]:
        detail = (
            f"With `commit: run`, {writer.name} must come after {', '.join(late)}:"
            " writes cannot be held while a run waits or calls out. Move it, or use `commit: step`."
        )
        if any(barrier.top is writer.top for barrier in barriers):
            detail += " To tell another system of a pass, also of a failed one, use a callback: it is no barrier."
        report.fault("held_writes", detail, writer.name)


def _check_stale(reader: GraphNode, writer: GraphNode, store: str, barriers: list[GraphNode], report: Report) -> None:
    for barrier in barriers:
        if _precedes(barrier, writer):
            detail = (
                f"{reader.name} reads {store} before {barrier.name}, and {writer.name} writes it afterwards."
                f" It may change meanwhile: read it again after {barrier.name}."
            )
            report.warn("stale_read", detail, reader.name)
            return


def _precedes(first: GraphNode, second: GraphNode) -> bool:
    return any(a.name in b.ancestors for a in first.with_containers() for b in second.with_containers())
