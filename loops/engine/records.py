"""An Outcome as a Step's record, and back."""

from typing import Any

from common.values.codec import decode, encode
from loops.contract.graph import GraphNode
from loops.contract.outcome import Outcome
from loops.engine.entry import Entry
from loops.models import Run, Step
from stores.reads import Reads


def pack(outcome: Outcome, **more: Any) -> bytes:
    content = {"payload": outcome.payload} if outcome.compact is None else {"compact": outcome.compact}
    rest = {"metadata": outcome.metadata, "variables": outcome.variables, "state": outcome.state, **more}
    return encode(content | {key: value for key, value in rest.items() if value is not None})


def unpack(step: Step, node: GraphNode, run: Run) -> Outcome:
    return _outcome(decode(step.record), step, node, run)


def entry_of(step: Step, node: GraphNode, run: Run) -> Entry:
    record = decode(step.record)
    return Entry(
        node,
        _outcome(record, step, node, run),
        step.started_at,
        step.finished_at,
        step.after_failure,
        Reads.from_json(record.get("reads")) if node.flow.asks_stores else Reads(),
        step.pk,
        is_saved=True,
        is_outdated=step.is_outdated,
    )


def _outcome(record: dict[str, Any], step: Step, node: GraphNode, run: Run) -> Outcome:
    compact = record.get("compact")
    return Outcome(
        record["payload"] if compact is None else node.action.restore(run, compact),
        record.get("metadata"),
        step.status,
        step.error,
        step.findings,
        record.get("variables"),
        # Only an effect that `commit: run` holds is in the record.
        effect=record.get("effect"),
        committed=step.committed,
        acted=step.acted,
        compact=compact,
        state=record.get("state"),
    )
