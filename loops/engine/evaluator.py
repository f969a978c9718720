"""Runs a walk's nodes, under the rules that hold for a node of any type."""

from collections.abc import Collection

from loops.contract.frame import Frame
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FAILED, Outcome
from loops.engine import dry_runs, rewrites
from loops.engine.walker import attempt

MAX_HELD_WRITES = 100_000
TOO_MANY_WRITES = "too_many_writes"


class Evaluator:
    def __init__(self, passed_over: Collection[str] = ()) -> None:
        # The names that have no true value, because a dry run did not call out.
        self.passed_over = set(passed_over)

    def run(self, node: GraphNode, frame: Frame) -> Outcome:
        outcome = self._try_dry(node, frame) if frame.run.dry_run else attempt(frame, node.action.run)
        if outcome.writes:
            rewrites.withhold(outcome, frame)
        # A step that has acted is not thrown away for being late.
        if frame.seconds_left <= 0 and outcome.status == COMPLETED and not outcome.acted:
            return frame.timed_out()
        if frame.holds_writes and len(frame.stores.held.writes) + len(outcome.writes) > MAX_HELD_WRITES:
            return frame.failed(
                TOO_MANY_WRITES,
                f"With `commit: run` a run can hold {MAX_HELD_WRITES:,} writes, and this one has more."
                " Use `commit: step`, or upload the list in parts.",
            )
        return outcome

    def _try_dry(self, node: GraphNode, frame: Frame) -> Outcome:
        frame.passed_over, action = self.passed_over, node.action
        is_evaluable = not action.skipped_in_dry_run and action.names_needed(frame).isdisjoint(self.passed_over)
        # An earlier pass may have left them there, or an edge that could not be decided.
        for member in node.with_body():
            self.passed_over.discard(member.name)
            dry_runs.Unchecked.of(frame.run).set(member, frame.path, [])
        outcome = attempt(frame, action.run if is_evaluable else action.run_partly)
        # A variable that gets a new value is known again. A container says itself which of its own are not.
        if outcome.variables and not action.is_container:
            self.passed_over.difference_update(f"vars.{name}" for name in outcome.variables)
        outcome.passed_over = unknown = self.passed_over.union(outcome.passed_over)
        if outcome.status != FAILED and node.routes_by_any(unknown):
            unknown |= dry_runs.skip_branches(frame)
        return outcome

    def note(self, outcome: Outcome) -> None:
        self.passed_over.update(outcome.passed_over)
