"""Whether a Repeat's failed passes can go on, now that later ones have used the variables that they share."""

from common.exceptions import Conflict
from loops.contract.graph import GraphNode, Plan
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.variables import chained_variables


def refuse_broken_chain(rows: Rows, plan: Plan) -> None:
    """What a later pass has made of a running total would lack the part that a failed pass has yet to add."""
    repeat, yet_to_change = rows.node, set[str]()
    outside = set(plan.nodes.values()).difference(repeat.with_body())
    shared = {name for node in outside for name in node.action.variables_set()} & chained_variables(repeat).keys()
    for summary in rows.passes().order_by("index").values_list("summary", flat=True) if shared else ():
        done, rest = _divide(repeat, summary["error"]["node"]) if "error" in summary else ([repeat], [])
        kept = [member for node in done for member in node.with_body() if not member.only_after_failure]
        read = {name for node in kept for name in node.variables_read}
        used = set(shared if None in read else read)
        if "error" in summary:
            used.update(name for node in kept for name in node.action.variables_set())
            # Under `commit: run` its changes were dropped, and come back when its steps are recalled.
            rest += done if plan.holds_writes else []
        else:
            used.update(summary.get("assigned", ()), summary.get("appended", ()))
        if broken := used & yet_to_change:
            raise Conflict(
                "already_acted",
                f"Passes of {repeat.name} after the failed one have gone on with vars.{min(broken)}, and the Repeat"
                " has written, called or sent. Revert the run, and upload the document again.",
            )
        yet_to_change.update(shared.intersection(name for node in rest for name in node.variables_set))


def _divide(repeat: GraphNode, failed: str) -> tuple[list[GraphNode], list[GraphNode]]:
    """The nodes of a failed pass whose results are kept, and those that will run. An inner Repeat is among both."""
    nodes = repeat.body.nodes
    for place, node in enumerate(nodes):
        if any(member.name == failed for member in node.with_body()):
            return nodes[: place + node.action.body_handles_failures], nodes[place:]
    return list(nodes), []
