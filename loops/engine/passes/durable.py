"""Records passes that commit as they go. After a crash or a wait, only the unfinished ones are walked."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

from loops.contract.frame import Frame
from loops.contract.outcome import WAITING, Outcome, RowChanges, Suspended
from loops.engine.committer import Committer
from loops.engine.fairness import GiveWay, time_slice_of
from loops.engine.guards import RunningContainer
from loops.engine.journal import Commit, Journal
from loops.engine.passes.journal import PassJournal
from loops.engine.passes.new_inputs import refresh_inputs
from loops.engine.passes.runner import PassRunner
from loops.engine.records.rows import PassRows, is_kept
from loops.engine.records.summary import Summary
from loops.models import Pass, Step
from stores.buffer import Write
from stores.reads import Reads


class SavedPasses:
    """The passes of a container step as the database has them."""

    def __init__(self, runner: PassRunner) -> None:
        self.runner, self.frame = runner, runner.frame
        self.rows = PassRows(self.frame.run, runner.node, self.frame.path)
        # What the container's step has read, and what its passes' reads must not see.
        self._reads, self._hidden = self.frame.stores.reads, self.frame.stores.hidden
        self._body_asks_stores = any(node.flow.asks_stores for node in runner.node.body.nodes)
        # `ended` is in the order in which the passes ended.
        self.ended: dict[int, Summary] = {}
        self._suspended: dict[int, Summary] = {}
        self._row_ids: dict[int, int] = {}
        saved = self.rows.passes().order_by("id").values_list("id", "index", "status", "summary")
        for row_id, index, status, summary in saved:
            (self._suspended if status == WAITING else self.ended)[index] = Summary(**summary)
            self._row_ids[index] = row_id
        self._with_steps = self.rows.indexes_with_steps()
        self.begun = {index for index, is_current in self._with_steps.items() if is_current}

    def _reads_of(self, summary: Summary) -> Reads:
        return Reads.from_json(summary.reads) if self._body_asks_stores else Reads()

    def _gather_reads(self, summaries: dict[int, Summary], into: Reads) -> None:
        """Add the reads of passes that ended earlier. Revisions that were confirmed since then stay."""
        confirmed = dict(into.revisions)
        indexes: Iterable[int] = sorted(summaries)[-1:] if self.runner.options.polls else summaries
        for index in indexes:
            into.merge(self._reads_of(summaries[index]))
        into.confirm(confirmed)


class DurableRecorder(SavedPasses):
    """The `Recorder` that gives each pass a journal, and saves a `Pass` row with the pass's last commit."""

    def __init__(self, runner: PassRunner) -> None:
        super().__init__(runner)
        # Passes overlap only while they call or wait.
        is_ordered = runner.options.until or runner.variables.need_order or not runner.node.is_barrier
        self.width = 1 if is_ordered else runner.options.concurrency
        self._last_ended, self._has_ended_a_pass = max(self.ended, default=-1), False
        # To evaluate a pass again after a stale read, it must be known what the pass has done.
        self._may_be_rechecked = any(node.flow.asks_stores for node in self.frame.plan.graph.nodes)
        # The rows of passes that need no commit of their own. They are saved with the next progress report.
        self._unsaved: list[Step | Pass] = []
        self._gather_reads(self.ended, into=self._reads)
        Journal.of(self.frame).guard.container = RunningContainer(runner.node, partial(refresh_inputs, runner))
        self._time_slice = time_slice_of(self.frame.context)
        self._time_slice.begin()
        if not self.frame.path:
            runner.report_progress(self)

    def run_pass(self, index: int) -> Summary | datetime:
        self._give_way_if_due()
        runner, limits = self.runner, self.runner.new_limits()
        if limits and (suspended := self._suspended.get(index)):
            limits.restore(suspended.attempts, suspended.spent_ms / 1000)
        rows = self.rows.steps_in(index) if index in self._with_steps else ()
        runs_alone = self.width == 1 and index > self._last_ended
        journal = PassJournal(self.frame, index, rows, self._hidden, runs_alone)
        new_frame = partial(runner.new_frame, index, limits)
        return journal.run_with_conflict_retry(runner.node.body, new_frame, partial(self._commit, journal))

    def _give_way_if_due(self) -> None:
        """End the attempt before a pass begins, if other runs need its thread. It must have made progress first."""
        outer = self.frame.limits
        if self._has_ended_a_pass and (outer is None or outer.can_start_over) and self._time_slice.should_give_way():
            self.runner.report_progress(self)
            raise GiveWay

    def _commit(self, journal: PassJournal, frame: Frame, suspended: Suspended | None) -> Summary | datetime:
        """Save a pass that has ended or suspended. Return its summary, or when to resume it."""
        index, limits = frame.path[-1], frame.limits
        updates = [self.rows.passes().filter(index=index).delete] if index in self._suspended else []
        if suspended:
            assert suspended.wake_at, "A node that waits for a person cannot be in a pass."
            summary = Summary(limits.tries, int(limits.seconds_spent * 1000)) if limits else Summary()
            row = self.rows.new_pass(index, self._add_acts_and_reads(journal, summary))
            row.status = WAITING
            journal.commit(Commit(include_pending=True, changes=RowChanges(updates, [row])))
            self._suspended[index], self._with_steps[index] = summary, True
            return suspended.wake_at
        summary = self._add_acts_and_reads(journal, self.runner.summarize(frame))
        self._has_ended_a_pass = True
        summary.effects = [] if summary.error else journal.pending_effects()
        in_full, steps = is_kept(index, summary, self.runner.failure_count), journal.known.walked
        row = self.rows.new_pass(index, summary, frame if in_full else None)
        if not journal.needs_commit():
            self._unsaved += [row, *(step.to_row(frame.run, journal.path) for step in steps if in_full)]
            return summary
        has_acts_to_compare = self._may_be_rechecked and any(step.is_irreversible or step.has_effects for step in steps)
        # A failed pass needs its steps for a retry.
        keeps_steps = in_full or bool(summary.error) or has_acts_to_compare
        dropped = [partial(self.rows.delete_within, index)] if journal.has_rows and not keeps_steps else []
        journal.commit(Commit(changes=RowChanges([*updates, *dropped], [row]), keeps_steps=keeps_steps))
        return summary

    def _add_acts_and_reads(self, journal: PassJournal, summary: Summary) -> Summary:
        """Add these to a pass's summary, and count its reads among the container's."""
        journal.add_acts_and_reads(summary)
        if self._body_asks_stores and self.runner.options.polls:
            self._reads.clear()
        self._reads.merge(self._reads_of(summary))
        return summary

    def flush(self) -> None:
        if self._unsaved:
            with Committer(self.frame.context, ()) as committer:
                committer.commit((), (), RowChanges(inserts=self._unsaved))
            self._unsaved = []

    def finish(self, outcome: Outcome, writes: list[Write]) -> None:
        self.runner.report_progress(self)
