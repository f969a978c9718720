"""The passes of one container step, at the top level or within the passes of the Repeats around it."""

from functools import cached_property
from typing import Any

from common.values.codec import decode
from loops.contract.frame import path_text
from loops.contract.graph import GraphNode
from loops.contract.outcome import FAILED, RUNNING, Finding
from loops.models import Run
from loops.nodes.repeat.passes import KEPT_FAILURES
from loops.nodes.repeat.rows import Rows
from stores.questions import MISSING

NOT_RUN = "not run"


def level_of(run: Run, node: GraphNode, path: tuple[int, ...] = ()) -> "Level":
    return (RepeatLevel if node.type == "repeat" else Level)(run, node, path)


class Level:
    """Of a Loop, which has all its passes in one record."""

    def __init__(self, run: Run, node: GraphNode, path: tuple[int, ...]) -> None:
        self.run, self.node, self.path = run, node, path
        self.step = run.steps.filter(node=node.name, path=path_text(path), replaced_by=None).first()
        record = decode(self.step.record) if self.step else {}
        self.compact: Any = record.get("compact")
        self.stated_count: int | None = (record.get("metadata") or {}).get("itemCount")

    @cached_property
    def count(self) -> int:
        return (self.stated_count or 0) if self.compact else 0

    def index_of(self, place: Any) -> int:
        """The pass of this container that a finding or an error is in."""
        return place["itemPath"][len(self.path)]

    def is_in_a_pass(self, place: Any) -> bool:
        return len(place["itemPath"]) > len(self.path)

    def is_about_the_item(self, finding: Finding) -> bool:
        """And not about an item of a container further in."""
        return len(finding["itemPath"]) == len(self.path) + 1

    @cached_property
    def findings(self) -> list[Finding]:
        return list(filter(self.is_in_a_pass, self.step.findings)) if self.step else []

    @property
    def faults(self) -> list[Any]:
        error = self.step and self.step.error
        found = [finding for finding in self.findings if finding["severity"] == "error"]
        return [*found, error] if error and self.is_in_a_pass(error) else found

    @cached_property
    def failures(self) -> list[int]:
        return sorted(set(map(self.index_of, self.faults)))

    def next_failure(self, index: int) -> int | None:
        """After the last comes the first again."""
        return min((each for each in self.failures if each != index), key=lambda n: (n < index, n), default=None)

    def get(self, index: int) -> dict[str, Any] | None:
        return self.node.action.read_pass(self.run, self.node, path_text(self.path), self.compact, index)

    def status(self, index: int) -> str:
        return found["status"] if (found := self.get(index)) else NOT_RUN

    def items(self, indexes: list[int]) -> dict[int, Any]:
        """MISSING for one that was not kept. A Loop keeps those that it never reached, too."""
        return {index: self.compact["items"][index] for index in indexes}


class RepeatLevel(Level):
    """A Repeat lists its passes once it has ended. Until then they are read from their rows."""

    @cached_property
    def _rows(self) -> Rows:
        return Rows(self.run, self.node, self.path)

    @cached_property
    def _listed(self) -> dict[int, dict[str, Any]]:
        return {each["index"]: each for each in self.compact["passes"]} if self.compact else {}

    @cached_property
    def _statuses(self) -> dict[int, str]:
        if self.compact:
            return {index: each["status"] for index, each in self._listed.items()}
        unended = str(self.run.status) if self.run.is_finished else RUNNING
        begun = {index: unended for index, is_current in self._rows.indexes_with_steps().items() if is_current}
        return begun | dict(self._rows.passes().values_list("index", "status"))

    @cached_property
    def count(self) -> int:
        return self.stated_count or max(self._statuses, default=-1) + 1

    @cached_property
    def findings(self) -> list[Finding]:
        if self.compact:
            return super().findings
        failed = self._rows.passes().filter(status=FAILED).order_by("index").values_list("summary", flat=True)
        return [finding for summary in failed[:KEPT_FAILURES] for finding in summary.get("findings", ())]

    @cached_property
    def failures(self) -> list[int]:
        return sorted(index for index, status in self._statuses.items() if status == FAILED)

    def status(self, index: int) -> str:
        return self._statuses.get(index, NOT_RUN)

    def items(self, indexes: list[int]) -> dict[int, Any]:
        found = dict.fromkeys(indexes, MISSING)
        # The pages of a Store are listed without their entries.
        if self.compact and not self.node.action.store_read():
            return found | {index: self._listed[index]["item"] for index in indexes if index in self._listed}
        kept = self._rows.passes().filter(index__in=indexes).values_list("index", "item")
        return found | {index: decode(item) for index, item in kept if item is not None}
