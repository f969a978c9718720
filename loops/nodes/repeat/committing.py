"""Runs passes that commit as they go. After a crash or a wait, only the unfinished ones are walked."""

from datetime import datetime
from functools import partial

from django.db.models import Model

from common.faults import fault_point
from loops.contract.frame import Frame
from loops.contract.outcome import WAITING, Outcome
from loops.engine.attempts import Attempts
from loops.engine.checkpoint import Committer, save_rows, step_of
from loops.models import Pass
from loops.nodes.repeat.journal import PassJournal
from loops.nodes.repeat.new_inputs import hand_to_passes
from loops.nodes.repeat.passes import Passes
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.summary import Summary
from loops.nodes.repeat.ticker import Ticker
from loops.nodes.repeat.window import Window


class CommittingPasses:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.frame = passes, passes.frame
        self.rows = Rows(self.frame.run, self.frame.node, self.frame.path)
        self._ended: dict[int, Summary] = {}
        self._waited: dict[int, Summary] = {}
        for index, status, summary in self.rows.passes().values_list("index", "status", "summary"):
            (self._waited if status == WAITING else self._ended)[index] = Summary(**summary)
        self._with_steps = self.rows.indexes_with_steps()
        self._last_ended = max(self._ended, default=-1)
        passes.gather_reads(self._ended, into=passes.reads)
        # To evaluate a pass again after a stale read, it must be known what the pass has done.
        self._may_be_rechecked = any(node.flow.asks_stores for node in self.frame.plan.graph.nodes)
        # Passes that left no trace need no commit of their own. A crash before the next tick only repeats them.
        self._unsaved: list[Model] = []
        self._ticker = Ticker(passes)

    @property
    def _width(self) -> int:
        return self.passes.width if self.frame.node.is_barrier else 1

    def run(self) -> Outcome:
        passes = self.passes
        assert self.frame.journal
        self.frame.journal.update_repeat = partial(hand_to_passes, passes)
        if not self.frame.path:
            self._tick()
        with Window(self.frame.run, self._width, self._perform) as window:
            has_ended = self._begin_all(window) and window.drain()
        self._tick()
        return passes.outcome() if has_ended else passes.waiting(window.wake_at)

    def _begin_all(self, window: Window) -> bool:
        """False if the passes that have begun all wait, and leave no room for the next."""
        begun = {index for index, is_current in self._with_steps.items() if is_current}
        last_known = max([*self._ended, *begun], default=-1)
        for index in range(self.passes.items.count):
            if index in self._ended:
                self.passes.add(index, self._ended.pop(index))
            elif not window.make_room():
                return False
            # A pass that has begun is seen to its end, whatever became of the others.
            elif not self.passes.is_stopped or index in begun:
                window.begin(index)
            elif index > last_known:
                break
        return True

    def _perform(self, index: int) -> datetime | None:
        attempts = self.passes.config.attempts_within(self.frame.attempts)
        if waited := self._waited.get(index):
            attempts.go_on_from(waited.attempts, waited.spent_ms / 1000)
        steps = self.rows.steps_in(index) if index in self._with_steps else ()
        runs_alone = self._width == 1 and index > self._last_ended
        journal = PassJournal(self.passes, self.rows.path_of(index), steps, runs_alone)
        new_frame = partial(self.passes.new_frame, index, attempts)
        summary, wake_at = journal.settle(self.frame.node.body, new_frame, partial(self._end, journal, attempts))
        if wake_at:
            self._waited[index], self._with_steps[index] = summary, True
        else:
            self.passes.add(index, summary)
            fault_point("after_pass")
        if self._ticker.is_due() or self.frame.node.is_barrier:
            self._tick()
        return wake_at

    def _end(
        self, journal: PassJournal, attempts: Attempts, frame: Frame, waiting: Outcome | None
    ) -> tuple[Summary, datetime | None]:
        index = frame.path[-1]
        if waiting:
            summary = Summary(attempts.count, int(attempts.spent * 1000), acted=journal.has_acted)
            self.passes.note_reads(summary, journal.reads())
            journal.commit(advance=partial(self._save, self.rows.new_pass(index, WAITING, summary)))
            return summary, waiting.wake_at
        summary = journal.summarize(frame)
        self.passes.note_reads(summary, journal.reads())
        is_kept = self.passes.is_kept(index, summary)
        row = self.rows.new_pass(index, summary.status, summary, self.passes.item_of(frame) if is_kept else None)
        if (entries := journal.without_trace()) is None:
            # A failed pass needs its steps for a retry.
            keeps_steps = is_kept or bool(summary.error) or (self._may_be_rechecked and journal.has_final_steps)
            drops_steps = journal.has_rows and not keeps_steps
            journal.commit(advance=partial(self._save, row, drops_steps), keeps_steps=keeps_steps)
        else:
            self._unsaved.append(row)
            self._unsaved += (step_of(entry, frame.run, frame.plan, journal.path) for entry in entries if is_kept)
        return summary, None

    def _save(self, row: Pass, drops_steps: bool = False) -> None:
        if row.index in self._waited:
            self.rows.passes().filter(index=row.index).delete()
        if drops_steps:
            self.rows.all_steps(row.index).delete()
            self.rows.all_passes(row.index).delete()
        row.save(force_insert=True)

    def _tick(self) -> None:
        if self._unsaved:
            with Committer(self.frame.run, self.frame.plan, "") as committer:
                committer.commit(advance=partial(save_rows, self._unsaved))
            self._unsaved = []
        self._ticker.tick(self.passes.done + len(self._ended))
