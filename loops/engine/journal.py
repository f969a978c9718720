"""The walker's log where steps last: it recalls what earlier attempts did, and decides when to commit.

There is no saved position. A run that resumes, or that lost a race, walks from its start and recalls each known step.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.utils import timezone

from loops.definitions.graph import Graph, GraphNode, Plan
from loops.engine import records, rewrites
from loops.engine.checkpoint import Committer, Entry, LostRace
from loops.engine.evaluator import Evaluator
from loops.engine.frame import Frame
from loops.engine.outcome import RUNNING, WAITING, Outcome
from loops.engine.walker import Waiting, attempt, walk
from loops.models import Run, Step
from stores.view import StoreView

Result = TypeVar("Result")
NewFrame = Callable[[StoreView], Frame]
# Called at the end of a walk, with its frame and, if it waits, the waiting outcome.
Ending = Callable[[Frame, Outcome | None], Result]


class Journal:
    def __init__(
        self, run: Run, plan: Plan, steps: Iterable[Step], corrections: dict[str, Any], path: str = ""
    ) -> None:
        self.run, self.plan, self.corrections, self.path = run, plan, corrections, path
        self.holds_writes = plan.holds_writes
        self.stores = StoreView()
        self.has_rows = False
        self._committer = Committer(run, plan, path)
        self._known: dict[str, Entry] = {}
        self._begun: dict[str, Entry] = {}
        # Steps of a failure branch that wrote before a retry, and are recalled if the run comes by again.
        self._written: dict[str, Step] = {}
        # Those that an `always` edge has led to, and whose call or run a second walk does not replace.
        self._acted: set[str] = set()
        for step in steps:
            self._load(step)
        self._start_walk()

    def _load(self, step: Step) -> None:
        self.has_rows = True
        node = self.plan.nodes[step.node]
        if step.replaced_by_id:
            if step.acted and step.after_failure and node.action.acts_once and not node.only_after_failure:
                self._acted.add(step.node)
            if rewrites.stands(step, node, self.run):
                self._written[step.node] = step
            return
        outcome = records.unpack(step, node, self.run)
        entry = Entry(node, outcome, step.started_at, step.finished_at, step.after_failure, step.pk, is_saved=True)
        entry.is_released = outcome.effect is None
        (self._begun if step.status in (WAITING, RUNNING) else self._known)[step.node] = entry

    @property
    def saved(self) -> dict[str, Step]:
        """The rows that this journal has written, by node."""
        return self._committer.saved

    def _start_walk(self) -> None:
        self.walked: list[Entry] = []
        self.evaluator = Evaluator()
        self._commit_is_due = False
        self._started_at: datetime = timezone.now()
        # How many of the walked steps neither read nor write a Store, and so survive a lost race.
        self._unaffected = 0

    def drive(self, graph: Graph, new_frame: NewFrame, ending: Ending[None]) -> Frame:
        """Walks the graph to its end or to a wait, and commits that. `ending` runs in that transaction."""

        def conclude(frame: Frame, waiting: Outcome | None) -> Frame:
            self.commit(completes=not (waiting or frame.failure), advance=lambda: ending(frame, waiting))
            return frame

        return self.settle(graph, new_frame, conclude)

    def settle(self, graph: Graph, new_frame: NewFrame, conclude: Ending[Result]) -> Result:
        """Walks the graph, and again if a commit loses a race. `conclude` makes the last commit."""
        with self._committer:
            while True:
                frame = new_frame(self.stores)
                try:
                    return conclude(frame, self._walk(graph, frame))
                except LostRace:
                    self._forget_since_first_read()

    def _walk(self, graph: Graph, frame: Frame) -> Outcome | None:
        try:
            walk(graph, frame, self)
        except Waiting:
            return self.walked[-1].outcome
        return None

    def _forget_since_first_read(self) -> None:
        for entry in self.walked[self._unaffected :]:
            if not entry.is_saved:
                self._known.pop(entry.node.name, None)
        self.stores.held.take_from(0)
        self.stores.forget_reads()
        self._start_walk()

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        if known := self._known.get(node.name):
            return known.outcome
        # A commit waits until the next step starts, so that the last one shares its transaction with the walk's end.
        if self._commit_is_due or (self._is_barrier(node) and not all(entry.is_saved for entry in self.walked)):
            self.commit()
        begun = self._begun.get(node.name)
        self._started_at = begun.started_at if begun else timezone.now()
        outcome = self.evaluate(node, frame, begun.outcome if begun else None)
        return rewrites.warn_if_changed(outcome, frame) if node.name in self._acted else outcome

    def evaluate(self, node: GraphNode, frame: Frame, waiting: Outcome | None) -> Outcome:
        action = node.action
        if waiting:
            return attempt(frame, action.resume, waiting.state)
        if written := self._written.get(node.name):
            return rewrites.warn_if_changed(records.unpack(written, node, self.run), frame)
        if correction := self.corrections.get(node.name):
            return attempt(frame, action.correct, correction["payload"], correction["metadata"] | {"corrected": True})
        outcome = self.evaluator.run(node, frame)
        if outcome.status != RUNNING:
            return outcome
        entry = self._new_entry(node, outcome, frame)
        self.commit(also=[entry])
        self._begun[node.name] = entry
        return attempt(frame, action.resume, outcome.state)

    def _is_barrier(self, node: GraphNode) -> bool:
        return node.is_barrier and not self.run.dry_run

    def _new_entry(self, node: GraphNode, outcome: Outcome, frame: Frame) -> Entry:
        entry = Entry(node, outcome, self._started_at, timezone.now(), frame.has_failed)
        if begun := self._begun.get(node.name):
            entry.step_id = begun.step_id
            outcome.acted |= begun.outcome.acted
        return entry

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        entry = self._known.get(node.name)
        if entry is None:
            entry = self._known[node.name] = self._new_entry(node, outcome, frame)
        self.walked.append(entry)
        self.evaluator.note(outcome)
        if entry.is_saved:
            return
        self.stores.held.writes += outcome.writes
        if not (self.stores.has_read or self.stores.held.writes):
            self._unaffected = len(self.walked)
        if self._is_barrier(node) or entry.ends_its_walk or (entry.has_effects and self.releases(entry)):
            self._commit_is_due = True

    def releases(self, entry: Entry) -> bool:
        """Whether a step's effects commit as soon as it ends, and not only if the run completes."""
        return not self.holds_writes or entry.after_failure or entry.ends_its_walk or entry.outcome.status == WAITING

    def commit(
        self,
        completes: bool = False,
        advance: Callable[[], None] | None = None,
        also: Sequence[Entry] = (),
        keeps_steps: bool = True,
    ) -> None:
        due = [entry for entry in self.walked if not entry.is_released and (completes or self.releases(entry))]
        self._commit_is_due = False
        if self.run.dry_run and not advance:
            # It has nothing to lose in a crash, so it saves once, at its end.
            self.stores.held.take_from(0)
            self.stores.pretended.take_from(0)
            self.stores.pretended.writes += [write for entry in due for write in entry.outcome.writes]
            return
        unsaved = [entry for entry in (*self.walked, *also) if keeps_steps and not entry.is_saved]
        self._committer.commit(unsaved, due, self.stores, advance)
        self.has_rows = True
        for entry in self.walked:
            entry.is_saved = True
        for entry in due:
            entry.is_released = True
        self.stores.held.take_from(0)
        self.stores.forget_reads()
