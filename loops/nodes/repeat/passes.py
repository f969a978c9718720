"""One Repeat step while it runs: it makes each pass's frame, and adds the passes up in their order."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from common.values.codec import encode
from loops.contract.fields import Expression
from loops.contract.frame import Frame, entry, reported
from loops.contract.outcome import FAILED, WAITING, Error, Finding, Outcome
from loops.engine.attempts import Attempts
from loops.engine.evaluator import TOO_MANY_WRITES
from loops.expressions.errors import ExpressionError
from loops.expressions.sizes import measure
from loops.nodes.repeat.config import RepeatConfig
from loops.nodes.repeat.items import Items
from loops.nodes.repeat.summary import Summary
from loops.nodes.repeat.variables import SharedVariables
from stores.reads import Reads
from stores.view import StoreView

KEPT_PASSES, KEPT_FAILURES = 100, 1_000
# Pages of a Store could bring millions.
MAX_FINDINGS = 50_000


class Passes:
    def __init__(self, config: RepeatConfig, frame: Frame, items: Items) -> None:
        self.config, self.frame, self.items = config, frame, items
        self.variables = SharedVariables(frame.node, frame.scope["vars"])
        self._scope, self._findings = frame.inner_scope()
        # What the step has read, and what its passes' reads must not see.
        self.reads, self.hidden = frame.stores.reads, frame.stores.hidden
        self._body_asks_stores = any(node.flow.asks_stores for node in frame.node.body.nodes)
        self._polls = config.polls(frame.node)
        self._listed: list[dict[str, Any]] = []
        # Those that ended before an earlier one did.
        self._ahead: dict[int, Summary] = {}
        self._effects: list[Any] = []
        self._passed_over: set[str] = set()
        self._error: Error | None = None
        self._failures = self._unlisted_findings = self._result_bytes = 0
        self._acted = False
        self.is_stopped = False
        # Counts the calls of `take_inputs`.
        self.inputs_version = 0
        if items.omitted:
            message = f"Only the first {items.count} of {items.count + items.omitted} passes ran (maxIterations)."
            self._findings.append(frame.finding("warning", message))

    @property
    def done(self) -> int:
        return len(self._listed) + len(self._ahead)

    @property
    def width(self) -> int:
        """How many passes may have begun and not ended."""
        return 1 if self.config.until or self.variables.need_order else self.config.concurrency

    def take_inputs(self, frame: Frame) -> None:
        """From now on, give the passes these results of the steps before the Repeat."""
        self._scope = frame.scope | {"run": self._scope["run"]}
        self.variables.update_unchanged(frame.scope["vars"], frame.node.variables_set)
        self.inputs_version += 1

    def new_frame(self, index: int, attempts: Attempts, stores: StoreView, in_memory: bool = False) -> Frame:
        outer = self.frame
        scope = self._scope | {"vars": self.variables.for_a_pass()}
        scope[outer.node.name] = entry(self.items.payload(index), {"itemCount": self.items.total})
        frame = Frame(outer.run, outer.plan, stores, scope, (*outer.path, index), outer.node.body.nodes[0])
        frame.scope, _ = frame.inner_scope()
        frame.attempts, frame.outer_failure, frame.in_memory = attempts, outer.nearest_failure, in_memory
        frame.shared_at_start = scope["vars"]
        return frame

    def summarize(self, frame: Frame, passed_over: Collection[str] = ()) -> Summary:
        """Of a pass that has been walked to its end. `passed_over` names what a dry run has left without a value."""
        assert frame.attempts
        summary = Summary(frame.attempts.count)
        self._conclude(frame, summary, passed_over)
        summary.error, summary.findings = frame.failure, frame.scope["run"]["findings"].own
        if frame.failure:
            summary.findings += reported(frame.failure, summary.findings)
            # A limit of the run, or of a pass around this one, is not this Repeat's to pass over.
            summary.is_fatal = frame.failure["code"] == TOO_MANY_WRITES or frame.attempts.outer_is_out_of_time
        summary.assigned, summary.appended = self.variables.changes(frame.shared_at_start or {}, frame.scope)
        self._passed_over.update(passed_over)
        return summary

    def _conclude(self, frame: Frame, summary: Summary, passed_over: Collection[str]) -> None:
        collect, until = None if frame.failure else self.config.collect, self.config.until
        try:
            if collect and _reads(collect, passed_over):
                self._passed_over.add(self.frame.node.name)
            elif collect:
                summary.result = collect.evaluate(frame.scope)
            if until and _reads(until, passed_over):
                # How many passes there would be is not known, and so neither is what they add up to.
                summary.breaks = self.items.is_open
                self._passed_over.update(name for node in self.frame.node.with_body() for name in node.gives)
            elif until:
                summary.breaks = until.holds(frame.scope)
        except ExpressionError as error:
            # After a failure, `until` may read a node that the pass has not reached. It is then not met.
            frame.node, summary.result = self.frame.node, None
            frame.fail(frame.failed("expression_error", str(error)).error)

    def reads_of(self, summary: Summary) -> Reads:
        return Reads.from_json(summary.reads) if self._body_asks_stores else Reads()

    def note_reads(self, summary: Summary, reads: Reads) -> None:
        """Record what a pass has read, in its summary and as part of what the Repeat has."""
        if self._body_asks_stores:
            summary.reads = reads.as_json()
            if self._polls:
                self.reads.clear()
            self.reads.merge(reads)

    def gather_reads(self, summaries: dict[int, Summary], into: Reads) -> None:
        """Add the reads of passes that ended earlier. Revisions that were confirmed since then stay."""
        confirmed = dict(into.revisions)
        for index in sorted(summaries)[-1:] if self._polls else summaries:
            into.merge(self.reads_of(summaries[index]))
        into.confirm(confirmed)

    def item_of(self, frame: Frame) -> bytes:
        return encode(frame.scope[self.frame.node.name]["payload"]["item"])

    def is_kept(self, index: int, summary: Summary) -> bool:
        """Whether the item pager has it in full."""
        return index < KEPT_PASSES or (summary.error is not None and self._failures < KEPT_FAILURES)

    def add(self, index: int, summary: Summary) -> None:
        self._acted |= summary.acted
        self._failures += summary.error is not None
        fails = summary.error is not None and (summary.is_fatal or self.config.on_error == "stop")
        self.is_stopped |= fails or summary.breaks
        self._ahead[index] = summary
        while len(self._listed) in self._ahead:
            self._list(len(self._listed))

    def _list(self, index: int) -> None:
        summary, findings = self._ahead.pop(index), list[Finding]()
        if summary.error and self.config.on_error == "continue" and not summary.is_fatal:
            findings = [finding | {"severity": "warning"} for finding in summary.findings]
        else:
            findings, self._error = summary.findings, self._error or summary.error
        room = max(0, MAX_FINDINGS - len(self._findings))
        self._findings += findings[:room]
        self._unlisted_findings += len(findings[room:])
        self._effects += summary.effects
        self._listed.append(summary.listed(index, None if self.items.are_pages else self.items.at(index)))
        self._result_bytes = measure((summary.result,), self._result_bytes)
        self.variables.apply(summary.assigned, summary.appended)

    def waiting(self, wake_at: datetime) -> Outcome:
        return Outcome(None, {"itemCount": self.items.total}, WAITING, acted=self._acted, wake_at=wake_at)

    def outcome(self) -> Outcome:
        for index in sorted(self._ahead):
            self._list(index)
        if self._unlisted_findings:
            message = f"{self._unlisted_findings} more findings are not listed; a Repeat lists {MAX_FINDINGS}."
            self._findings.append(self.frame.finding("warning", message))
        count = len(self._listed) if self.items.is_open else self.items.count
        metadata = {
            "itemCount": count,
            "successCount": len(self._listed) - self._failures,
            "errorCount": self._failures,
            "omittedCount": self.items.omitted,
            "isEmpty": count == 0,
        }
        payload = {"passes": self._listed}
        outcome = Outcome(payload, metadata, findings=self._findings, acted=self._acted, compact=payload)
        if self._error:
            outcome.status, outcome.error = FAILED, self._error
        else:
            outcome.effect = self._effects or None
        outcome.variables, outcome.passed_over = self._lasting_variables(), self._passed_over
        return outcome

    def _lasting_variables(self) -> dict[str, Any]:
        """They share the fate of the writes, of which `commit: run` keeps only those of failure branches."""
        changed = self.variables.changed()
        if not (self._error and self.frame.holds_writes):
            return changed
        usual = [node for node in self.frame.node.with_body() if not node.only_after_failure]
        dropped = {name for node in usual for name in node.action.variables_set()}
        return {name: value for name, value in changed.items() if name not in dropped}


def _reads(expression: Expression, names: Collection[str]) -> bool:
    return not expression.names.isdisjoint(names)
