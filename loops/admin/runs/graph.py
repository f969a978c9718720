"""The pipeline's picture, coloured by what one run did."""

from collections import defaultdict
from typing import Any

from loops.admin.runs.links import link_to
from loops.contract.frame import parse_path
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, WAITING
from loops.definitions.publishing import plan_of
from loops.drawing import Drawing, Mark, draw_version
from loops.models import Run
from loops.nodes.repeat.passes import KEPT_FAILURES, KEPT_PASSES
from loops.runs.levels import Level
from loops.runs.wording import counted, duration, noun

_UNDER_WAY = (PENDING, RUNNING, WAITING)


def drawing_of(run: Run, described: dict[str, Any]) -> Drawing:
    plan, marks, progress = plan_of(run.version_id), {}, described["progress"]
    drops_held = plan.holds_writes and run.status in (Run.Status.FAILED, Run.Status.CANCELLED)
    for step in described["steps"]:
        node, status = plan.nodes[step["node"]], step["status"]
        note = "" if status in _UNDER_WAY else duration(step["durationMs"])
        if progress and progress["node"] == node.name:
            # Steps are recorded in batches, so a Repeat may be under way before it has a row.
            status = RUNNING if status == PENDING else status
            note = f"{progress['done']:,}" + ("" if progress["total"] is None else f" of {progress['total']:,}")
        marks[node.name] = Mark(status, note, link_to(node.name))
        if node.action.is_container:
            marks |= _Body(run, node, status).marks()
        for each in node.with_body() if drops_held and not step["committed"] else ():
            if each.action.store_written() and marks[each.name].status == COMPLETED:
                marks[each.name] = _not_stored(each)
    return draw_version(run.version_id, marks)


def _not_stored(node: GraphNode) -> Mark:
    return Mark(SKIPPED, "not stored", link_to(node.name))


class _Body:
    """What the nodes within a top-level container did. One has failed if it did in any pass, and leads to that pass."""

    def __init__(self, run: Run, container: GraphNode, status: str) -> None:
        self.run, self.container, self.status = run, container, status
        self.statuses: dict[str, set[str]] = defaultdict(set)
        self.failures: dict[str, set[tuple[int, ...]]] = defaultdict(set)
        # Whether these tell of every pass.
        self.knows_all = self.knows_all_failures = True
        if container.type == "repeat":
            self._read_repeat()
        else:
            self._read_loop(Level(run, container, ()))

    def _read_loop(self, level: Level) -> None:
        for fault in level.faults:
            self.failures[fault["node"]].add(tuple(fault["itemPath"]))
        unseen = {node.name for node in level.node.body.nodes}
        for index in range(level.count):
            if not unseen or (found := level.get(index)) is None:
                break
            for name in unseen & {step["node"] for step in found["steps"] if step["status"] != SKIPPED}:
                unseen.remove(name)
                self.statuses[name].add(COMPLETED)

    def _read_repeat(self) -> None:
        nodes = {node.name: node for node in self.container.with_body()}
        steps = self.run.steps.filter(node__in=nodes, replaced_by=None).exclude(path="")
        for name, status in steps.values_list("node", "status").distinct():
            self.statuses[name].add(status)
        failed = steps.filter(status=FAILED).order_by("id").values_list("node", "path", "error", "findings")
        for name, path, error, findings in (rows := list(failed[:KEPT_FAILURES])):
            self.failures[name].add(parse_path(path))
            if nodes[name].type == "loop":
                for fault in (error, *(finding for finding in findings if finding["severity"] == "error")):
                    if fault and fault["node"] != name:
                        self.failures[fault["node"]].add(tuple(fault["itemPath"]))
        self.knows_all_failures = len(rows) < KEPT_FAILURES
        self.knows_all = not self.run.passes.filter(node__in=nodes, index=KEPT_PASSES - 1).exists()
        # Of the Loops within, only the first pass is looked into.
        loops = [name for name, node in nodes.items() if node.type == "loop" and name in self.statuses]
        for name, path in (
            steps.filter(node__in=loops).order_by("node", "id").distinct("node").values_list("node", "path")
        ):
            self._read_loop(Level(self.run, nodes[name], parse_path(path)))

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
        if statuses and node.action.store_written() and self._drops_all_writes(node.parent):
            return _not_stored(node)
        if status := next((each for each in (WAITING, RUNNING, "cancelled", COMPLETED) if each in statuses), None):
            return Mark(status, url=url)
        if self.status in _UNDER_WAY:
            return Mark(PENDING, url=url)
        # It may have run in a pass that is not kept, or not looked into.
        is_uncertain = not self.knows_all or (node.parent.type == "loop" and node.parent.name in self.statuses)
        return Mark("" if is_uncertain else SKIPPED, url=url)

    def _drops_all_writes(self, parent: GraphNode) -> bool:
        statuses = {self.status} if parent is self.container else self.statuses.get(parent.name)
        return parent.type == "loop" and statuses == {FAILED} and self.knows_all
