"""The one loop over a container's passes."""

import math
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, Protocol

from common.faults import fault_point
from loops.contract.frame import Findings, Frame, scope_value
from loops.contract.outcome import Error, Finding, Outcome, Suspended
from loops.contract.pass_limits import PassLimits
from loops.engine import fence
from loops.engine.evaluation import TOO_MANY_WRITES
from loops.engine.passes.options import Items, PassOptions
from loops.engine.passes.variables import SharedVariables
from loops.engine.passes.window import Window
from loops.engine.records.summary import Summary
from loops.engine.watchdog import Watchdog
from loops.expressions.errors import ExpressionError
from loops.expressions.sizes import measure
from stores.buffer import Write
from stores.view import StoreView

_PROGRESS_SECONDS = 0.2


class Recorder(Protocol):
    """Decides what becomes of a pass's steps and writes."""

    # The passes that an earlier attempt has ended, and those that it has only begun.
    ended: dict[int, Summary]
    begun: set[int]
    # How many passes may be under way at once.
    width: int

    def run_pass(self, index: int) -> Summary | datetime:
        """Walk a pass, and return its summary. If it waits instead, return until when."""

    def flush(self) -> None:
        """Save what can be saved of the passes so far."""

    def finish(self, outcome: Outcome, writes: list[Write]) -> None:
        """Complete the container's outcome. `writes` are those that its passes have left in the buffer."""


