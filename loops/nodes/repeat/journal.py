"""The journal of one pass. Its steps commit one by one, as a pipeline's do, and one with a passing fault runs again."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from common.values.times import timestamp
from loops.contract.frame import Frame
from loops.contract.graph import GraphNode
from loops.contract.outcome import FAILED, WAITING, Outcome
from loops.engine import clock, fence
from loops.engine.entry import Entry
from loops.engine.journal import Journal
from loops.models import Step
from loops.nodes.repeat.passes import Passes
from loops.nodes.repeat.summary import Summary
from stores.reads import Changes, Reads

_BACKOFF = "backoffUntil"


class PassJournal(Journal):
    def __init__(self, passes: Passes, path: str, steps: Iterable[Step], runs_alone: bool = True) -> None:
        """`runs_alone` is False if other passes can write between its steps: beside it, or before its retry."""
        outer = passes.frame
        super().__init__(outer.run, outer.plan, steps, {}, path)
        assert outer.journal
        self.passes, self.outer, self.hidden = passes, outer.journal, passes.hidden
        self.holds_writes = outer.holds_writes
        self.ignores_own_writes = runs_alone and outer.journal.ignores_own_writes
        # Saved steps may be as old as the Repeat's first inputs.
        self._inputs_version = 0 if self.has_rows else passes.inputs_version

    @property
    def has_old_inputs(self) -> bool:
        return self._inputs_version != self.passes.inputs_version

    def _mark_stale(self, guards: Iterable[Entry], changes: Changes, now: datetime) -> bool:
        if not self.has_old_inputs:
            return super()._mark_stale(guards, changes, now)
        self._inputs_version = self.passes.inputs_version
        self.outdate_all(effects_are_sent=False)
        super()._mark_stale(guards, changes, now)
        return True

    def outdate_all(self, effects_are_sent: bool) -> None:
        """Have the next walk evaluate every step again."""
        for entry in (*self.history.ended.values(), *self.history.begun.values()):
            entry.is_outdated = True
            if effects_are_sent and entry.has_effects:
                entry.outcome = entry.released()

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

    def summarize(self, frame: Frame) -> Summary:
        """Sum up a pass that has been walked to its end."""
        summary = self.passes.summarize(frame)
        summary.acted, summary.effects = self.has_acted, [] if summary.error else self.held_effects()
        return summary

    def reads(self) -> Reads:
        reads = Reads()
        for entry in self.history.walked:
            reads.merge(entry.reads)
        return reads

    @property
    def has_final_steps(self) -> bool:
        return any(entry.is_final or entry.has_effects for entry in self.history.walked)

    @property
    def has_acted(self) -> bool:
        """Failure branches aside, and with what the last commit is about to do."""
        return any(
            entry.outcome.acted or (entry.has_effects and self.releases(entry))
            for entry in self.history.walked
            if not entry.after_failure
        )

    def held_effects(self) -> list[Any]:
        walked = self.history.walked
        held = [entry for entry in walked if entry.outcome.effect is not None and not self.releases(entry)]
        return [[entry.node.name, self.path, entry.outcome.effect] for entry in held]

    def without_trace(self) -> Sequence[Entry] | None:
        """The walk's steps, if it has neither read, acted nor been saved, so that it could simply be made again."""
        is_pure = not self.stores.has_read and not self.has_rows
        is_pure = is_pure and not any(entry.has_effects or entry.outcome.acted for entry in self.history.walked)
        return self.history.walked if is_pure else None


def _backing_off(failed: Outcome, until: datetime) -> Outcome:
    metadata = {"until": timestamp(until), "lastError": failed.error or (failed.metadata or {})["lastError"]}
    return Outcome(None, metadata, WAITING, acted=failed.acted, state={_BACKOFF: timestamp(until)}, wake_at=until)
