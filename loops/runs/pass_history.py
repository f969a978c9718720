"""Reads the passes of a container step, for the API and the admin, in whichever form they were saved."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from django.db.models import Q

from common.values.codec import decode
from common.values.paths import MISSING
from loops.contract.frame import parse_path, path_text
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, Finding, PassPath
from loops.engine.records.embedded import restore_outputs
from loops.engine.records.rows import KEPT_FAILURES, KEPT_PASSES, PassRows
from loops.engine.records.steps import load_outcome
from loops.engine.records.summary import Summary
from loops.models import Run

NOT_RUN = "not run"


class PassHistory:
    """The passes of one container step."""

    def __init__(self, run: Run, node: GraphNode, path: PassPath = ()) -> None:
        self.run, self.node, self.path = run, node, path
        self.step = run.steps.filter(node=node.name, path=path_text(path), replaced_by=None).first()
        record = decode(self.step.record) if self.step else {}
        self._stated_count: int | None = (record.get("metadata") or {}).get("itemCount")
        # It is missing until the container has ended.
        self._compact: dict[str, Any] = record.get("compact") or {}
        self._rows = PassRows(run, node, path)
        is_embedded = "outputs" in self._compact
        self._saved = _EmbeddedPasses(node, self._compact) if is_embedded else _RowPasses(self._rows, self._compact)

    @cached_property
    def count(self) -> int:
        """The number of passes, including those that a failure kept from running."""
        return self._stated_count or max(self._saved.statuses, default=-1) + 1

    @property
    def has_failed(self) -> bool:
        """Whether the container's own step has failed."""
        return self.step is not None and self.step.status == FAILED

    def status(self, index: int) -> str:
        return self._saved.statuses.get(index, NOT_RUN)

    def get(self, index: int) -> dict[str, Any] | None:
        """Describe a pass with its steps, as the API does. Return None if it never ran."""
        return self._saved.describe(index)

    def items(self, indexes: list[int]) -> dict[int, Any]:
        """Return the items of these passes, with MISSING for one that was not kept."""
        return dict.fromkeys(indexes, MISSING) | self._saved.items(indexes)

    def kept_indexes(self) -> list[int]:
        """List the passes whose steps were kept."""
        return self._saved.kept_indexes()

    @cached_property
    def failures(self) -> list[int]:
        return sorted(index for index, status in self._saved.statuses.items() if status == FAILED)

    def next_failure(self, index: int) -> int | None:
        """Return the failed pass after this one. After the last comes the first again."""
        return min((each for each in self.failures if each != index), key=lambda n: (n < index, n), default=None)

    @cached_property
    def findings(self) -> list[Finding]:
        """The findings within the passes. Until the container has ended, only those of its failed passes."""
        if self.step and self._compact:
            return [finding for finding in self.step.findings if len(finding["itemPath"]) > len(self.path)]
        failed = self._rows.passes().filter(status=FAILED).order_by("index").values_list("summary", flat=True)
        return [finding for summary in failed[:KEPT_FAILURES] for finding in summary.get("findings", ())]

    def index_of(self, finding: Finding) -> int:
        """Return the index of the pass that a finding is in."""
        return finding["itemPath"][len(self.path)]

    def is_about_the_item(self, finding: Finding) -> bool:
        """Tell whether a finding concerns this container's item, and not that of an inner container."""
        return len(finding["itemPath"]) == len(self.path) + 1


class BodyOverview:
    """The statuses that each node within a top-level container has had, over all passes that are kept."""

    def __init__(self, run: Run, container: GraphNode) -> None:
        self.statuses: dict[str, set[str]] = defaultdict(set)
        # By node: the passes in which it has failed.
        self.failures: dict[str, set[PassPath]] = defaultdict(set)
        nodes = {node.name: node for node in container.with_body()}
        # The body of an atomic container has no step rows: the container's own row has its errors and passes.
        atomic = [name for name, node in nodes.items() if node.is_atomic]
        steps = run.steps.filter(~Q(path="") | Q(node__in=atomic), node__in=nodes, replaced_by=None)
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
        self.knows_all = not run.passes.filter(node__in=nodes, index=KEPT_PASSES - 1).exists()
        # Only the first step of each atomic container is opened, because each is large.
        firsts = steps.filter(node__in=atomic).order_by("node", "id").distinct("node")
        for name, path in firsts.values_list("node", "path"):
            self._read_passes(PassHistory(run, nodes[name], parse_path(path)))

    def _read_passes(self, passes: PassHistory) -> None:
        unseen = {node.name for node in passes.node.body.nodes}
        for index in passes.kept_indexes():
            if not unseen or (found := passes.get(index)) is None:
                break
            for name in unseen & {step["node"] for step in found["steps"] if step["status"] != SKIPPED}:
                unseen.remove(name)
                self.statuses[name].add(COMPLETED)

    def may_have_run_unseen(self, node: GraphNode) -> bool:
        """Tell whether the node may have run in a pass that is not kept, or was not opened."""
        parent = node.parent
        return not self.knows_all or bool(
            parent and parent.is_atomic and parent.parent and parent.name in self.statuses
        )


