"""The pipeline's picture, coloured by what one run did."""

from collections import defaultdict
from typing import Any

from django.db.models import Q

from loops.admin.runs.links import link_to
from loops.contract.frame import parse_path
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, WAITING
from loops.definitions.publishing import plan_of
from loops.drawing import Drawing, Mark, draw_version
from loops.engine.records.rows import KEPT_FAILURES, KEPT_PASSES
from loops.models import Run
from loops.runs.pass_history import PassHistory
from loops.runs.wording import counted, duration, noun

_UNDER_WAY = (PENDING, RUNNING, WAITING)


def drawing_of(run: Run, described: dict[str, Any]) -> Drawing:
    plan, marks, progress = plan_of(run.version_id), {}, described["progress"]
    drops_pending = plan.holds_writes and run.status in (Run.Status.FAILED, Run.Status.CANCELLED)
    for step in described["steps"]:
        node, status = plan.nodes[step["node"]], step["status"]
        note = "" if status in _UNDER_WAY else duration(step["durationMs"])
        if progress and progress["node"] == node.name:
            # Steps are recorded in batches, so a Repeat may be under way before it has a row.
            status = RUNNING if status == PENDING else status
            note = f"{progress['done']:,}" + ("" if progress["total"] is None else f" of {progress['total']:,}")
        marks[node.name] = Mark(status, note, link_to(node.name))
        if node.is_container:
            marks |= _Body(run, node, status).marks()
        for each in node.with_body() if drops_pending and not step["committed"] else ():
            if each.store_written and marks[each.name].status == COMPLETED:
                marks[each.name] = _not_stored(each)
    return draw_version(run.version_id, marks)


def _not_stored(node: GraphNode) -> Mark:
    return Mark(SKIPPED, "not stored", link_to(node.name))


class _Body:
    """The marks of the nodes in a top-level container. A node that failed in any pass links to the first of those."""

    def __init__(self, run: Run, container: GraphNode, status: str) -> None:
        self.run, self.container, self.status = run, container, status
        self.statuses: dict[str, set[str]] = defaultdict(set)
        self.failures: dict[str, set[tuple[int, ...]]] = defaultdict(set)
        self._read_steps()

    def _read_steps(self) -> None:
        nodes = {node.name: node for node in self.container.with_body()}
        # The body of an atomic container has no step rows: the container's own row has its errors and passes.
        atomic = [name for name, node in nodes.items() if node.is_atomic]
        steps = self.run.steps.filter(~Q(path="") | Q(node__in=atomic), node__in=nodes, replaced_by=None)
        for name, status in steps.values_list("node", "status").distinct():
            self.statuses[name].add(status)
        failed = steps.filter(status=FAILED).order_by("id").values_list("node", "path", "error", "findings")
        for name, path, error, findings in (rows := list(failed[:KEPT_FAILURES])):
            self.failures[name].add(parse_path(path))
            for each in (error, *(finding for finding in findings if finding["severity"] == "error")):
                if name in atomic and each and each["node"] != name:
                    self.failures[each["node"]].add(tuple(each["itemPath"]))
        # Whether the rows cover every failure, and every pass.
        self.knows_all_failures = len(rows) < KEPT_FAILURES
        self.knows_all = not self.run.passes.filter(node__in=nodes, index=KEPT_PASSES - 1).exists()
        # Only the first step of each atomic container is opened, because each is large.
        firsts = steps.filter(node__in=atomic).order_by("node", "id").distinct("node")
        for name, path in firsts.values_list("node", "path"):
            self._read_passes(PassHistory(self.run, nodes[name], parse_path(path)))

    def _read_passes(self, passes: PassHistory) -> None:
        unseen = {node.name for node in passes.node.body.nodes}
        for index in passes.kept_indexes():
            if not unseen or (found := passes.get(index)) is None:
                break
            for name in unseen & {step["node"] for step in found["steps"] if step["status"] != SKIPPED}:
                unseen.remove(name)
                self.statuses[name].add(COMPLETED)

    def marks(self) -> dict[str, Mark]:
        return {node.name: self._mark(node) for node in self.container.with_body() if node is not self.container}

    def _mark(self, node: GraphNode) -> Mark:
        assert node.parent
        if failures := self.failures.get(node.name):
            first = min(failures)
            if len(failures) == 1:
                note = f"{noun(node.parent)} {first[-1] + 1:,}"
            else:
                note = counted(len(failures), node.parent) + ("" if self.knows_all_failures else " or more")
            return Mark(FAILED, note, link_to(node.name, first))
        statuses, url = self.statuses.get(node.name, set()), link_to(node.name)
        if statuses and node.store_written and self._drops_all_writes(node.parent):
            return _not_stored(node)
        if status := next((each for each in (WAITING, RUNNING, "cancelled", COMPLETED) if each in statuses), None):
            return Mark(status, url=url)
        if self.status in _UNDER_WAY:
            return Mark(PENDING, url=url)
        # It may have run in a pass that is not kept, or not opened.
        is_in_inner_record = node.parent.is_atomic and node.parent is not self.container
        is_uncertain = not self.knows_all or (is_in_inner_record and node.parent.name in self.statuses)
        return Mark("" if is_uncertain else SKIPPED, url=url)

    def _drops_all_writes(self, parent: GraphNode) -> bool:
        return parent.is_atomic and self.statuses.get(parent.name) == {FAILED} and self.knows_all
