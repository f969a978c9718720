"""Saves all of an atomic container's passes inside its step's record, from which its payload is rebuilt too.

One row for each body step would take longer to write than the rest of an upload. The record has:

    items    the source
    outputs  for each pass that ran, the payloads by node
    details  by pass and node, only where there is any: {metadata, error}
    cuts     each as [pass, node, variable, how many elements the array shares with that node's previous one]
    failed   whether the container has failed

An array variable that grows in each pass would make the record quadratic, so only its new elements are in `outputs`.
"""

from operator import is_
from typing import Any

import msgspec

from common.values.codec import encode
from common.values.limits import MAX_VALUE_BYTES, MEGABYTE
from loops.contract.frame import Frame
from loops.contract.graph import Graph, GraphNode
from loops.contract.outcome import Failed, Outcome, Skipped
from loops.engine.records.summary import Summary
from loops.expressions.errors import ExpressionError

_MAX_RECORD_BYTES = 10 * MAX_VALUE_BYTES


class EmbeddedFormat:
    def __init__(self, items: list[Any]) -> None:
        self._record: dict[str, Any] = {"items": items, "outputs": [], "cuts": [], "details": {}}
        self._outputs: list[dict[str, Any]] = []
        self._arrays: dict[tuple[str, str], list[Any]] = {}
        self._size = 0
        # The payloads of the current pass by node, and those of its variables with their arrays cut.
        self._payloads: dict[str, Any] = {}
        self._shortened: dict[str, Any] = {}

    def add_step(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        if type(outcome) is not Skipped:
            self._payloads[node.name] = outcome.payload
        if outcome.metadata or type(outcome) is Failed:
            details = self._record["details"].setdefault(str(len(self._outputs)), {})
            details[node.name] = {"metadata": outcome.metadata or {}, "error": outcome.error}
        if outcome.variables:
            self._shortened[node.name] = {key: self._cut(node.name, key, each) for key, each in outcome.payload.items()}

    def end_pass(self, frame: Frame, summary: Summary) -> None:
        self.add_outputs(self._payloads)
        self._payloads, self._shortened = {}, {}

    def add_outputs(self, payloads: dict[str, Any]) -> None:
        """Record the payloads of a whole pass."""
        encoded = encode(payloads | self._shortened if self._shortened else payloads)
        self._outputs.append(payloads)
        self._record["outputs"].append(msgspec.Raw(encoded))
        self._size += len(encoded)
        if self._size > _MAX_RECORD_BYTES:
            raise ExpressionError(
                f"After {len(self._outputs)} items, the outputs of the Loop's body are larger than"
                f" {_MAX_RECORD_BYTES // MEGABYTE} MB. Does a body node copy the whole document?"
            )

    def _cut(self, node: str, name: str, value: Any) -> Any:
        if type(value) is not list:
            return value
        previous, self._arrays[node, name] = self._arrays.get((node, name), []), value
        # By identity: 1.0 equals 1.00, but must not be recorded as it.
        shared = len(previous) if len(previous) <= len(value) and all(map(is_, previous, value)) else 0
        self._record["cuts"].append((len(self._outputs), node, name, shared))
        return value[shared:]

    def attach_to(self, outcome: Outcome) -> None:
        items = self._record["items"]
        outcome.payload = None if outcome.error else {"results": items, "outputs": self._outputs}
        outcome.metadata, outcome.compact = {"itemCount": len(items)}, self._record | {"failed": bool(outcome.error)}


def restore_outputs(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Return a saved record's outputs. The first call makes their cut arrays whole again, in place."""
    arrays: dict[tuple[str, str], list[Any]] = {}
    for index, node, name, shared in record.pop("cuts", ()):
        payload = record["outputs"][index][node]
        payload[name] = arrays[node, name] = arrays.get((node, name), [])[:shared] + payload[name]
    return record["outputs"]


def list_writes(outcome: Outcome, body: Graph) -> list[Any] | None:
    """List the node and payload of each write that the passes made. A write that was skipped has details."""
    writers = [node.name for node in body.nodes if node.store_written]
    return outcome.payload and [
        [name, payloads[name]]
        for index, payloads in enumerate(outcome.payload["outputs"])
        for name in writers
        if name in payloads and name not in outcome.compact["details"].get(str(index), ())
    ]
