"""A run in one plain sentence. Lines count from 1 for people."""

from typing import Any

from django.template.defaultfilters import pluralize

from loops.definitions.publishing import plan_of
from loops.models import Run
from stores.values.codec import decode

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


def line(place: dict[str, Any]) -> str:
    """Such as "400", or "4 / 101" inside two containers; empty outside any. A table's line also has its row."""
    position = " / ".join(str(index + 1) for index in place["itemPath"])
    if "row" not in place:
        return position
    return f"{position} (row {place['row']})" if position else f"row {place['row']}"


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
        return f"{progress['done']:,}{total} passes of {progress['node']} are done"
    waiting = next((step for step in described["steps"] if step["status"] == "waiting"), None)
    if waiting and run.status == Run.Status.WAITING:
        return f"Waiting {_WAITS.get(waiting['type'], 'at ' + waiting['node'])}"
    return str(run.status).capitalize()


def _subject(run: Run) -> str:
    error = run.error
    if "row" in error:
        return f"Row {error['row']} of the file"
    if not error["itemPath"]:
        return f"The step {error['node']}" if error["node"] else "The run"
    container = plan_of(run.version_id).nodes[error["node"]].top.name
    step = run.steps.filter(node=container, path="", replaced_by=None).first()
    count = step and len(error["itemPath"]) == 1 and decode(step.record).get("metadata", {}).get("itemCount")
    return f"Line {line(error)} of {count}" if count else f"Line {line(error)}"
