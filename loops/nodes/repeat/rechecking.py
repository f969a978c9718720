"""Evaluates a committing Repeat's ended passes again, after a key that they read or one of its inputs has changed.

This happens in memory, and only for the passes that the change can reach. A pass that would now act in a new way is
reopened, and the Repeat resumes with it.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import partial

from django.db.models import Model
from django.utils import timezone

from loops.contract.frame import path_text
from loops.contract.outcome import COMPLETED, RUNNING, WAITING, Outcome, RunFailure
from loops.engine import stale
from loops.engine.checkpoint import Update, delete_steps, step_of
from loops.engine.entry import Entry
from loops.engine.own_writes import OwnWrites, Written
from loops.models import Pass
from loops.nodes.repeat.journal import PassJournal
from loops.nodes.repeat.passes import Passes
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.summary import Summary
from stores.hidden import Hidden, Stretch
from stores.reads import Changes, Reads


class RecheckedPasses:
    def __init__(self, passes: Passes, earlier: Entry, has_new_inputs: bool) -> None:
        self.passes, self.frame, self._earlier = passes, passes.frame, earlier
        self.rows = Rows(self.frame.run, self.frame.node, self.frame.path)
        self._has_new_inputs = has_new_inputs
        # In the order in which they ended.
        ended = list(self.rows.passes().exclude(status=WAITING).order_by("id").values_list("id", "index", "summary"))
        self._row_ids = {index: row_id for row_id, index, _ in ended}
        self._ended = {index: Summary(**summary) for _, index, summary in ended}
        self._with_steps = {index for index, is_current in self.rows.indexes_with_steps().items() if is_current}
        self._own = OwnWrites.of(self.frame.run)
        self._later_writes = _LaterWrites(self._own, self.rows, list(self._ended))
        # Outputs that `commit: run` held stay in the passes' rows after they were sent.
        has_effects = any(summary.effects for summary in self._ended.values())
        self._has_sent = has_effects and earlier.outcome.status == COMPLETED and earlier.outcome.effect is None
        self._unfinished = self._with_steps - self._ended.keys()
        self._outdated_rows: list[int] = []
        self._new_rows: list[Model] = []
        self._updates: list[Update] = []

    def run(self) -> Outcome:
        """Give the Repeat's new outcome. It is RUNNING if some passes have yet to end."""
        passes, reads = self.passes, Reads()
        reads.merge(self._earlier.reads)
        passes.gather_reads(self._ended, into=reads)
        changes, self._now = Changes(reads.revisions), timezone.now()
        assert self.frame.journal
        self._changed = changes.since(reads, self.frame.run.id if self.frame.journal.ignores_own_writes else None)

        summaries = self._recheck_all()
        passes.gather_reads(summaries, into=passes.reads)
        passes.reads.confirm(changes.revisions)
        is_done = not self._unfinished and (passes.is_stopped or passes.done == passes.items.count)
        outcome = passes.outcome() if is_done else Outcome(None, {"itemCount": passes.items.total}, RUNNING)
        if self._has_sent and outcome.status != COMPLETED:
            raise self._stale("would now end otherwise")
        if self._has_sent:
            outcome.effect = None
        for index in self._unfinished:
            self._updates.append(partial(self.rows.steps_in(index).filter(replaced_by=None).update, is_outdated=True))
        outcome.updates = [Pass.objects.filter(pk__in=self._outdated_rows).delete, *self._updates]
        outcome.rows = self._new_rows
        outcome.acted |= self._earlier.outcome.acted
        return outcome

    def _recheck_all(self) -> dict[int, Summary]:
        passes, summaries, end = self.passes, {}, self.passes.items.count
        last = max(self._ended, default=-1)
        for index in sorted({*self._ended, *self._unfinished}):
            before = self._ended.get(index)
            if index >= end:
                self._drop(index)
            elif before is None:
                continue
            elif passes.config.polls(self.frame.node) and index != last:
                summaries[index] = before
            elif summary := self._recheck(index, before):
                summaries[index] = summary
                end = index + 1 if summary.breaks and not before.breaks else end
            else:
                self._outdated_rows.append(self._row_ids[index])
                self._unfinished.add(index)
            if index in summaries:
                passes.add(index, summaries[index])
        return summaries

    def _recheck(self, index: int, before: Summary) -> Summary | None:
        """Give the pass's summary as it is now, or None if the pass must be reopened."""
        needs_order, reads = self.passes.variables.need_order, self.passes.reads_of(before)
        if not (self._has_new_inputs or reads.touched_by(self._changed) or reads.has_expired(self._now)):
            return before
        if index not in self._with_steps and self._has_acted(index):
            # Its steps were not kept, so there is nothing to compare with.
            return self._replace_row(index, before, Reads(), None)
        # What an earlier pass will leave in a shared variable is not known yet.
        if needs_order and self._outdated_rows and any(each < index for each in self._unfinished & self._ended.keys()):
            return None
        summary = self._walk_again(index, before)
        if needs_order and (summary is None or not summary.changes_variables_like(before)):
            self._has_new_inputs = True
        return summary

    def _walk_again(self, index: int, before: Summary) -> Summary | None:
        passes, run = self.passes, self.frame.run
        steps = self.rows.steps_in(index) if index in self._with_steps else ()
        journal = PassJournal(passes, self.rows.path_of(index), steps)
        journal.hidden = journal.hidden.plus(self._later_writes.after(index))
        journal.outdate_all(effects_are_sent=self._has_sent)
        attempts = passes.config.attempts_within(None)
        attempts.go_on_from(before.attempts, 0)
        frame = journal.walk_in_memory(self.frame.node.body, partial(passes.new_frame, index, attempts))
        if frame is None or (self._has_sent and journal.held_effects()):
            return None
        summary = journal.summarize(frame)
        if summary.error and not before.error and self._own.has_written(self.frame.node, journal.path):
            raise self._stale(f"its pass {index + 1} {stale.would_fail(summary.error)}")
        summary.acted |= before.acted
        if self._has_sent:
            summary.effects = before.effects
        is_kept = passes.is_kept(index, summary)
        if is_kept or summary.error or index in self._with_steps:
            unsaved = journal.history.unsaved()
            self._updates += journal.history.row_updates()
            self._updates.append(partial(delete_steps, [entry.step_id for entry in unsaved if entry.step_id]))
            for entry in unsaved:
                self._updates += entry.outcome.updates
                self._new_rows += [step_of(entry, run, frame.plan, journal.path), *entry.outcome.rows]
        return self._replace_row(index, summary, journal.reads(), passes.item_of(frame) if is_kept else None)

    def _replace_row(self, index: int, summary: Summary, reads: Reads, item: bytes | None) -> Summary:
        summary.reads = reads.as_json()
        row = self.rows.new_pass(index, summary.status, summary, item)
        # Ids give the order in which the passes ended.
        row.pk = self._row_ids[index]
        self._outdated_rows.append(row.pk)
        self._new_rows.append(row)
        return summary

    def _drop(self, index: int) -> None:
        """Forget a pass that the Repeat no longer makes."""
        if self._has_acted(index) or self.rows.all_steps(index).filter(acted=True).exists():
            raise self._stale(f"would no longer make its pass {index + 1}")
        self._unfinished.discard(index)
        rows = self.rows.passes().filter(index=index), self.rows.all_passes(index), self.rows.all_steps(index)
        self._updates += (each.delete for each in rows)

    def _has_acted(self, index: int) -> bool:
        summary = self._ended.get(index, Summary())
        return (
            summary.acted or bool(summary.effects) or self._own.has_written(self.frame.node, self.rows.path_of(index))
        )

    def _stale(self, consequence: str) -> RunFailure:
        return stale.failure(self.frame.run, self.frame.node, self.frame.path, consequence)


class _LaterWrites:
    """For each ended pass, what the Repeat has written since. The pass did not see that, and must not see it now."""

    def __init__(self, own: OwnWrites, rows: Rows, ended_in_order: list[int]) -> None:
        self._run_id = rows.run.id
        self._by_store: dict[int, list[Written]] = defaultdict(list)
        for batch in own.written_by(rows.node, path_text(rows.path)):
            self._by_store[batch.store_id].append(batch)
        # By pass: the number of the last batch that was committed when it ended.
        self._last_seen: dict[int, int] = {}
        last = -1
        for index in ended_in_order:
            numbers = [batch.number for batch in own.written_by(rows.node, rows.path_of(index))]
            self._last_seen[index] = last = max([last, *numbers])

    def after(self, index: int) -> Hidden:
        stretches = []
        for store_id, batches in self._by_store.items():
            seen = bisect_right(batches, self._last_seen[index], key=lambda batch: batch.number)
            if seen < len(batches):
                stretches.append(Stretch(store_id, batches[seen].first, batches[-1].last))
        return Hidden(self._run_id, tuple(stretches))
