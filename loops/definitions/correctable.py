"""Checks a pipeline's `correctable` list: the further nodes whose payload a retry may replace."""

from common.values.codec import shorten
from loops.contract.graph import GraphNode, Plan
from loops.contract.interfaces import Correctable
from loops.contract.report import Report, suggestion


def check_correctable(names: list[str], plan: Plan, report: Report) -> None:
    """Report each name that a retry could never correct."""
    for index, name in enumerate(names):
        if node := plan.nodes.get(name):
            fault = why_never_correctable(node, plan)
        else:
            fault = f"There is no node {shorten(name)!r}{suggestion(name, plan.nodes)}"
        if fault:
            report.fault("invalid_config", f"correctable[{index}]: {fault}")


def why_never_correctable(node: GraphNode, plan: Plan) -> str | None:
    """Return the reason why the node cannot be corrected in any run, or None if it can."""
    if node.parent:
        return f"{node.name} is inside {node.parent.name}; name the top-level node that feeds it."
    if not node.action:
        # Its config has a fault, which is reported already.
        return None
    if not isinstance(node.action, Correctable) or node.store_written:
        return f"{node.name} is not a source of data, so it cannot be corrected; name the node that feeds it."
    store = node.store_read
    if plan.writers_of(store):
        return f"{node.name} cannot be corrected, because the pipeline also writes to {store}: it may guard a budget."
    return None
