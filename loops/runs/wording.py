"""Describes runs, and places in them, in plain sentences. Lines and passes are numbered from 1."""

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
    """Return "1 entry", "2 entries" and so on."""
    return f"{count:,} entr{pluralize(count, 'y,ies')}"


def duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    for unit, size in (("days", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1_000)):
        if milliseconds >= 2 * size:
            return f"{milliseconds // size} {unit}"
    return f"{milliseconds:,} ms" if milliseconds else "<1 ms"


def noun(container: GraphNode) -> str:
    """Return what to call the container's passes: "line" if each handles one item of a list, or else "pass"."""
    action = container.action
    return "line" if getattr(action, "source", None) and not getattr(action, "batch_size", None) else "pass"


def counted(count: int, container: GraphNode) -> str:
    """Return a number of passes with its noun, such as "500 lines"."""
    return f"{count:,} {pluralize(count, 'line,lines' if noun(container) == 'line' else 'pass,passes')}"


def place_in(node: GraphNode, item_path: Sequence[int], total: int | None = None) -> str:
    """Describe an item path, such as "Line 400 of 500" or "Line 101 in pass 4 of 6".

    `total` is the number of passes of the outermost container.
    """
    containers = list(node.with_containers())[::-1]
    words = [f"pass {index + 1:,}" for index in item_path[:-1]]
    words.append(f"{noun(containers[len(words)])} {item_path[-1] + 1:,}")
    return " in ".join(reversed(words)).capitalize() + (f" of {total:,}" if total else "")


def place_of(problem: Any, version_id: int) -> str:
    """Describe where an error or a finding arose, such as "Line 113 in pass 2". Return "" outside a container.

    If the row in the file is known, it is given instead, because people can look it up.
    """
    if "row" in problem:
        return f"Row {problem['row']}"
    return place_in(plan_of(version_id).nodes[problem["node"]], problem["itemPath"]) if problem["itemPath"] else ""


def sentence(run: Run, described: dict[str, Any]) -> str:
    """Summarize the run's state and what it stored. `described` is the run as the API gives it."""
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
    """Name what failed: the run, a step, a row of the file or a line."""
    error = run.error
    # These errors name a step that did not itself fail, and their messages already say which one.
    if error["code"] in (STALE_READ, UNCHECKED):
        return "The run"
    if "row" in error:
        return f"Row {error['row']} of the file"
    if not error["itemPath"]:
        return f"The step {error['node']}" if error["node"] else "The run"
    node = plan_of(run.version_id).nodes[error["node"]]
    step = run.steps.filter(node=node.top.name, path="", replaced_by=None).first()
    return place_in(node, error["itemPath"], decode(step.record).get("metadata", {}).get("itemCount") if step else None)
