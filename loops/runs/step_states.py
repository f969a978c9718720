"""The status that a page shows for a step, where its saved row alone would mislead.

Steps are saved with the next commit, so a step without a row may have run. And a step that completed a write or an
output may have lost it to a later failure.
"""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from loops.contract.graph import Graph, GraphNode
from loops.contract.interfaces import HasEffect, StartsRuns
from loops.contract.outcome import COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, WAITING
from loops.definitions.publishing import plan_of
from loops.engine.policies import policy_for
from loops.models import Run
from loops.runs.pass_history import PassHistory

CANCELLED = str(Run.Status.CANCELLED)
# Of a step without a row: it has certainly run, or nobody can tell.
RAN, UNKNOWN = "ran", "no result"
# Of a completed step whose write, or whose output, was dropped.
NOT_STORED, NOT_SENT = "not stored", "not sent"

_NOTES = {
    PENDING: "It has not run yet.",
    SKIPPED: "It did not run.",
    NOT_STORED: "Its write was not stored.",
    NOT_SENT: "It was to go out when the run completed, so it was dropped.",
}
_NOTES_WHILE_RUNNING = {
    RAN: "It has run. Its output is saved with the run's next commit.",
    RUNNING: "Its passes are shown here once they are saved.",
    UNKNOWN: "It has no result so far. Results are saved with the run's next commit.",
}
_NOTES_ONCE_STOPPED = {
    RAN: "It ran, but the run was stopped before its output was saved.",
    CANCELLED: "The run was stopped before this step's result was saved.",
    UNKNOWN: "The run was stopped before this step had a saved result. It may have begun, but it stored nothing.",
}


def step_states(run: Run, described: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the top-level steps of `described` by node, each with the `status` to show and a `note` that explains it.

    `is_saved` tells whether the step has a row, and `lost_writes` whether it has ended and none of its writes counts.
    """
    plan = plan_of(run.version_id)
    corrected = _unsaved_statuses(run, described["steps"]) | dict.fromkeys(_dropped_outputs(run), NOT_SENT)
    notes = _NOTES | (_NOTES_ONCE_STOPPED if run.is_finished else _NOTES_WHILE_RUNNING)
    may_lose_writes = _has_stopped(run) and (not run.dry_run or _holds_writes(run))
    states = {}
    for step in described["steps"]:
        name, has_ended = step["node"], step["status"] in (COMPLETED, FAILED)
        status = corrected.get(name, step["status"])
        lost_writes = may_lose_writes and has_ended and not step["committed"]
        if lost_writes and status == COMPLETED and plan.nodes[name].store_written:
            status = NOT_STORED
        states[name] = step | {
            "status": status,
            "note": notes.get(status, ""),
            "is_saved": step["durationMs"] is not None,
            "lost_writes": lost_writes,
            # The row of a step that has not ended has the time at which it was saved.
            "durationMs": step["durationMs"] if has_ended else None,
        }
    return states


def _unsaved_statuses(run: Run, steps: list[dict[str, Any]]) -> dict[str, str]:
    """Tell what is known of the steps after the last saved one, if the run is or was somewhere among them."""
    was_cut_short = _has_stopped(run) and run.started_at and not (run.error and run.error["node"])
    if not (run.status == RUNNING or was_cut_short):
        return {}
    if any(step["status"] in (RUNNING, WAITING, CANCELLED) for step in steps):
        return {}
    last_saved = max((at for at, step in enumerate(steps) if step["durationMs"] is not None), default=-1)
    statuses = {step["node"]: UNKNOWN for step in steps[last_saved + 1 :]}
    if run.progress and (current := run.progress["node"]) in statuses:
        graph = plan_of(run.version_id).graph
        statuses |= {name: RAN for name in statuses if not _can_bypass(graph, name, current)}
        statuses[current] = CANCELLED if run.is_finished else RUNNING
    return statuses


def _dropped_outputs(run: Run) -> list[str]:
    """List the top-level outputs, such as callbacks, that were still pending when the run stopped."""
    if not (_has_stopped(run) and _holds_writes(run)):
        return []
    outputs = [node.name for node in plan_of(run.version_id).graph.nodes if _is_output(node)]
    steps = run.steps.filter(node__in=outputs, path="", replaced_by=None, status=COMPLETED, acted=False)
    return list(steps.values_list("node", flat=True))


def _is_output(node: GraphNode) -> bool:
    return isinstance(node.action, HasEffect) and node.can_act and not node.is_barrier


def sent_nothing(run: Run, node: GraphNode) -> bool:
    """Tell whether the node is an output within a container, and the run's end dropped it in every pass."""
    may_be_dropped = _is_output(node) and not run.dry_run and _has_stopped(run) and _holds_writes(run)
    return may_be_dropped and not _rows_made_by(run, node).exists()


def _was_not_sent(run: Run, node: GraphNode, step: dict[str, Any]) -> bool:
    """Tell whether the step is an output whose delivery, download or run does not exist."""
    if not _is_output(node) or run.dry_run:
        return False
    named = step["payload"] | step["metadata"]
    id = named.get("deliveryId") or named.get("downloadId") or named.get("runId")
    return not _rows_made_by(run, node).filter(pk=id).exists()


def _rows_made_by(run: Run, output: GraphNode) -> QuerySet[Any]:
    if isinstance(output.action, StartsRuns):
        return run.forwarded.all()
    return (run.downloads if output.type == "download" else run.deliveries).filter(node=output.name)


def _can_bypass(graph: Graph, name: str, target: str) -> bool:
    """Tell whether a walk can reach `target` without running the node `name`."""
    reached: set[str] = set()
    for node in graph.nodes:
        if node.name != name and (not node.predecessors or not reached.isdisjoint(node.predecessors)):
            reached.add(node.name)
    return target in reached


def steps_of_pass(opened: Sequence[tuple[PassHistory, int]], steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a pass's steps, with NOT_STORED or NOT_SENT as the status of each write or output that was dropped.

    `opened` has each container around the steps with the index of its pass, outermost first.
    """
    passes, shown = opened[-1][0], []
    after_failure = bool(passes.step and passes.step.after_failure)
    nodes = plan_of(passes.run.version_id).nodes
    for step in steps:
        node = nodes[step["node"]]
        may_be_dropped = step["status"] == COMPLETED and _drops_writes(opened, after_failure)
        if may_be_dropped and node.store_written:
            shown.append(step | {"status": NOT_STORED})
        elif may_be_dropped and _was_not_sent(passes.run, node, step):
            shown.append(step | {"status": NOT_SENT})
        else:
            shown.append(step)
        after_failure |= step["status"] == FAILED and not node.recovers
    return shown


def _drops_writes(opened: Sequence[tuple[PassHistory, int]], after_failure: bool) -> bool:
    """Apply the rule of loops.engine.passes.buffered to a write in the innermost of these passes."""
    innermost = opened[-1][0]
    if innermost.node.is_atomic and innermost.has_failed:
        return True
    if after_failure or not _holds_writes(innermost.run):
        return False
    return _has_stopped(innermost.run) or any(each.has_failed or each.status(at) == FAILED for each, at in opened)


def _holds_writes(run: Run) -> bool:
    return policy_for(plan_of(run.version_id), run.dry_run).holds_writes


def _has_stopped(run: Run) -> bool:
    return run.status in (FAILED, CANCELLED)
