"""Runs passes that commit nothing: under `commit: run`, and in a dry run. The Repeat is then one step, like a Loop."""

from typing import Any

import msgspec
from django.db.models import Model
from django.utils import timezone

from common.faults import fault_point
from loops.contract.frame import Frame
from loops.contract.graph import GraphNode
from loops.contract.outcome import FAILED, Outcome
from loops.engine.checkpoint import step_of
from loops.engine.entry import Entry
from loops.engine.evaluator import Evaluator
from loops.engine.walker import walk
from loops.nodes.repeat.passes import Passes
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.ticker import Ticker
from stores.buffer import Write
from stores.view import HeldWrites


class _PassLog:
    def __init__(self, layer: HeldWrites, path: str, evaluator: Evaluator) -> None:
        self.layer, self.path, self.evaluator = layer, path, evaluator
        self.entries: list[Entry] = []
        self._mark = len(layer.writes)

    def perform(self, node: GraphNode, frame: Frame) -> Outcome:
        self._started_at = timezone.now()
        outcome = self.evaluator.run(node, frame)
        if outcome.status == FAILED and frame.attempts:
            frame.attempts.restart_clock()
        return outcome

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        self.evaluator.note(outcome)
        if outcome.status == FAILED and not node.recovers and frame.holds_writes:
            # Now, so that the failure branch does not count them.
            self.layer.take_from(self._mark)
        # A failure's writes commit even if the run fails, so they need an origin that a retry can recognise.
        # Entries are stored origin by origin, so all later writes need one too, to keep their order.
        if frame.has_failed or (self.layer.writes and self.layer.writes[-1].step):
            step = node.name, self.path
            outcome.writes = [msgspec.structs.replace(write, step=write.step or step) for write in outcome.writes]
        self.layer.writes += outcome.writes
        self.entries.append(Entry(node, outcome, self._started_at, timezone.now(), frame.has_failed))


class HoldingPasses:
    def __init__(self, passes: Passes) -> None:
        self.passes, self.frame = passes, passes.frame
        run, stores = self.frame.run, self.frame.stores
        self.rows = Rows(run, self.frame.node, self.frame.path)
        # A dry run of steps that commit one by one shows each write to all later reads.
        self._layer = stores.held if self.frame.holds_writes else stores.pretended
        self._evaluator = Evaluator(self.frame.passed_over)
        self._kept: list[Model] = []
        self._effects: list[Any] = []
        # What a failure has led to. It outlasts the failure of its pass, and of the Repeat.
        self._failure_writes: list[Write] = []
        self._failure_effects: list[Any] = []

    def run(self) -> Outcome:
        passes, ticker, mark = self.passes, Ticker(self.passes), len(self._layer.writes)
        try:
            while passes.done < passes.items.count and not passes.is_stopped:
                self._perform(passes.done)
                if ticker.is_due():
                    ticker.tick(passes.done)
        finally:
            writes = self._layer.take_from(mark)
        outcome = passes.outcome()
        drops = outcome.status == FAILED and self.frame.holds_writes
        outcome.writes = self._failure_writes if drops else writes
        outcome.effect = (self._failure_effects if drops else self._effects) or None
        outcome.rows = self._kept
        return outcome

    def _perform(self, index: int) -> None:
        run, mark = self.frame.run, len(self._layer.writes)
        attempts = self.passes.config.attempts_within(self.frame.attempts)
        frame = self.passes.new_frame(index, attempts, self.frame.stores, in_memory=True)
        log = _PassLog(self._layer, self.rows.path_of(index), self._evaluator)
        walk(self.frame.node.body, frame, log)
        summary = self.passes.summarize(frame, log.evaluator.passed_over)

        lasting = [entry for entry in log.entries if entry.after_failure or entry.ends_its_walk]
        self._failure_writes += [write for entry in lasting for write in entry.outcome.writes]
        self._failure_effects += _effects(lasting, log.path)
        self._effects += _effects(lasting if summary.error else log.entries, log.path)
        # No step has failed, but `collect` or `until`.
        if summary.error and not lasting and self.frame.holds_writes:
            self._layer.take_from(mark)
        if self.passes.is_kept(index, summary):
            self._kept.append(self.rows.new_pass(index, summary.status, summary, self.passes.item_of(frame)))
            for entry in log.entries:
                entry.outcome = msgspec.structs.replace(entry.outcome, effect=None)
                self._kept += [step_of(entry, run, frame.plan, log.path), *entry.outcome.rows]
        self.passes.add(index, summary)
        fault_point("after_pass")


def _effects(entries: list[Entry], path: str) -> list[Any]:
    return [[entry.node.name, path, entry.outcome.effect] for entry in entries if entry.outcome.effect is not None]
