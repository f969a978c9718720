"""Runs a graph's steps, reuses the saved ones, and decides when to commit.

There is no saved position. A run that resumes, or whose reads have gone stale, walks from its start. It recalls each
known step, and evaluates again those that its `History` marks.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from django.utils import timezone

from loops.contract.frame import Frame
from loops.contract.graph import Graph, GraphNode, Plan
from loops.contract.outcome import FAILED, RUNNING, WAITING, Interruption, Outcome, RunFailure
from loops.engine import records, rewrites
from loops.engine.checkpoint import Committer, Update
from loops.engine.entry import Entry
from loops.engine.evaluator import Evaluator
from loops.engine.guards import guards_of, mark_stale
from loops.engine.history import History
from loops.engine.walker import Waiting, attempt, walk
from loops.models import Run, Step
from stores.hidden import NOTHING
from stores.reads import Changes, Reads
from stores.view import HeldWrites, StoreView

Result = TypeVar("Result")
NewFrame = Callable[[StoreView], Frame]
# Called at the end of a walk, with its frame and, if it waits, the waiting outcome.
Ending = Callable[[Frame, Outcome | None], Result]


class WalkAgain(Interruption):
    """Restarts this journal's walk, because a Store read is stale. The journal keeps any locks that it holds."""

    def __init__(self, journal: "Journal") -> None:
        self.journal = journal


class _NeedsCommit(Interruption):
    """A walk in memory has come to a step that acts or waits."""


