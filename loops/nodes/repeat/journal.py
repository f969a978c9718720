"""The journal of one pass. Its steps commit one by one, as a pipeline's do, and one with a passing fault runs again."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from loops.definitions.graph import GraphNode
from loops.engine import clock, fence
from loops.engine.checkpoint import Entry
from loops.engine.frame import Frame
from loops.engine.journal import Journal
from loops.engine.outcome import FAILED, WAITING, Outcome
from loops.models import Step
from stores.values.times import timestamp

_BACKOFF = "backoffUntil"


class PassJournal(Journal):
    def __init__(self, outer: Frame, path: str, steps: Iterable[Step]) -> None:
        super().__init__(outer.run, outer.plan, steps, {}, path)
        self.holds_writes = outer.holds_writes

    def evaluate(self, node: GraphNode, frame: Frame, waiting: Outcome | None) -> Outcome:
        if waiting and isinstance(waiting.state, dict) and _BACKOFF in waiting.state:
            until = datetime.fromisoformat(waiting.state[_BACKOFF])
            if clock.now() < until:
                return _backing_off(waiting, until)
            waiting = None
        outcome = super().evaluate(node, frame, waiting)
        while outcome.status == FAILED and frame.attempts and not frame.failure:
            pause = frame.attempts.take_another() if outcome.is_transient else None
            if pause is None:
                frame.attempts.restart_clock()
                break
            if pause := max(pause, outcome.retry_after):
                return _backing_off(outcome, clock.now() + timedelta(seconds=pause))
            fence.check(frame.run)
            acted, outcome = outcome.acted, super().evaluate(node, frame, None)
            outcome.acted |= acted
        return outcome

    @property
    def has_acted(self) -> bool:
        """Failure branches aside, and with what the last commit is about to do."""
        return any(
            entry.outcome.acted or (entry.has_effects and self.releases(entry))
            for entry in self.walked
            if not entry.after_failure
        )

    def held_effects(self) -> list[Any]:
        held = [entry for entry in self.walked if entry.outcome.effect is not None and not self.releases(entry)]
        return [[entry.node.name, self.path, entry.outcome.effect] for entry in held]

    def without_trace(self) -> Sequence[Entry] | None:
        """The walk's steps, if it has neither read, acted nor been saved, so that it could simply be made again."""
        is_pure = not self.stores.has_read and not self.has_rows
        is_pure = is_pure and not any(entry.has_effects or entry.outcome.acted for entry in self.walked)
        return self.walked if is_pure else None


def _backing_off(failed: Outcome, until: datetime) -> Outcome:
    metadata = {"until": timestamp(until), "lastError": failed.error or (failed.metadata or {})["lastError"]}
    return Outcome(None, metadata, WAITING, acted=failed.acted, state={_BACKOFF: timestamp(until)}, wake_at=until)
