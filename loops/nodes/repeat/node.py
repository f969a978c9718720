from typing import TYPE_CHECKING, Any

from django.db.models import QuerySet

from common.values.codec import fingerprint
from loops.contract.frame import Frame, parse_path, path_text
from loops.contract.graph import GraphNode, Plan
from loops.contract.node_type import NodeType
from loops.contract.outcome import RUNNING, WAITING, Outcome
from loops.engine import dry_runs, stale
from loops.engine.entry import Entry
from loops.engine.rewrites import has_handled_lines
from loops.engine.walker import attempt
from loops.models import Event, Run, Step
from loops.nodes.repeat import pager, reopening
from loops.nodes.repeat.committing import CommittingPasses
from loops.nodes.repeat.config import RepeatConfig
from loops.nodes.repeat.holding import HoldingPasses
from loops.nodes.repeat.items import find_items
from loops.nodes.repeat.passes import Passes
from loops.nodes.repeat.rechecking import RecheckedPasses
from loops.nodes.repeat.rows import Rows
from loops.nodes.repeat.variables import chained_variables, setters
from stores.reads import Changes
from stores.writes import count_written

if TYPE_CHECKING:
    from loops.contract.report import Report

MAX_DEPTH = 3


class Repeat(RepeatConfig):
    """Runs its body again and again: for batches, pages, calls and polling. Each step commits by itself."""

    type_name = "repeat"
    is_container = True
    body_handles_failures = True
    commits_as_it_runs = True
    loop_advice = "Turn it round: put the Loop inside the Repeat."

    @classmethod
    def refuse_inside(cls, node: GraphNode, kind: type[NodeType]) -> str | None:
        if not kind.in_repeat:
            return f"A node of type {node.type} cannot be inside a Repeat. Put it before or after the Repeat."
        if kind is cls and len(list(node.with_containers())) > MAX_DEPTH:
            return f"{node.name} cannot be inside a Repeat: Repeats nest {MAX_DEPTH} deep at most."
        return None

    def store_read(self) -> str | None:
        return self.store

    def inspect(self, node: GraphNode, plan: Plan, report: "Report") -> None:
        if self.concurrency == 1:
            return
        if self.until:
            detail = f"{node.name} runs one pass at a time, because `until` decides after each whether another runs."
            report.warn("concurrency_ignored", detail, node.name)
        upstream = [plan.nodes[name] for outer in node.with_containers() for name in outer.ancestors]
        outer_variables = {name for _, action in setters(upstream) for name in action.variables_set()}
        for name, setter in chained_variables(node).items():
            if name in outer_variables:
                detail = (
                    f"{node.name} runs one pass at a time, because {setter.name} changes the outer variable {name},"
                    " and each pass needs the value that the one before left. Use `collect`, or only `append` to it."
                )
                report.warn("concurrency_ignored", detail, setter.name)

    def names_needed(self, frame: Frame) -> set[str]:
        return super().names_needed(frame) | dry_runs.names_of_writers(self.store, frame.plan)

    def run(self, frame: Frame) -> Outcome:
        items = find_items(self, frame)
        if _holds_passes(frame):
            return HoldingPasses(Passes(self, frame, items)).run()
        return Outcome(None, {"itemCount": items.total}, RUNNING, state=items.state or self._called_for(frame))

    def _called_for(self, frame: Frame) -> str | None:
        """Give a fingerprint of the source, if passes call out: each answer is kept for the item that it is about."""
        calls = any(node.action.calls_out for node in frame.node.with_body())
        return fingerprint(self.source.evaluate(frame.scope)) if self.source and calls else None

    def recheck(self, frame: Frame, earlier: Entry) -> Outcome | None:
        run, node = frame.run, frame.node
        has_acted = earlier.outcome.acted or self.has_acted_in_passes(run, node, path_text(frame.path))
        if _holds_passes(frame):
            return self._hold_again(frame, has_acted)
        outcome = attempt(frame, self._recheck_passes, earlier, has_acted)
        if has_acted and outcome.error and outcome.payload is None:
            raise stale.failure(run, node, frame.path, stale.would_fail(outcome.error))
        outcome.committed = 0 if frame.path else _committed(run, node)
        return outcome

    def _recheck_passes(self, frame: Frame, earlier: Entry, has_acted: bool) -> Outcome:
        takes_new_pages = bool(self.store) and not self.keeps_its_pages(frame.node)
        if takes_new_pages and has_acted:
            self._refuse_changed_pages(frame, earlier)
            takes_new_pages = False
        items = find_items(self, frame, None if takes_new_pages else earlier.outcome.state)
        state = items.state or self._called_for(frame)
        if has_acted and self.source and earlier.outcome.state not in (None, state):
            raise stale.failure(frame.run, frame.node, frame.path, "would now call for other items")
        # After a recheck that is not saved yet, the passes' rows are older than the step's reads say.
        rechecks_all = earlier.is_outdated or takes_new_pages or bool(earlier.outcome.updates)
        outcome = RecheckedPasses(Passes(self, frame, items), earlier, rechecks_all).run()
        outcome.state = state
        return outcome

    def _refuse_changed_pages(self, frame: Frame, earlier: Entry) -> None:
        store_id = frame.plan.store_ids[self.store or ""]
        changed = Changes(earlier.reads.revisions).since(earlier.reads, frame.run.id)
        if store_id in earlier.reads.touched_by(changed):
            raise stale.failure(frame.run, frame.node, frame.path, "would now go through other entries")

    def _hold_again(self, frame: Frame, has_acted: bool) -> Outcome:
        """Passes that commit nothing simply run again. Outputs that were sent are not sent again."""
        outcome = attempt(frame, self.run)
        if not has_acted:
            outcome.updates = [rows.delete for rows in self.body_rows(frame.run, frame.node, path_text(frame.path))]
            return outcome
        if outcome.error:
            raise stale.failure(frame.run, frame.node, frame.path, stale.would_fail(outcome.error))
        outcome.effect, outcome.rows, outcome.acted = None, (), True
        return outcome

    def has_acted_in_passes(self, run: Run, node: GraphNode, path: str) -> bool:
        return reopening.has_acted(Rows(run, node, parse_path(path)))

    def body_rows(self, run: Run, node: GraphNode, path: str) -> list[QuerySet]:
        rows = Rows(run, node, parse_path(path))
        return [rows.all_steps().filter(replaced_by=None), rows.all_passes()]

    def resume(self, frame: Frame, state: Any) -> Outcome:
        # Even a failure must say what the passes have committed, and where their pages lay.
        outcome = attempt(frame, self._commit_passes, state)
        outcome.state = state
        if not frame.path:
            outcome.committed = _committed(frame.run, frame.node)
        return outcome

    def _commit_passes(self, frame: Frame, state: Any) -> Outcome:
        return CommittingPasses(Passes(self, frame, find_items(self, frame, state))).run()

    def carry_out(self, run: Run, node: str, path: str, effect: Any) -> None:
        for name, inner_path, inner_effect in effect:
            _plan(run).nodes[name].action.carry_out(run, name, inner_path, inner_effect)

    @classmethod
    def on_cancel(cls, run: Run) -> None:
        run.passes.filter(status=WAITING).update(status=Run.Status.CANCELLED)
        for node in _plan(run).graph.nodes:
            if isinstance(node.action, cls):
                cancelled = run.steps.filter(node=node.name, status=Run.Status.CANCELLED)
                cancelled.update(committed=_committed(run, node))

    def restore(self, run: Run, compact: Any) -> Any:
        return compact

    def has_acted(self, run: Run, node: GraphNode) -> bool:
        return reopening.has_acted(Rows(run, node, ())) or has_handled_lines(run, node)

    def on_retry(self, run: Run, node: GraphNode, step: Step, retry: Event) -> None:
        reopening.reopen(run, _plan(run), node, step, retry)

    def read_pass(self, run: Run, node: GraphNode, path: str, compact: Any, index: int) -> dict[str, Any] | None:
        return pager.read_pass(Rows(run, node, parse_path(path)), compact, index)


def _holds_passes(frame: Frame) -> bool:
    return frame.run.dry_run or frame.in_memory or (frame.holds_writes and not frame.node.is_barrier)


def _committed(run: Run, node: GraphNode) -> int:
    return count_written(run.id, [member.name for member in node.with_body()])


def _plan(run: Run) -> Plan:
    # Publishing needs the node types, so it cannot be imported before them.
    from loops.definitions.publishing import plan_of

    return plan_of(run.version_id)