class PassRunner:
    """Runs one container step: it builds each pass's frame, and adds up the passes' results in their order."""

    def __init__(self, frame: Frame, items: Items, options: PassOptions) -> None:
        self.frame, self.node, self.items, self.options = frame, frame.node, items, options
        self.is_atomic = frame.node.is_atomic
        # Whether the container's writes are dropped if it fails.
        self.holds_writes = self.is_atomic or frame.holds_writes
        self.variables = SharedVariables(frame.node, frame.scope["vars"])
        self.failure_count, self.is_stopped = 0, False
        self._scope, self._unknown, self._metadata = frame.scope, set(frame.unknown), {"itemCount": items.total}
        self._outer_failure = frame.nearest_failure
        self._findings = Findings(frame.scope["run"]["findings"])
        # The passes that have been added up, in their order. An atomic container's payload does not list them.
        self._listed: list[dict[str, Any] | None] = []
        # The passes that ended before an earlier one did.
        self._out_of_order: dict[int, Summary] = {}
        self._effects: list[Any] = []
        self._error: Error | None = None
        self._unlisted_findings = self._result_bytes = 0
        self._acted = False
        # After a pass that may call, a cancel must be noticed before the next one calls.
        may_call = self.node.is_barrier and not frame.context.policy.buffers_passes(frame)
        self._progress_seconds = 0 if may_call else _PROGRESS_SECONDS
        self._next_progress = math.inf if frame.context.is_trial else time.monotonic() + self._progress_seconds
        self.watchdog = Watchdog(frame.context)
        if items.omitted:
            message = f"Only the first {items.count} of {items.count + items.omitted} passes ran (maxIterations)."
            self._findings.own.append(frame.finding("warning", message))

    @property
    def done(self) -> int:
        return len(self._listed) + len(self._out_of_order)

    def run(self, recorder: Recorder, shortcut: Callable[[], int] = lambda: 0) -> Outcome:
        """Run the passes until all have ended, one has stopped the container, or all that are under way wait.

        An atomic container's `shortcut` may do its first passes, if they add nothing but writes. It returns how many.
        """
        buffer, savepoint = self.frame.stores.buffer, self.frame.stores.buffer.savepoint()
        try:
            self._listed += [None] * shortcut()
            with Window(self.frame.context, recorder.width, partial(self._run_pass, recorder)) as window:
                has_ended = self._begin_all(window, recorder) and window.drain()
        finally:
            writes = buffer.rollback(savepoint)
        outcome = self.outcome() if has_ended else Suspended(None, self._metadata, wake_at=window.wake_at)
        outcome.acted = self._acted
        recorder.finish(outcome, writes)
        return outcome

    def _begin_all(self, window: Window, recorder: Recorder) -> bool:
        """Begin each pass in turn. Return False if the waiting ones leave no room for the next."""
        last_known = max([*recorder.ended, *recorder.begun], default=-1)
        for index in range(len(self._listed), self.items.count):
            if index in recorder.ended:
                self.add(index, recorder.ended.pop(index))
            elif not window.make_room():
                return False
            # A pass that has begun runs to its end, whatever became of the others.
            elif not self.is_stopped or index in recorder.begun:
                window.begin(index)
            elif index > last_known:
                break
        return True

    def _run_pass(self, recorder: Recorder, index: int) -> datetime | None:
        result = recorder.run_pass(index)
        if isinstance(result, Summary):
            self.add(index, result)
            fault_point("after_item" if self.is_atomic else "after_pass")
        # An atomic container is one step, so it has a step's time limit, and no progress to show.
        if self.is_atomic:
            self.watchdog.check()
        elif time.monotonic() >= self._next_progress:
            self.report_progress(recorder)
        return None if isinstance(result, Summary) else result

    def new_limits(self) -> PassLimits | None:
        return self.options.new_limits(self.frame.limits) if self.options.new_limits else None

    def new_frame(self, index: int, limits: PassLimits | None, stores: StoreView) -> Frame:
        """Build a pass's frame. It has its own copy of the scope, so it sees no node of another pass."""
        outer, scope, variables = self.frame, self._scope.copy(), self.variables.for_a_pass()
        scope["run"], scope["vars"] = scope["run"] | {"findings": Findings(self._findings)}, variables
        scope[self.node.name] = scope_value(self.items.payload(index), self._metadata)
        frame = Frame(outer.context, stores, scope, (*outer.path, index), self.node.body.nodes[0], None, self._unknown)
        frame.limits, frame.outer_failure = limits, self._outer_failure
        frame.is_atomic, frame.variables_at_start = self.is_atomic, variables
        return frame

    def take_inputs(self, frame: Frame) -> None:
        """From now on, give the passes this frame's results of the steps before the container."""
        self._scope = dict(frame.scope)
        self.variables.update_unchanged(frame.scope["vars"], frame.node.variables_set)

    def summarize(self, frame: Frame) -> Summary:
        """Sum up a pass that has been walked to its end."""
        summary = Summary(frame.limits.tries if frame.limits else 1)
        if self.options.collect or self.options.until:
            self._evaluate_after_pass(frame, summary)
        summary.error, summary.findings = frame.failure, frame.scope["run"]["findings"].own
        if error := frame.failure:
            # Every bad item must be among the findings, whatever it failed of.
            if not any(each["severity"] == "error" and each["node"] == error["node"] for each in summary.findings):
                summary.findings.append(_as_finding(error))
            # `onError` cannot waive a limit of the run, or of an enclosing pass.
            is_late = frame.limits is not None and frame.limits.outer_is_out_of_time
            summary.is_fatal = is_late or error["code"] == TOO_MANY_WRITES
        if self.variables.can_change:
            summary.assigned, summary.appended = self.variables.changes(frame.variables_at_start or {}, frame.scope)
        if frame.unknown:
            self.frame.unknown |= frame.unknown
            # An atomic container's payload holds those of its whole body.
            if self.is_atomic and any(node.name in frame.unknown for node in self.node.body.nodes):
                self.frame.unknown.add(self.node.name)
        return summary

    def _evaluate_after_pass(self, frame: Frame, summary: Summary) -> None:
        collect, until = None if frame.failure else self.options.collect, self.options.until
        try:
            if collect and frame.unknown and not collect.names.isdisjoint(frame.unknown):
                self.frame.unknown.add(self.node.name)
            elif collect:
                summary.result = collect.evaluate(frame.scope)
            if until and frame.unknown and not until.names.isdisjoint(frame.unknown):
                # How many passes there would be is not known, and so neither is what they add up to.
                summary.breaks = self.items.is_open
                self.frame.unknown.update(name for node in self.node.with_body() for name in node.result_names)
            elif until:
                summary.breaks = until.holds(frame.scope)
        except ExpressionError as error:
            # After a failure, `until` may read a node that the pass has not reached. It is then not met.
            frame.node, summary.result = self.node, None
            frame.fail(frame.failed("expression_error", str(error)).error)

    def add(self, index: int, summary: Summary) -> None:
        """Add a pass's summary. Passes may come in any order."""
        self._acted |= summary.acted
        self.is_stopped |= summary.breaks
        if summary.error:
            self.failure_count += 1
            self.is_stopped |= summary.is_fatal or self.options.on_error == "stop"
        if index > len(self._listed):
            self._out_of_order[index] = summary
            return
        self._accumulate(index, summary)
        while self._out_of_order and len(self._listed) in self._out_of_order:
            self._accumulate(len(self._listed), self._out_of_order.pop(len(self._listed)))

    def _accumulate(self, index: int, summary: Summary) -> None:
        findings: list[Finding] = summary.findings
        if summary.error and self.options.on_error == "continue" and not summary.is_fatal:
            findings = [finding | {"severity": "warning"} for finding in findings]
        else:
            self._error = self._error or summary.error
        if findings:
            limit = self.options.max_findings
            room = len(findings) if limit is None else max(0, limit - len(self._findings.own))
            self._findings.own += findings[:room]
            self._unlisted_findings += len(findings[room:])
        if self.is_atomic:
            self._listed.append(None)
        else:
            self._listed.append(summary.describe(index, None if self.items.are_pages else self.items.at(index)))
            self._effects += summary.effects
        if self.options.collect:
            self._result_bytes = measure((summary.result,), self._result_bytes)
        if summary.assigned or summary.appended:
            self.variables.apply(summary.assigned, summary.appended)

    def outcome(self) -> Outcome:
        """Build the container's outcome from the passes that have ended."""
        for index in sorted(self._out_of_order):
            self._accumulate(index, self._out_of_order.pop(index))
        findings = self._findings.own
        if self._unlisted_findings:
            message = f"{self._unlisted_findings} more findings are not listed; the limit is {len(findings)}."
            findings.append(self.frame.finding("warning", message))
        count = len(self._listed) if self.items.is_open else self.items.count
        metadata = {
            "itemCount": count,
            "successCount": len(self._listed) - self.failure_count,
            "errorCount": self.failure_count,
            "omittedCount": self.items.omitted,
            "isEmpty": count == 0,
        }
        payload = {"passes": self._listed}
        # Variables share the fate of the writes.
        variables = self.variables.changed(after_rollback=self.holds_writes and self._error is not None)
        outcome = Outcome(payload, metadata, findings, variables, acted=self._acted, compact=payload)
        if self._error:
            return outcome.as_failed(self._error)
        outcome.effect = self._effects or None
        return outcome

    def report_progress(self, recorder: Recorder) -> None:
        """Save how far a top-level container has come. This also stops an attempt whose run was cancelled."""
        recorder.flush()
        self._next_progress, done = time.monotonic() + self._progress_seconds, self.done + len(recorder.ended)
        if self.frame.path:
            fence.check(self.frame.run)
        else:
            fence.save_progress(self.frame.run, {"node": self.node.name, "done": done, "total": self.items.total})


def _as_finding(error: Error) -> Finding:
    place: Any = {key: value for key, value in error.items() if key not in ("code", "message")}
    return {"severity": "error", **place, "field": None, "message": error["message"]}  # type: ignore[typeddict-item]