class _Arrived(Interruption):
    """A walk in memory has come to the node at which it was to stop."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame


class Journal:
    # Set for each walk.
    _graph: Graph
    _new_frame: NewFrame
    evaluator: Evaluator
    # The step that is being performed.
    _current: Entry
    # Set only for a Repeat's pass: the enclosing journal, and the entries to hide from its reads.
    outer: "Journal | None" = None
    hidden = NOTHING
    # False for a pass whose reads the writes of other passes can make stale.
    ignores_own_writes = True

    def __init__(
        self, run: Run, plan: Plan, steps: Iterable[Step], corrections: dict[str, Any], path: str = ""
    ) -> None:
        self.run, self.plan, self.corrections, self.path = run, plan, corrections, path
        self.holds_writes = plan.holds_writes
        self.stores = StoreView()
        steps = list(steps)
        self.has_rows = bool(steps)
        self.history = History(run, plan, [step for step in steps if not step.replaced_by_id], path)
        self._replaced = rewrites.ReplacedSteps(run, plan, [step for step in steps if step.replaced_by_id])
        self._committer = Committer(run, plan, path)
        self._inherited_writes = 0
        self._unknown_stores: Collection[str] = ()
        self._is_in_memory = False
        self._stop_at: GraphNode | None = None
        # What ends this walk as soon as the passes of its running Repeat have stopped.
        self._interruption: Interruption | None = None
        # Set by the running Repeat. It takes new values for its passes, or returns False if it must stop for them.
        self.update_repeat: Callable[[Frame], bool] = lambda frame: False

    @property
    def saved(self) -> dict[str, Step]:
        """The rows of the steps that have ended, as far as this journal has written them, by node."""
        return {name: step for name, step in self._committer.saved.items() if self.history.knows(name)}

    def inherit_dry_run_writes(self, earlier: HeldWrites, unknown_stores: Collection[str]) -> None:
        """Let a dry run's reads see the writes of the dry run that has started it, or know that some are missing."""
        self._unknown_stores = unknown_stores
        self.stores.pretended, self._inherited_writes = earlier, len(earlier.writes)

    def drive(self, graph: Graph, new_frame: NewFrame, ending: Ending[None]) -> Frame:
        """Walks the graph to its end or to a wait, and commits that. `ending` runs in that transaction."""

        def conclude(frame: Frame, waiting: Outcome | None) -> Frame:
            self.commit(completes=not (waiting or frame.failure), advance=lambda: ending(frame, waiting))
            return frame

        return self.settle(graph, new_frame, conclude)

    def settle(self, graph: Graph, new_frame: NewFrame, conclude: Ending[Result]) -> Result:
        """Walks the graph, and again if a commit finds a stale read. `conclude` makes the last commit."""
        self._graph, self._new_frame = graph, new_frame
        with self._committer:
            while True:
                try:
                    return conclude(*self._walk())
                except WalkAgain as again:
                    if again.journal is not self:
                        raise
                    self._interruption = None
                except RunFailure as failure:
                    for journal in self._outer_journals():
                        journal._interruption = failure
                    raise

    def walk_in_memory(self, graph: Graph, new_frame: NewFrame) -> Frame | None:
        """Walk the graph without a commit. None if it cannot be finished without acting or waiting."""
        self._graph, self._new_frame, self._is_in_memory = graph, new_frame, True
        try:
            frame, waiting = self._walk()
            return None if waiting or self._due() else frame
        except _NeedsCommit:
            return None
        finally:
            self._is_in_memory = False

    def abandon(self, advance: Update) -> None:
        """After a `RunFailure`: save the steps that are known, and release nothing that they have yet to do."""
        with self._committer:
            self._committer.commit(self.history.abandon(), (), self.history.row_updates(), advance)

    def _walk(self) -> tuple[Frame, Outcome | None]:
        self.history.start_walk()
        self._forget_pending()
        self.evaluator = Evaluator(self._unknown_stores)
        # Whether `_refresh` has evaluated steps again behind this walk's back.
        self._was_refreshed = False
        frame = self._new_frame(self.stores)
        frame.journal = self
        try:
            walk(self._graph, frame, self)
        except Waiting:
            return frame, self.history.walked[-1].outcome
        self.history.arrive_at(None, frame)
        return frame, None

    def _forget_pending(self) -> None:
        self._commit_is_due = False
        self.stores.held.take_from(0)
        self.stores.pretended.take_from(self._inherited_writes)
        self.stores.forget_answers()

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        history, action = self.history, node.action
        history.arrive_at(node, frame)
        if node is self._stop_at:
            raise _Arrived(frame)
        ended, begun = history.ended.get(node.name), history.begun.get(node.name)
        if ended and not ended.needs_recheck:
            self._current = ended
            return ended.outcome
        # A commit waits until the next step starts, so that the last one shares its transaction with the walk's end.
        if self._commit_is_due or (action.commits_as_it_runs and self._due()):
            self.commit()

        self._current = history.new_entry(node, frame)
        if node.flow.asks_stores:
            # The passes of a Repeat hide their own writes.
            hidden = history.hidden_from(None if action.commits_as_it_runs else ended)
            self.stores.start_step(self._current.reads, self.hidden.plus(hidden))
        earlier = ended or (begun if action.commits_as_it_runs else None)
        if earlier and earlier.needs_recheck and (outcome := self._recheck(earlier, frame)):
            return outcome
        if action.calls_out or (begun and action.commits_as_it_runs):
            self._commit_before(node, frame)
        if begun:
            self._current.reads.merge(begun.reads)
            begun.reads = self._current.reads
        outcome = self.evaluate(node, frame, begun.outcome if begun else None)
        self._commit_is_due |= bool(begun or action.calls_out)
        return self._replaced.warn_if_acted(outcome, frame)

    def _recheck(self, earlier: Entry, frame: Frame) -> Outcome | None:
        """Give the new outcome of a step that is out of date, or None if it is to run like a new one."""
        is_kept = self.history.is_final_failure(earlier)
        outcome = earlier.outcome if is_kept else attempt(frame, earlier.node.action.recheck, earlier)
        if outcome is earlier.outcome:
            earlier.is_outdated, earlier.has_stale_reads, earlier.reads = False, False, Reads()
            self._current = earlier
        return outcome and self._resume_if_running(outcome, frame)

    def evaluate(self, node: GraphNode, frame: Frame, waiting: Outcome | None) -> Outcome:
        action = node.action
        if waiting:
            return attempt(frame, action.resume, waiting.state)
        if written := self._replaced.written.get(node.name):
            return rewrites.warn_if_changed(records.unpack(written, node, self.run), frame)
        if correction := self.corrections.get(node.name):
            return attempt(frame, action.correct, correction["payload"], correction["metadata"] | {"corrected": True})
        return self._resume_if_running(self.evaluator.run(node, frame), frame)

    def _resume_if_running(self, outcome: Outcome, frame: Frame) -> Outcome:
        """A step that commits as it runs is first saved as begun."""
        if outcome.status != RUNNING:
            return outcome
        begun = replace(self._current, outcome=outcome)
        self._commit_before(begun.node, frame, begun)
        self.history.add(begun)
        self._current.step_id = begun.step_id
        outcome = attempt(frame, begun.node.action.resume, outcome.state)
        self._commit_is_due = True
        return outcome

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        history, entry = self.history, self._current
        if entry is not history.ended.get(node.name):
            entry.outcome, entry.finished_at = outcome, timezone.now()
            # A Repeat that took new values as it ran has yet to check its earlier passes against them.
            entry.is_outdated = self._was_refreshed and history.begun[node.name].is_outdated
            if node.name not in history.begun and not entry.is_final:
                entry.reads.start_expiry(entry.finished_at)
            history.add(entry)
        history.walked.append(entry)
        self.evaluator.note(outcome)
        if self._was_refreshed and outcome.status != WAITING:
            raise WalkAgain(self)
        if outcome.status == FAILED and not node.recovers:
            self._commit_is_due = True
        if entry.has_effects and not entry.is_saved:
            is_deferred = self._defers_commits()
            (self.stores.pretended if is_deferred else self.stores.held).writes += entry.outcome.writes
            self._commit_is_due |= self.releases(entry) and not is_deferred

    def _defers_commits(self) -> bool:
        """Whether steps that commit one by one share a transaction, up to the next wait, call, Repeat or failure.

        Later reads see their writes all the same. But no other run can come between a read and the writes that rest
        on it, which would leave the first of them stored and the rest stale.
        """
        if self.plan.holds_writes or self.run.dry_run:
            return False
        return self.history.has_steps_to_confirm or any(entry.reads for entry in self.history.walked)

    def releases(self, entry: Entry) -> bool:
        """Whether a step's effects commit without waiting for the run to complete."""
        return not self.holds_writes or entry.after_failure or entry.ends_its_walk or entry.outcome.status == WAITING

    def _due(self, releases_held: bool = False) -> list[Entry]:
        """List the steps whose effects the next commit releases. What was held before a failure is dropped."""
        walked = self.history.walked
        releases_held = releases_held and not any(entry.ends_its_walk for entry in walked)
        return [entry for entry in walked if entry.has_effects and (releases_held or self.releases(entry))]

    def commit(self, completes: bool = False, advance: Update | None = None, keeps_steps: bool = True) -> None:
        # Under `commit: run`, no write comes before a wait. What is held then are outputs, such as "please approve".
        waits = any(entry.outcome.status == WAITING for entry in self.history.walked[-1:])
        due = self._due(releases_held=completes or waits)
        if self._is_in_memory and due:
            raise _NeedsCommit
        if self._is_in_memory or (self.run.dry_run and not advance):
            # A dry run has nothing to lose in a crash, so it saves once, at its end.
            self._forget_pending()
            self.stores.pretended.writes += [write for entry in due for write in entry.outcome.writes]
            return
        self._check(due)
        self._save(self.history.unsaved() if keeps_steps else [], due, advance)

    def _commit_before(self, node: GraphNode, frame: Frame, begun: Entry | None = None) -> None:
        """Nothing may be unsaved, and no Store locked, while a node calls out or makes commits of its own."""
        if self._is_in_memory:
            raise _NeedsCommit
        if not self.run.dry_run:
            due = self._due(releases_held=node.is_barrier)
            self._check(due, self._current if node.action.calls_out else None)
            self._save([*self.history.unsaved(), *filter(None, [begun])], due)

    def _save(self, unsaved: list[Entry], due: list[Entry], advance: Update | None = None) -> None:
        # A step whose held effect is released is saved again, without it.
        unsaved += [entry for entry in due if entry.is_saved]
        updates = self.history.row_updates()
        if unsaved or due or updates or advance or self._committer.locked_at:
            self._committer.commit(unsaved, due, updates, advance)
            self.history.note_commit()
            self.has_rows = True
        self._forget_pending()

    def _check(self, due: list[Entry], call: Entry | None = None) -> None:
        """Check the reads that the next commit, or the `call` after it, rests on.

        If there are any, the Stores stay locked until that commit. If one is stale, this raises `WalkAgain`.
        """
        if self.run.dry_run:
            return
        history = self.history
        acts = [*due, *filter(None, [call])]
        # A failure is checked like a write, so that it is not recorded for data that has changed.
        # That of a call or a review stands in any case.
        failures = [
            each
            for each in history.unsaved()
            if each.ends_its_walk and not (each.node.action.is_barrier and each.is_final)
        ]
        writers = [*(entry for entry in due if entry.outcome.writes), *failures]
        outer_journals = self._outer_journals() if acts or failures else []
        for journal in (*outer_journals, self):
            if journal._interruption:
                raise journal._interruption
            journal.history.prepare_commit(acts=any(entry.advances_run for entry in acts))

        guards = {each for entry in (*acts, *failures) for each in guards_of(entry.node, entry in writers, history)}
        outer_guards = any(each._repeat_guards(bool(writers)) for each in outer_journals)
        has_old_inputs = any(each.has_old_inputs for each in (*outer_journals, self))
        if guards or outer_guards or has_old_inputs or self.stores.has_read:
            self._lock_and_verify(guards, outer_journals, bool(writers))

    def _lock_and_verify(self, guards: set[Entry], outer_journals: list["Journal"], writes: bool) -> None:
        was_locked = self._committer.locked_at is not None
        now, changes = self._committer.lock_all_stores(), Changes(self.plan.store_ids.values())
        for journal in outer_journals:
            if journal._mark_stale(journal._repeat_guards(writes), changes, now):
                journal._refresh()
        is_stale = self._mark_stale(guards, changes, now)
        if is_stale or not (was_locked or self.stores.is_current(changes.revisions)):
            self.history.outdate_unsaved_reads()
            raise WalkAgain(self)

    def _mark_stale(self, guards: Iterable[Entry], changes: Changes, now: datetime) -> bool:
        """Mark the steps that must be evaluated again. Returns whether there are any."""
        return mark_stale(guards, changes, now, self.history, self.ignores_own_writes)

    @property
    def has_old_inputs(self) -> bool:
        """Whether this is a pass whose Repeat has taken new values since the pass was walked."""
        return False

    def _outer_journals(self) -> list["Journal"]:
        """Outermost first."""
        return [*self.outer._outer_journals(), self.outer] if self.outer else []

    def _repeat_guards(self, writes: bool) -> list[Entry]:
        """Select the steps whose reads must be current before a pass of the running Repeat acts."""
        repeat = self.history.begun[self._current.node.name]
        earlier_passes = [repeat] if writes and repeat.node.flow.passes_share_reads and repeat.reads else []
        return [*guards_of(repeat.node, writes, self.history), *earlier_passes]

    def _refresh(self) -> None:
        """Evaluate the steps before the running Repeat again, on behalf of a pass that is about to commit.

        If the Repeat is still reached, and its inputs are the same or it can take the new ones, its passes go on. So a
        busy Store does not make it start over before each of them. Otherwise they stop, and this journal walks again.
        """
        current, reads, hidden = self._current, self.stores.reads, self.stores.hidden
        repeat, self._stop_at = self.history.begun[current.node.name], current.node
        try:
            frame = self._walk_up_to_repeat()
            if frame is None or repeat.has_stale_reads or any(entry.has_effects for entry in self.history.unsaved()):
                raise WalkAgain(self)
            if repeat.is_outdated and not self.update_repeat(frame):
                raise WalkAgain(self)
        except Interruption as interruption:
            self._interruption = interruption
            raise
        finally:
            self._current, self._stop_at = current, None
        self._forget_pending()
        self.stores.start_step(reads, hidden)
        # The frame of the walk that is under way still has the old results.
        self._was_refreshed = True

    def _walk_up_to_repeat(self) -> Frame | None:
        """Walk in memory as far as the running Repeat. None if the walk no longer gets there without acting."""
        try:
            self.walk_in_memory(self._graph, self._new_frame)
        except _Arrived as arrived:
            return arrived.frame
        return None
