"""One pass of a Repeat, as the item pager shows it."""

from typing import Any

from common.values.codec import decode
from loops.contract.outcome import COMPLETED, FAILED, PENDING, RUNNING, SKIPPED, Outcome
from loops.engine import records
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.summary import Summary


def read_pass(rows: Rows, payload: dict[str, Any] | None, index: int) -> dict[str, Any] | None:
    """`payload` is the Repeat's, once it has ended. A pass that is not `kept` in full has no steps."""
    row = rows.passes().filter(index=index).first()
    steps = {step.node: step for step in rows.steps_in(index).filter(replaced_by=None)}
    found = next((each for each in payload["passes"] if each["index"] == index), None) if payload else None
    if row:
        item = found["item"] if found and row.item is None else row.item and decode(row.item)
        found = Summary(**row.summary).listed(index, item) | {"status": row.status}
    elif steps and not found:
        found = Summary().listed(index, None) | {"status": rows.run.status if rows.run.is_finished else RUNNING}
    if found is None:
        return None
    absent = SKIPPED if found["status"] in (COMPLETED, FAILED) else PENDING
    shown = []
    for node in rows.node.body.nodes if steps else ():
        outcome = records.unpack(steps[node.name], node, rows.run) if node.name in steps else Outcome(status=absent)
        content = {"payload": outcome.payload, "metadata": outcome.metadata or {}, "error": outcome.error}
        shown.append({"node": node.name, "type": node.type, "status": outcome.status, **content})
    return found | {"kept": bool(steps), "steps": shown}
