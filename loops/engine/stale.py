"""The failure `stale_read`: a Store has changed, and a step that has already acted would now do something else."""

from unicodedata import normalize

from common.values.codec import encode, shorten
from loops.contract.frame import Frame
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import FAILED, Error, Outcome, RunFailure
from loops.engine.entry import Entry
from loops.engine.walker import attempt
from loops.models import Run
from stores.reads import Keys

STALE_READ = "stale_read"
_CAUSES = "stale reads"
_MAX_CAUSES = 3


def note_cause(run: Run, plan: Plan, reader: GraphNode, changed: dict[int, Keys]) -> None:
    """Remember which keys have changed under a reader, for the message of a failure that may follow."""
    for slug, store_id in plan.store_ids.items():
        if store_id in changed:
            keys = changed[store_id]
            what = f"The key {shorten(min(keys))!r} of {slug}" if keys else f"The Store {slug}"
            run.cache.setdefault(_CAUSES, {})[reader] = f"{what} has changed since {reader.name} read it."


def failure(run: Run, node: GraphNode, path: tuple[int, ...], consequence: str) -> RunFailure:
    """Build the failure of a run whose `node` has acted, and now `consequence`."""
    advice = "Revert the run, and upload the document again."
    message = f"{cause_for(run, node)} {node.name} has already run, and {consequence}. {advice}"
    return RunFailure(STALE_READ, message, node.name, path)


def cause_for(run: Run, node: GraphNode) -> str:
    """Say which of the reads that the node depends on have changed, as far as this attempt knows."""
    related = {name for outer in node.with_containers() for name in (outer.name, *outer.flow.upstream)}
    causes = [cause for reader, cause in run.cache.get(_CAUSES, {}).items() if reader.name in related]
    return " ".join(causes[-_MAX_CAUSES:]) or "This run's Store reads were asked again."


def would_fail(error: Error) -> str:
    return f"would now fail: {error['message'].removesuffix('.')}"


def confirm_writes(frame: Frame, earlier: Entry) -> Outcome:
    """Evaluate a step that has written. It gets a new result if its writes are the same; otherwise the run fails."""
    node, action = frame.node, frame.node.action
    frame.stores.is_confirming = True
    try:
        outcome = attempt(frame, action.run)
    finally:
        frame.stores.is_confirming = False
    if outcome.status == FAILED and outcome.error:
        raise failure(frame.run, node, frame.path, would_fail(outcome.error))
    # In NFC, because the record of an earlier release may spell a key otherwise.
    old, new = (
        normalize("NFC", encode(action.comparable_writes(node, each)).decode()) for each in (earlier.outcome, outcome)
    )
    if old != new:
        raise failure(frame.run, node, frame.path, "would now write something else")
    outcome.writes, outcome.committed, outcome.acted = (), earlier.outcome.committed, True
    return outcome
