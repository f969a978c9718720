"""The pipeline's picture, coloured by what one run did."""

from typing import Any

from loops.definitions.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.drawing import Drawing, Mark, draw_version
from loops.models import Run
from loops.runs.passes import Passes
from loops.runs.wording import duration

# As many as a Loop can have.
_PASSES_LOOKED_AT = 500


def drawing_of(run: Run, described: dict[str, Any]) -> Drawing:
    nodes, marks = plan_of(run.version_id).nodes, {}
    # Steps are recorded in batches, so which of the pending ones is running is known only from its progress.
    running = (described.get("progress") or {}).get("node") if not run.is_finished else None
    for step in described["steps"]:
        node = nodes[step["node"]]
        status = "running" if node.name == running else step["status"]
        note = "" if status in ("running", "waiting") else duration(step["durationMs"])
        marks[node.name] = Mark(status, note, f"?node={node.name}")
        if node.action.is_container:
            marks |= _body_marks(run, node, status)
    return draw_version(run.version_id, marks)


def _body_marks(run: Run, container: GraphNode, status: str) -> dict[str, Mark]:
    """A body node has failed if it did in any pass, and leads to that pass."""
    passes = Passes(run, container)
    ran: set[str] = set()
    for index in range(min(passes.count or 0, _PASSES_LOOKED_AT)):
        if (found := passes.get(index)) is None or len(ran) == len(container.body.nodes):
            break
        ran.update(step["node"] for step in found["steps"] if step["status"] != "skipped")
    failures: dict[str | None, set[int]] = {}
    for place in passes.faults:
        failures.setdefault(place["node"], set()).add(place["itemPath"][0])
    rest = "pending" if status in ("pending", "running", "waiting") else "skipped"
    marks = {}
    for outer in container.body.nodes:
        for node in outer.with_body():
            if lines := {line for each in node.with_body() for line in failures.get(each.name, ())}:
                note = f"{len(lines):,} lines" if len(lines) > 1 else f"line {min(lines) + 1}"
                marks[node.name] = Mark("failed", note, f"?node={node.name}&line={min(lines) + 1}")
            elif outer.name in ran and status == "failed" and container.type == "loop" and node.action.store_written():
                marks[node.name] = Mark("skipped", "not stored", f"?node={node.name}")
            else:
                # Passes within a pass are not looked into, so their nodes stay plain.
                state = rest if outer.name not in ran else "completed" if node is outer else ""
                marks[node.name] = Mark(state, url=f"?node={node.name}")
    return marks
