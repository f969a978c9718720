"""All passes of one container step, from a record that is read once."""

from functools import cached_property
from typing import Any

from loops.definitions.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.engine.outcome import Finding
from loops.models import Run
from stores.questions import MISSING
from stores.values.codec import decode


class Passes:
    def __init__(self, run: Run, node: GraphNode) -> None:
        self.run, self.node = run, node
        step = run.steps.filter(node=node.name, path="", replaced_by=None).first()
        record = decode(step.record) if step else {}
        self._compact = record.get("compact")
        self.count: int | None = record.get("metadata", {}).get("itemCount")
        self.findings: list[Finding] = [each for each in step.findings if each["itemPath"]] if step else []
        self.faults = [each for each in self.findings if each["severity"] == "error"]
        if step and step.error and step.error["itemPath"]:
            self.faults.append(step.error)

    def get(self, index: int) -> dict[str, Any] | None:
        """As `describe_pass` gives it."""
        return self.node.action.read_pass(self.run, self.node, self._compact, index)

    def item(self, index: int) -> Any:
        """MISSING if it was not kept. A Loop keeps the items that it never reached, too."""
        if self._compact and "items" in self._compact:
            return self._compact["items"][index]
        return (self.get(index) or {}).get("item", MISSING)

    @cached_property
    def failures(self) -> list[int]:
        return sorted({place["itemPath"][0] for place in self.faults})

    def next_failure(self, index: int) -> int | None:
        """After the last comes the first again."""
        others = [each for each in self.failures if each != index]
        return next((each for each in others if each > index), others[0] if others else None)


def item_of(run: Run, finding: Finding, known: dict[str, Passes]) -> Any:
    """The item that a finding is about, or MISSING where that is not certain. `known` is filled as it goes."""
    node = plan_of(run.version_id).nodes[finding["node"] or ""]
    if node.top.name not in known:
        known[node.top.name] = Passes(run, node.top)
    passes, (first, *deeper) = known[node.top.name], finding["itemPath"]
    item = passes.item(first)
    if not deeper:
        return item
    # An inner Loop's items are taken to be the one array of that length in the outer item.
    inner = {each.name for each in node.with_containers()}
    counts = [
        each["metadata"].get("itemCount")
        for each in (passes.get(first) or {}).get("steps", ())
        if each["node"] in inner
    ]
    arrays = [each for each in (item.values() if isinstance(item, dict) else [item]) if isinstance(each, list)]
    arrays = [each for each in arrays if len(each) in counts]
    return arrays[0][deeper[0]] if len(arrays) == len(deeper) == 1 else MISSING
