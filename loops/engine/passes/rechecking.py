"""Evaluates committed passes again, after a key that they read or one of their container's inputs has changed.

This happens in memory, and only for the passes that the change can reach. A pass that would now act in a new way is
reopened, and the container resumes with it.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from django.utils import timezone

from common.values.codec import fingerprint
from loops.contract.frame import Frame
from loops.contract.outcome import COMPLETED, Outcome, RowChanges, Started
from loops.engine import stale
from loops.engine.committer import delete_steps
from loops.engine.journal import Journal
from loops.engine.passes.durable import SavedPasses
from loops.engine.passes.journal import PassJournal
from loops.engine.passes.runner import PassRunner
from loops.engine.records.acts import Acts, Written, acts_of
from loops.engine.records.rows import PassRows, is_kept
from loops.engine.records.steps import StepState
from loops.engine.records.summary import Summary
from loops.models import Pass, Step
from stores.hidden import Hidden, PositionRange
from stores.reads import Changes, Reads


class PassRechecker(SavedPasses):
    def __init__(self, runner: PassRunner, earlier: StepState, has_new_inputs: bool) -> None:
        super().__init__(runner)
        self._earlier, self._has_new_inputs, self._acts = earlier, has_new_inputs, acts_of(self.frame.context)
        self._later_writes = _LaterWrites(self._acts, self.rows, list(self.ended))
        # Effects that were pending stay in the passes' rows after they have committed.
        has_effects = any(summary.effects for summary in self.ended.values())
        self._has_sent = has_effects and earlier.outcome.status == COMPLETED and earlier.outcome.effect is None
        self._unfinished = self.begun - self.ended.keys()
        self._outdated_rows: list[int] = []
        self._inserts: list[Step | Pass] = []
        self._updates: list[Callable[[], object]] = []

    def run(self) -> Outcome:
        """Return the container's new outcome. It is `Started` if some passes have yet to end."""
        runner, reads = self.runner, Reads()
        reads.merge(self._earlier.reads)
        self._gather_reads(self.ended, into=reads)
        changes, self._now = Changes(reads.revisions), timezone.now()
        ignored_run = self.frame.run.id if Journal.of(self.frame).guard.ignores_own_writes else None
        self._changed = changes.since(reads, ignored_run)

        self._gather_reads(self._recheck_all(), into=self._reads)
        self._reads.confirm(changes.revisions)
        is_done = not self._unfinished and (runner.is_stopped or runner.done == runner.items.count)
        outcome = runner.outcome() if is_done else Started(None, {"itemCount": runner.items.total})
        if self._has_sent and outcome.status != COMPLETED:
            raise stale.failure(self.frame, "would now end otherwise")
        if self._has_sent:
            outcome.effect = None
        for index in self._unfinished:
            self._updates.append(partial(self.rows.steps_in(index).filter(replaced_by=None).update, is_outdated=True))
        outdated = Pass.objects.filter(pk__in=self._outdated_rows)
        outcome.rows = RowChanges([outdated.delete, *self._updates], self._inserts)
        outcome.acted |= self._earlier.outcome.acted
        return outcome

    def _recheck_all(self) -> dict[int, Summary]:
        summaries, end, last = {}, self.runner.items.count, max(self.ended, default=-1)
        for index in sorted({*self.ended, *self._unfinished}):
            before = self.ended.get(index)
            if index >= end:
                self._drop(index)
            elif before is None:
                continue
            elif summary := before if self.runner.options.polls and index != last else self._recheck(index, before):
                summaries[index] = summary
                end = index + 1 if summary.breaks and not before.breaks else end
                self.runner.add(index, summary)
            else:
                self._outdated_rows.append(self._row_ids[index])
                self._unfinished.add(index)
        return summaries

    def _recheck(self, index: int, before: Summary) -> Summary | None:
        """Return the pass's summary as it is now, or None if the pass must be reopened."""
        needs_order, reads = self.runner.variables.need_order, self._reads_of(before)
        if not (self._has_new_inputs or reads.touched_by(self._changed) or reads.has_expired(self._now)):
            return before
        if index not in self.begun and self._has_acted(index):
            # Its steps were not kept, so there is nothing to compare with.
            before.reads = Reads().as_json()
            return self._replace_row(index, before, None)
        # What an earlier pass will leave in a shared variable is not known yet.
        if needs_order and self._outdated_rows and any(each < index for each in self._unfinished & self.ended.keys()):
            return None
        summary = self._walk_again(index, before)
        if needs_order and (summary is None or _variable_changes(summary) != _variable_changes(before)):
            self._has_new_inputs = True
        return summary

    def _walk_again(self, index: int, before: Summary) -> Summary | None:
        runner, rows = self.runner, self.rows.steps_in(index) if index in self.begun else ()
        hidden = self._hidden.plus(self._later_writes.after(index))
        journal = PassJournal(self.frame, index, rows, hidden)
        journal.known.outdate_all()
        for step in journal.known.ended.values():
            if self._has_sent and step.has_effects:
                step.mark_effects_committed()
        if limits := runner.options.new_limits and runner.options.new_limits(None):
            limits.restore(before.attempts, 0)
        frame = journal.walk_in_memory(runner.node.body, partial(runner.new_frame, index, limits))
        if frame is None or (self._has_sent and journal.pending_effects()):
            return None
        summary = journal.add_acts_and_reads(runner.summarize(frame))
        if summary.error and not before.error and self._acts.has_written(runner.node, journal.path):
            raise stale.failure(self.frame, f"its pass {index + 1} {stale.would_fail(summary.error)}")
        summary.acted |= before.acted
        summary.effects = before.effects if self._has_sent else [] if summary.error else journal.pending_effects()
        in_full = is_kept(index, summary, runner.failure_count)
        if in_full or summary.error or index in self.begun:
            unsaved = journal.known.unsaved()
            self._updates += [*journal.known.row_updates(), partial(delete_steps, unsaved)]
            for step in unsaved:
                self._updates += step.outcome.rows.updates
                self._inserts += [step.to_row(frame.run, journal.path), *step.outcome.rows.inserts]
        return self._replace_row(index, summary, frame if in_full else None)

    def _replace_row(self, index: int, summary: Summary, kept: Frame | None) -> Summary:
        row = self.rows.new_pass(index, summary, kept)
        # Ids give the order in which the passes ended.
        row.pk = self._row_ids[index]
        self._outdated_rows.append(row.pk)
        self._inserts.append(row)
        return summary

    def _drop(self, index: int) -> None:
        """Forget a pass that the container no longer makes."""
        if self._has_acted(index, after_failure_too=True):
            raise stale.failure(self.frame, f"would no longer make its pass {index + 1}")
        self._unfinished.discard(index)
        self._updates += [self.rows.passes().filter(index=index).delete, partial(self.rows.delete_within, index)]

    def _has_acted(self, index: int, after_failure_too: bool = False) -> bool:
        node, path = self.runner.node, (*self.rows.path, index)
        has_effects = index in self.ended and bool(self.ended[index].effects)
        return has_effects or self._acts.has_written(node, path) or self._acts.has_acted(node, path, after_failure_too)


def _variable_changes(summary: Summary) -> str:
    return fingerprint([summary.assigned, summary.appended])


class _LaterWrites:
    """For each ended pass, what the container has written since. The pass did not see that, and must not see it now."""

    def __init__(self, acts: Acts, rows: PassRows, ended_in_order: list[int]) -> None:
        self._run_id = rows.run.id
        self._by_store: dict[int, list[Written]] = defaultdict(list)
        for batch in acts.written_by(rows.node, rows.path):
            self._by_store[batch.store_id].append(batch)
        # By pass: the number of the last batch that was committed when it ended.
        self._last_seen: dict[int, int] = {}
        last = -1
        for index in ended_in_order:
            numbers = [batch.number for batch in acts.written_by(rows.node, (*rows.path, index))]
            self._last_seen[index] = last = max([last, *numbers])

    def after(self, index: int) -> Hidden:
        ranges = []
        for store_id, batches in self._by_store.items():
            seen = bisect_right(batches, self._last_seen[index], key=lambda batch: batch.number)
            if seen < len(batches):
                ranges.append(PositionRange(store_id, batches[seen].first, batches[-1].last))
        return Hidden(self._run_id, tuple(ranges))
