"""Finds the items that findings are about."""

from functools import cache, partial
from typing import Any

from loops.definitions.graph import GraphNode
from loops.definitions.publishing import plan_of
from loops.engine.origins import unpack_rows
from loops.engine.outcome import Finding
from loops.models import Run
from loops.runs.reading import describe_step
from stores.questions import MISSING
from stores.values.codec import decode


class _Passes:
    """Those of one container step, from a record that is read once."""

    def __init__(self, run: Run, node: GraphNode) -> None:
        self.run, self.node = run, node
        step = run.steps.filter(node=node.name, path="", replaced_by=None).first()
        record = decode(step.record) if step else {}
        self._compact = record.get("compact")

    def get(self, index: int) -> dict[str, Any] | None:
        """As `describe_pass` gives it."""
        return self.node.action.read_pass(self.run, self.node, "", self._compact, index)

    def item(self, index: int) -> Any:
        """MISSING if it was not kept. A Loop keeps the items that it never reached, too."""
        if self._compact and "items" in self._compact:
            return self._compact["items"][index]
        return (self.get(index) or {}).get("item", MISSING)


class Subjects:
    def __init__(self, run: Run) -> None:
        self.run, self.nodes = run, plan_of(run.version_id).nodes
        self._passes = cache(partial(_Passes, run))
        self._rows = cache(self._items_by_row)

    def of(self, finding: Finding) -> tuple[Any, int | None]:
        """The item, or MISSING where it is not certain, and its likely index in the document's list."""
        node = self.nodes[finding["node"] or ""]
        if not finding["itemPath"]:
            return self._rows(node.name).get(finding["row"], (MISSING, None))
        passes, (first, *deeper) = self._passes(node.top), finding["itemPath"]
        item = passes.item(first)
        if not deeper:
            return item, first
        # An inner Loop's items are taken to be the one array of their number in the outer item.
        inner = {each.name for each in node.with_containers()}
        steps = (passes.get(first) or {}).get("steps", ())
        counts = [step["metadata"].get("itemCount") for step in steps if step["node"] in inner]
        parts = item.values() if isinstance(item, dict) else [item]
        arrays = [part for part in parts if isinstance(part, list) and len(part) in counts]
        if len(arrays) != 1 or len(deeper) != 1:
            return MISSING, None
        offset = first * len(passes.item(0)) if arrays[0] is item and isinstance(passes.item(0), list) else 0
        return arrays[0][deeper[0]], offset + deeper[0]

    def _items_by_row(self, name: str) -> dict[int, tuple[Any, int]]:
        step = describe_step(self.run, name)
        if not step or "sourceRows" not in step["metadata"] or step["metadata"].get("corrected"):
            return {}
        pairs = zip(unpack_rows(step["metadata"]["sourceRows"]), step["payload"]["lineItems"], strict=True)
        return {row: (item, index) for index, (row, item) in enumerate(pairs)}
