"""The pipeline's picture, coloured by what one run did."""

from typing import Any

from loops.admin.runs.links import link_to
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, WAITING
from loops.definitions.publishing import plan_of
from loops.drawing import Drawing, Mark, draw_version
from loops.models import Run
from loops.runs.pass_history import BodyOverview
from loops.runs.step_states import CANCELLED, NOT_SENT, NOT_STORED, RAN, UNKNOWN, sent_nothing
from loops.runs.wording import counted, duration, noun

_UNDER_WAY = (PENDING, RUNNING, WAITING)


def drawing_of(run: Run, steps: dict[str, dict[str, Any]]) -> Drawing:
    """Draw the run's pipeline. `steps` comes from `step_states`."""
    plan, marks = plan_of(run.version_id), {}
    for name, step in steps.items():
        node = plan.nodes[name]
        marks[name] = _mark(run, node, step)
        if node.is_container:
            marks |= _Body(run, node, step).marks()
            for each in node.with_body():
                if marks[each.name].status == COMPLETED and sent_nothing(run, each):
                    marks[each.name] = Mark(SKIPPED, NOT_SENT, link_to(each.name))
        for each in node.with_body() if step["lost_writes"] else ():
            if each.store_written and marks[each.name].status == COMPLETED:
                marks[each.name] = _not_stored(each)
    return draw_version(run.version_id, marks)


def _mark(run: Run, node: GraphNode, step: dict[str, Any]) -> Mark:
    status, note, progress = step["status"], duration(step["durationMs"]), run.progress
    if status in (NOT_STORED, NOT_SENT):
        return Mark(SKIPPED, status, link_to(node.name))
    if progress and progress["node"] == node.name and status in (RUNNING, WAITING, CANCELLED):
        note = f"{progress['done']:,}" + ("" if progress["total"] is None else f" of {progress['total']:,}")
    return Mark({RAN: COMPLETED, UNKNOWN: ""}.get(status, status), note, link_to(node.name))


def _not_stored(node: GraphNode) -> Mark:
    return Mark(SKIPPED, NOT_STORED, link_to(node.name))


class _Body:
    """The marks of the nodes in a top-level container. A node that failed in any pass links to the first of those."""

    def __init__(self, run: Run, container: GraphNode, step: dict[str, Any]) -> None:
        self.container, self.step, self.body = container, step, BodyOverview(run, container)

    def marks(self) -> dict[str, Mark]:
        return {node.name: self._mark(node) for node in self.container.with_body() if node is not self.container}

    def _mark(self, node: GraphNode) -> Mark:
        assert node.parent
        if failures := self.body.failures.get(node.name):
            first = min(failures)
            if len(failures) == 1:
                note = f"{noun(node.parent)} {first[-1] + 1:,}"
            else:
                note = counted(len(failures), node.parent) + ("" if self.body.knows_all_failures else " or more")
            return Mark(FAILED, note, link_to(node.name, first))
        statuses, url = self.body.statuses.get(node.name, set()), link_to(node.name)
        if statuses and node.store_written and self._drops_all_writes(node.parent):
            return _not_stored(node)
        if status := next((each for each in (WAITING, RUNNING, CANCELLED, COMPLETED) if each in statuses), None):
            return Mark(status, url=url)
        if not self.step["is_saved"] and self.step["status"] not in (PENDING, SKIPPED):
            return Mark(url=url)
        if self.step["status"] in _UNDER_WAY:
            return Mark(PENDING, url=url)
        return Mark("" if self.body.may_have_run_unseen(node) else SKIPPED, url=url)

    def _drops_all_writes(self, parent: GraphNode) -> bool:
        return parent.is_atomic and self.body.statuses.get(parent.name) == {FAILED} and self.body.knows_all
