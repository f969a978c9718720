"""Checks that under `commit: run` every write comes after all the nodes that wait or call out."""

from loops.contract.graph import GraphNode, Plan
from loops.contract.interfaces import Waits
from loops.contract.report import Report


def check_commits(plan: Plan, report: Report) -> None:
    if plan.commit != "run":
        return
    nodes = [node for node in plan.nodes.values() if node.action and not node.top.only_after_failure]
    barriers = [node for node in nodes if isinstance(node.action, Waits)]
    for writer in nodes:
        if writer.store_written:
            _check_held(writer, barriers, report)


def _check_held(writer: GraphNode, barriers: list[GraphNode], report: Report) -> None:
    if late := [barrier.name for barrier in barriers if barrier.top.name not in writer.top.ancestors]:
        detail = (
            f"With `commit: run`, {writer.name} must come after {', '.join(late)}:"
            " writes cannot be held while a run waits or calls out. Move it, or use `commit: step`."
        )
        if any(barrier.top is writer.top for barrier in barriers):
            detail += " To tell another system of a pass, also of a failed one, use a callback: it is not a barrier."
        report.fault("held_writes", detail, writer.name)
