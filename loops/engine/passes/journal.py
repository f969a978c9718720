"""The journal of one pass. Its steps commit one by one, and a step with a transient error is tried again."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from common.values.times import timestamp
from loops.contract.frame import Frame, path_text
from loops.contract.outcome import Failed, Outcome, Suspended
from loops.engine import clock, fence
from loops.engine.journal import Journal
from loops.engine.records.summary import Summary
from loops.models import Step
from stores.hidden import Hidden
from stores.reads import Reads

_BACKOFF = "backoffUntil"


class PassJournal(Journal):
    def __init__(self, outer: Frame, index: int, rows: Iterable[Step], hidden: Hidden, runs_alone: bool = True) -> None:
        """`runs_alone` is False if other passes can write between its steps: beside it, or before its retry."""
        super().__init__(outer.context, rows, (*outer.path, index))
        self.hidden = hidden
        self.guard.nest_in(Journal.of(outer).guard, runs_alone, self.has_rows)

    def evaluate(self, frame: Frame, suspended: Outcome | None) -> Outcome:
        if suspended and isinstance(suspended.state, dict) and _BACKOFF in suspended.state:
            until = datetime.fromisoformat(suspended.state[_BACKOFF])
            if clock.now() < until:
                return _back_off(suspended, until)
            suspended = None
        outcome = super().evaluate(frame, suspended)
        while isinstance(outcome, Failed) and frame.limits and not frame.failure:
            pause = frame.limits.use_retry() if outcome.is_transient else None
            if pause is None:
                frame.limits.restart_clock()
                break
            if pause := max(pause, outcome.retry_after):
                return _back_off(outcome, clock.now() + timedelta(seconds=pause))
            fence.check(frame.run)
            acted, outcome = outcome.acted, super().evaluate(frame, None)
            outcome.acted |= acted
        return outcome

    def add_acts_and_reads(self, summary: Summary) -> Summary:
        """Add to the pass's summary what only its journal knows."""
        # Failure branches do not count, and what the last commit is about to do does.
        steps = [step for step in self.known.walked if not step.after_failure]
        summary.acted = any(step.outcome.acted or (step.has_effects and self.commits_now(step)) for step in steps)
        if any(node.flow.asks_stores for node in self._graph.nodes):
            reads = Reads()
            for step in self.known.walked:
                reads.merge(step.reads)
            summary.reads = reads.as_json()
        return summary

    def pending_effects(self) -> list[Any]:
        steps = [step for step in self.known.walked if step.outcome.effect is not None and not self.commits_now(step)]
        return [[step.node.name, path_text(self.path), step.outcome.effect] for step in steps]

    def needs_commit(self) -> bool:
        """Tell whether the pass has read, acted or been saved. If not, it could simply run again after a crash."""
        has_acted = any(step.has_effects or step.outcome.acted for step in self.known.walked)
        return has_acted or self.has_rows or self.stores.has_read


def _back_off(failed: Outcome, until: datetime) -> Suspended:
    metadata = {"until": timestamp(until), "lastError": failed.error or (failed.metadata or {})["lastError"]}
    return Suspended(None, metadata, acted=failed.acted, state={_BACKOFF: timestamp(until)}, wake_at=until)
