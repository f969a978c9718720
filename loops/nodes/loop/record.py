"""A Loop's passes as one record. The Loop's payload and the item pager are both read from it."""

from collections.abc import Collection
from operator import is_
from typing import Any

import msgspec

from common.values.codec import encode
from common.values.limits import MAX_VALUE_BYTES, MEGABYTE
from loops.contract.frame import Frame
from loops.contract.graph import Graph, GraphNode
from loops.contract.outcome import COMPLETED, FAILED, SKIPPED, Error, Outcome
from loops.engine.evaluator import Evaluator
from loops.engine.walker import failure_of
from loops.expressions.errors import ExpressionError
from loops.nodes.loop.prefetch import Foreseen

_MAX_RECORD_BYTES = 10 * MAX_VALUE_BYTES


class PassLog:
    """The walker's log inside a Loop. It holds the writes and commits nothing."""

    def __init__(self, foreseen: Foreseen) -> None:
        self._foreseen = foreseen
        self.outputs: list[dict[str, Any]] = []
        self.passed_over: Collection[str] = ()
        self._encoded: list[msgspec.Raw] = []
        self._size = 0
        # By pass and node, only where there is any: {metadata, error}.
        self._details: dict[str, dict[str, Any]] = {}
        # An array variable that grows in each pass would make the record quadratic, so only what it gains is kept.
        # A cut is [pass, node, variable, how many elements it shares with that node's previous array].
        self._cuts: list[tuple[int, str, str, int]] = []
        self._arrays: dict[tuple[str, str], list[Any]] = {}
        self._shortened: dict[str, Any] = {}

    def begin_pass(self) -> None:
        self.outputs.append({})
        self._shortened = {}

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        if node in self._foreseen and (outcome := self._foreseen[node][len(self._encoded)]):
            return outcome
        try:
            return node.action.run(frame)
        except Exception as error:
            return failure_of(error, frame)

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        self.outputs[-1][node.name] = outcome.payload
        if outcome.writes:
            frame.stores.held.writes += outcome.writes
        if outcome.metadata or outcome.error:
            details = self._details.setdefault(str(len(self._encoded)), {})
            details[node.name] = {"metadata": outcome.metadata or {}, "error": outcome.error}
        if outcome.variables:
            self._shortened[node.name] = {name: self._cut(node.name, name, v) for name, v in outcome.payload.items()}

    def _cut(self, node: str, name: str, value: Any) -> Any:
        if type(value) is not list:
            return value
        previous, self._arrays[node, name] = self._arrays.get((node, name), []), value
        # By identity: 1.0 equals 1.00, but must not be recorded as it.
        shared = len(previous) if len(previous) <= len(value) and all(map(is_, previous, value)) else 0
        self._cuts.append((len(self._encoded), node, name, shared))
        return value[shared:]

    def end_pass(self) -> None:
        encoded = encode(self.outputs[-1] | self._shortened if self._shortened else self.outputs[-1])
        self._encoded.append(msgspec.Raw(encoded))
        self._size += len(encoded)
        if self._size > _MAX_RECORD_BYTES:
            raise ExpressionError(
                f"After {len(self._encoded)} items, the outputs of the Loop's body are larger than"
                f" {_MAX_RECORD_BYTES // MEGABYTE} MB. Does a body node copy the whole document?"
            )

    def compact(self, items: list[Any], error: Error | None) -> dict[str, Any]:
        return {
            "items": items,
            "outputs": self._encoded,
            "cuts": self._cuts,
            "details": self._details,
            "failed": error is not None,
        }


class DryPassLog(PassLog):
    """For a dry run that has passed over a call. The body's nodes that do not read its answer still run."""

    def __init__(self, passed_over: Collection[str]) -> None:
        super().__init__({})
        self._evaluator = Evaluator(passed_over)

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        return self._evaluator.run(node, frame)

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        self._evaluator.note(outcome)
        if outcome.status != SKIPPED:
            super().note(node, outcome, frame)
        if node.parent and (node.name in outcome.passed_over or node.routes_by_any(outcome.passed_over)):
            self.passed_over = {*self._evaluator.passed_over, node.parent.name}


def _outputs(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Mends the cut arrays in place, once."""
    outputs, arrays = record["outputs"], {}  # type: ignore[var-annotated]
    for index, node, name, shared in record.pop("cuts", ()):
        payload = outputs[index][node]
        payload[name] = arrays[node, name] = arrays.get((node, name), [])[:shared] + payload[name]
    return outputs


def payload(record: dict[str, Any]) -> dict[str, Any] | None:
    return None if record["failed"] else {"results": record["items"], "outputs": _outputs(record)}


def writes_in(outputs: list[dict[str, Any]], record: dict[str, Any], body: Graph) -> list[Any]:
    """List the key and value of each write that the passes made. A write that was skipped has details."""
    writers = [node.name for node in body.nodes if node.action.store_written()]
    return [
        [name, payloads[name]]
        for index, payloads in enumerate(outputs)
        for name in writers
        if name in payloads and name not in record["details"].get(str(index), ())
    ]


def read_pass(record: dict[str, Any], body: Graph, index: int) -> dict[str, Any] | None:
    if not 0 <= index < len(record["outputs"]):
        return None
    payloads, details = _outputs(record)[index], record["details"].get(str(index), {})
    steps = []
    for node in body.nodes:
        detail = details.get(node.name, {"metadata": {}, "error": None})
        status = FAILED if detail["error"] else COMPLETED if node.name in payloads else SKIPPED
        steps.append(
            {"node": node.name, "type": node.type, "status": status, "payload": payloads.get(node.name), **detail}
        )
    status = FAILED if any(step["error"] for step in steps) else COMPLETED
    return {"index": index, "item": record["items"][index], "status": status, "steps": steps}
