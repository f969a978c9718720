"""Records passes that commit nothing. Their writes go into the run's buffer, and become the container's own.

One rule drops writes. Where they are pending, a failure rolls the buffer back: a failed pass to its own savepoint, and
a failed container to the container's. Only what a failure branch has written is kept.
"""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from loops.contract.frame import Frame, path_text
from loops.contract.graph import GraphNode
from loops.contract.outcome import FAILED, Failed, Outcome
from loops.engine.evaluation import evaluate_step
from loops.engine.passes.runner import PassRunner
from loops.engine.records.summary import Summary
from loops.engine.walker import walk
from stores.buffer import Write


class PassFormat(Protocol):
    """The form in which buffered passes are saved with the container's step."""

    def add_step(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None: ...

    def end_pass(self, frame: Frame, summary: Summary) -> None: ...

    def attach_to(self, outcome: Outcome) -> None: ...


class BufferedRecorder:
    """The `Recorder`, and the `StepLog` of each pass."""

    width = 1

    def __init__(
        self, runner: PassRunner, form: PassFormat, evaluate: Callable[[Frame], Outcome] = evaluate_step
    ) -> None:
        self.ended: dict[int, Summary] = {}
        self.begun: set[int] = set()
        self._runner, self._form, self.perform = runner, form, evaluate
        self._buffer = runner.frame.stores.buffer
        self._failure_writes: list[Write] = []
        # Each with whether it belongs to a failure branch.
        self._effects: list[tuple[bool, Any]] = []

    def run_pass(self, index: int) -> Summary:
        runner, effect_count = self._runner, len(self._effects)
        self._pass_savepoint = self._buffer.savepoint()
        frame = runner.new_frame(index, runner.new_limits(), runner.frame.stores)
        walk(runner.node.body, frame, self)
        step_has_failed, summary = frame.failure, runner.summarize(frame)
        if summary.error:
            self._effects[effect_count:] = [each for each in self._effects[effect_count:] if each[0]]
            # `collect` or `until` has failed.
            if not step_has_failed and runner.holds_writes:
                self._buffer.rollback(self._pass_savepoint)
        self._form.end_pass(frame, summary)
        return summary

    def note(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        self._form.add_step(node, outcome, frame)
        if type(outcome) is Failed:
            if frame.limits:
                frame.limits.restart_clock()
            if not node.recovers and frame.holds_writes:
                # Now, so that the failure branch does not see them.
                self._buffer.rollback(self._pass_savepoint)
        if outcome.writes and frame.is_atomic:
            self._buffer.add(outcome.writes, True)
        elif outcome.writes or outcome.effect is not None:
            self._add_effects(node, outcome, frame)

    def _add_effects(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        """Buffer the writes and the effect of a step that can be on a failure branch."""
        is_of_failure = frame.has_failed or (outcome.status == FAILED and not node.recovers)
        path, last = path_text(frame.path), self._buffer.last
        # A failure's writes commit even if the run fails, so they need an origin that a retry can recognise. Entries
        # are stored origin by origin, so all later writes need one too, to keep their order.
        if frame.has_failed or (last and last.step):
            origin = node.name, path
            outcome.writes = [msgspec.structs.replace(write, step=write.step or origin) for write in outcome.writes]
        self._buffer.add(outcome.writes, pending=self._runner.holds_writes)
        if is_of_failure:
            self._failure_writes += outcome.writes
        if outcome.effect is not None:
            self._effects.append((is_of_failure, [node.name, path, outcome.effect]))

    def flush(self) -> None:
        pass

    def finish(self, outcome: Outcome, writes: list[Write]) -> None:
        is_rolled_back = outcome.status == FAILED and self._runner.holds_writes
        outcome.writes = self._failure_writes if is_rolled_back else writes
        effects = [effect for is_of_failure, effect in self._effects if is_of_failure or not is_rolled_back]
        outcome.effect = effects or None
        self._form.attach_to(outcome)
