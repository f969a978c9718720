"""The walker's log where steps last: it recalls what earlier attempts did, and decides when to commit.

There is no saved position. A run that resumes, or that lost a race, walks from its start and recalls each known step.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from django.utils import timezone

from loops.definitions.graph import Graph, GraphNode, Plan
from loops.engine import records
from loops.engine.checkpoint import Committer, Entry, LostRace
from loops.engine.frame import Frame
from loops.engine.outcome import COMPLETED, FAILED, SKIPPED, WAITING, Outcome
from loops.engine.walker import Waiting, attempt, walk
from loops.models import Run, Step
from stores.view import StoreView

# Called in the last transaction of a walk, with its frame and, if it waits, the waiting outcome.
Ending = Callable[[Frame, Outcome | None], None]


class Journal:
    def __init__(
        self, run: Run, plan: Plan, steps: Iterable[Step], corrections: dict[str, Any], path: str = ""
    ) -> None:
        self.run, self.plan, self.corrections = run, plan, corrections
        self.stores = StoreView()
        self._committer = Committer(run, plan, path)
        self._known: dict[str, Entry] = {}
        self._waiting: dict[str, Entry] = {}
        # Steps of a failure branch that wrote before a retry. If the run comes by again, they do not write again.
        self._written: dict[str, Step] = {}
        for step in steps:
            self._load(step)
        self._start_walk()

    def _load(self, step: Step) -> None:
        if step.replaced_by_id:
            if step.committed and step.status == COMPLETED:
                self._written[step.node] = step
            return
        node = self.plan.nodes[step.node]
        outcome = records.unpack(step, node, self.run)
        entry = Entry(node, outcome, step.started_at, step.finished_at, step.after_failure, step.pk, is_saved=True)
        entry.is_released = outcome.effect is None
        (self._waiting if step.status == WAITING else self._known)[step.node] = entry

    def _start_walk(self) -> None:
        self._walked: list[Entry] = []
        self._passed_over: set[str] = set()
        self._commit_is_due = False
        self._started_at: datetime = timezone.now()
        # How many of the walked steps neither read nor write a Store, and so survive a lost race.
        self._unaffected = 0

    def drive(self, graph: Graph, new_frame: Callable[[StoreView], Frame], ending: Ending) -> Frame:
        """Walks the graph to its end or to a wait, and commits that."""
        with self._committer:
            while True:
                try:
                    return self._walk(graph, new_frame(self.stores), ending)
                except LostRace:
                    self._forget_since_first_read()

    def _walk(self, graph: Graph, frame: Frame, ending: Ending) -> Frame:
        waiting = None
        try:
            walk(graph, frame, self)
        except Waiting:
            waiting = self._walked[-1].outcome
        self._commit(completes=not (waiting or frame.failure), advance=lambda: ending(frame, waiting))
        return frame

    def _forget_since_first_read(self) -> None:
        for entry in self._walked[self._unaffected :]:
            if not entry.is_saved:
                self._known.pop(entry.node.name, None)
        self.stores.held.take_from(0)
        self.stores.forget_reads()
        self._start_walk()

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        if known := self._known.get(node.name):
            return known.outcome
        # A commit waits until the next step starts, so that the last one shares its transaction with the run's end.
        if self._commit_is_due or (self._is_barrier(node) and not all(entry.is_saved for entry in self._walked)):
            self._commit()
        self._started_at = timezone.now()
        action = node.action
        if waiting := self._waiting.get(node.name):
            self._started_at = waiting.started_at
            return attempt(frame, action.resume, waiting.outcome.state)
        if written := self._written.get(node.name):
            return records.unpack(written, node, self.run)
        if correction := self.corrections.get(node.name):
            return attempt(frame, action.correct, correction["payload"], correction["metadata"] | {"corrected": True})
        if self.run.dry_run and (action.skipped_in_dry_run or node.reads_any(self._passed_over)):
            return Outcome(status=SKIPPED)
        return attempt(frame, action.run)

    def _is_barrier(self, node: GraphNode) -> bool:
        return node.is_barrier and not self.run.dry_run

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        entry = self._known.get(node.name)
        if entry is None:
            waited = self._waiting.get(node.name)
            entry = Entry(node, outcome, self._started_at, timezone.now(), frame.failure is not None)
            if waited:
                entry.step_id = waited.step_id
                outcome.acted |= waited.outcome.acted
            self._known[node.name] = entry
        self._walked.append(entry)
        if outcome.status == SKIPPED:
            self._passed_over.add(node.name)
            if any(member.action.sets_variables for member in node.with_body()):
                self._passed_over.add("vars")
        if entry.is_saved:
            return
        self.stores.held.writes += outcome.writes
        if not (self.stores.has_read or self.stores.held.writes):
            self._unaffected = len(self._walked)
        has_effects = bool(outcome.writes) or outcome.effect is not None
        ends_holding = outcome.status == FAILED and not node.recovers
        if self._is_barrier(node) or ends_holding or (has_effects and self._releases(entry)):
            self._commit_is_due = True

    def _releases(self, entry: Entry) -> bool:
        """Whether a step's effects commit as soon as it ends, and not only if the run completes."""
        return not self.plan.holds_writes or entry.after_failure or entry.outcome.status == WAITING

    def _commit(self, completes: bool = False, advance: Callable[[], None] | None = None) -> None:
        due = [entry for entry in self._walked if not entry.is_released and (completes or self._releases(entry))]
        self._commit_is_due = False
        if self.run.dry_run and not advance:
            # It has nothing to lose in a crash, so it saves once, at its end.
            self.stores.held.take_from(0)
            self.stores.pretended.take_from(0)
            self.stores.pretended.writes += [write for entry in due for write in entry.outcome.writes]
            return
        self._committer.commit([entry for entry in self._walked if not entry.is_saved], due, self.stores, advance)
        for entry in self._walked:
            entry.is_saved = True
        for entry in due:
            entry.is_released = True
        self.stores.held.take_from(0)
        self.stores.forget_reads()