class _EmbeddedPasses:
    """Reads the record that loops.engine.records.embedded writes."""

    def __init__(self, node: GraphNode, record: dict[str, Any]) -> None:
        self._node, self._record = node, record
        self.statuses = dict.fromkeys(range(len(record["outputs"])), COMPLETED)
        for index, details in record["details"].items():
            if any(each["error"] for each in details.values()):
                self.statuses[int(index)] = FAILED

    def describe(self, index: int) -> dict[str, Any] | None:
        if index not in self.statuses:
            return None
        payloads, details = restore_outputs(self._record)[index], self._record["details"].get(str(index), {})
        steps = []
        for node in self._node.body.nodes:
            detail = details.get(node.name, {})
            status = FAILED if detail.get("error") else COMPLETED if node.name in payloads else SKIPPED
            steps.append(_describe_step(node, status, payloads.get(node.name), **detail))
        return {"index": index, "item": self._record["items"][index], "status": self.statuses[index], "steps": steps}

    def items(self, indexes: list[int]) -> dict[int, Any]:
        return {index: self._record["items"][index] for index in indexes}

    def kept_indexes(self) -> list[int]:
        return list(self.statuses)


class _RowPasses:
    """Reads the rows that loops.engine.records.rows writes, and the container's payload, which lists all passes."""

    def __init__(self, rows: PassRows, payload: dict[str, Any]) -> None:
        self._rows, self._listed = rows, {each["index"]: each for each in payload.get("passes", ())}
        self._unended = str(rows.run.status) if rows.run.is_finished else RUNNING

    @cached_property
    def statuses(self) -> dict[int, str]:
        if self._listed:
            return {index: each["status"] for index, each in self._listed.items()}
        begun = {index: self._unended for index, is_current in self._rows.indexes_with_steps().items() if is_current}
        return begun | dict(self._rows.passes().values_list("index", "status"))

    def describe(self, index: int) -> dict[str, Any] | None:
        found, row = self._listed.get(index), self._rows.passes().filter(index=index).first()
        saved = {step.node: step for step in self._rows.steps_in(index).filter(replaced_by=None)}
        if row:
            item = found["item"] if found and row.item is None else row.item and decode(row.item)
            found = Summary(**row.summary).describe(index, item) | {"status": row.status}
        elif saved and not found:
            found = Summary().describe(index, None) | {"status": self._unended}
        if found is None:
            return None
        steps = []
        for node in self._rows.node.body.nodes if saved else ():
            if step := saved.get(node.name):
                outcome = load_outcome(step, node, self._rows.run)
                steps.append(_describe_step(node, step.status, outcome.payload, outcome.metadata, step.error))
            else:
                steps.append(_describe_step(node, SKIPPED if found["status"] in (COMPLETED, FAILED) else PENDING))
        return found | {"kept": bool(saved), "steps": steps}

    def items(self, indexes: list[int]) -> dict[int, Any]:
        # The pages of a Store are listed without their entries.
        if self._listed and not self._rows.node.store_read:
            return {index: self._listed[index]["item"] for index in indexes if index in self._listed}
        kept = self._rows.passes().filter(index__in=indexes).values_list("index", "item")
        return {index: decode(item) for index, item in kept if item is not None}

    def kept_indexes(self) -> list[int]:
        return sorted(self._rows.indexes_with_steps())


def _describe_step(
    node: GraphNode, status: str, payload: Any = None, metadata: Any = None, error: Any = None
) -> dict[str, Any]:
    content = {"payload": payload, "metadata": metadata or {}, "error": error}
    return {"node": node.name, "type": node.type, "status": status, **content}
