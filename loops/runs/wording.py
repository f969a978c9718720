"""A run in one plain sentence. Lines count from 1 for people."""

from collections.abc import Sequence
from typing import Any

from django.template.defaultfilters import pluralize

from common.values.codec import decode
from loops.contract.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.engine.dry_runs import UNCHECKED
from loops.engine.stale import STALE_READ
from loops.models import Run

_WAITS = {"review": "for a review", "split": "for its child runs", "delay": "for a delay to end"}


def entries(count: int) -> str:
    return f"{count:,} entr{pluralize(count, 'y,ies')}"


def duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    for unit, size in (("days", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1_000)):
        if milliseconds >= 2 * size:
            return f"{milliseconds // size} {unit}"
    return f"{milliseconds:,} ms" if milliseconds else "<1 ms"


def noun(container: GraphNode) -> str:
    """What its passes are called: lines, where each has one item of a list."""
    action = container.action
    return "line" if getattr(action, "source", None) and not getattr(action, "batch_size", None) else "pass"


def counted(count: int, container: GraphNode) -> str:
    return f"{count:,} {pluralize(count, 'line,lines' if noun(container) == 'line' else 'pass,passes')}"


def place_in(node: GraphNode, item_path: Sequence[int], total: int | None = None) -> str:
    """Such as "Line 400 of 500", or "Line 101 in pass 4 of 6". `total` counts the outermost container's passes."""
    containers = list(node.with_containers())[::-1]
    words = [f"pass {index + 1:,}" for index in item_path[:-1]]
    words.append(f"{noun(containers[len(words)])} {item_path[-1] + 1:,}")
    return " in ".join(reversed(words)).capitalize() + (f" of {total:,}" if total else "")


def place_of(fault: Any, version_id: int) -> str:
    """Such as "Line 113 in pass 2", or empty outside a container. A file's row says more to people than either."""
    if "row" in fault:
        return f"Row {fault['row']}"
    return place_in(plan_of(version_id).nodes[fault["node"]], fault["itemPath"]) if fault["itemPath"] else ""


def sentence(run: Run, described: dict[str, Any]) -> str:
    if run.reverted_at:
        return f"Reverted: its {entries(run.committed)} no longer count{pluralize(run.committed, 's,')}."
    if run.dry_run:
        stored = f"It would store {entries(len(described['writes']))}; a dry run stores nothing."
    elif run.committed:
        stored = f"{entries(run.committed)} {pluralize(run.committed, 'was,were')} stored."
    else:
        stored = "Nothing was stored." if run.is_finished else "Nothing is stored yet."
    if run.error:
        return f"{_subject(run)} failed: {run.error['message'].removesuffix('.')}. {stored}"
    warnings = sum(finding["severity"] == "warning" for finding in described["findings"])
    with_warnings = f" with {warnings:,} warning{pluralize(warnings)}" if warnings else ""
    comma = "," if with_warnings and not run.is_finished else ""
    return f"{_state(run, described)}{comma}{with_warnings}. {stored}"


def _state(run: Run, described: dict[str, Any]) -> str:
    if not run.is_finished and (progress := described.get("progress")):
        total = "" if progress["total"] is None else f" of {progress['total']:,}"
        if progress["done"] == 1 and not total:
            return f"1 pass of {progress['node']} is done"
        return f"{progress['done']:,}{total} passes of {progress['node']} are done"
    waiting = next((step for step in described["steps"] if step["status"] == "waiting"), None)
    if waiting and run.status == Run.Status.WAITING:
        return f"Waiting {_WAITS.get(waiting['type'], 'at ' + waiting['node'])}"
    return str(run.status).capitalize()


def _subject(run: Run) -> str:
    error = run.error
    # The step that these name has not failed itself, and their messages say which it is.
    if error["code"] in (STALE_READ, UNCHECKED):
        return "The run"
    if "row" in error:
        return f"Row {error['row']} of the file"
    if not error["itemPath"]:
        return f"The step {error['node']}" if error["node"] else "The run"
    node = plan_of(run.version_id).nodes[error["node"]]
    step = run.steps.filter(node=node.top.name, path="", replaced_by=None).first()
    return place_in(node, error["itemPath"], decode(step.record).get("metadata", {}).get("itemCount") if step else None)
