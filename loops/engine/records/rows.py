"""Saves a container's passes as rows: a `Pass` for each, and the `Step` rows of those that are kept in full."""

from collections.abc import Iterable

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from common.values.codec import encode
from loops.contract.frame import Frame, path_text
from loops.contract.graph import GraphNode
from loops.contract.outcome import Outcome, PassPath, RowChanges
from loops.engine.records.steps import StepState
from loops.engine.records.summary import Summary
from loops.models import Pass, Run, Step

KEPT_PASSES, KEPT_FAILURES = 100, 1_000


def is_kept(index: int, summary: Summary, failure_count: int) -> bool:
    """Tell whether a pass is kept in full, with its item and steps, after so many others have failed."""
    return index < KEPT_PASSES or (summary.error is not None and failure_count < KEPT_FAILURES)


class PassRows:
    """Finds and builds the rows that belong to one container step."""

    def __init__(self, run: Run, node: GraphNode, path: PassPath) -> None:
        self.run, self.node, self.path = run, node, path

    def passes(self) -> QuerySet[Pass]:
        return Pass.objects.filter(run=self.run, node=self.node.name, path=path_text(self.path))

    def steps_in(self, index: int) -> QuerySet[Step]:
        """Select a pass's steps, including those that a retry has replaced."""
        names = [node.name for node in self.node.body.nodes]
        return Step.objects.filter(run=self.run, path=path_text((*self.path, index)), node__in=names).order_by("id")

    def indexes_with_steps(self) -> dict[int, bool]:
        """List the passes that have steps, each with whether any of them is current."""
        found: dict[int, bool] = {}
        steps = self._within(Step, self.node.body.nodes, self.path)
        for path, retry in steps.values_list("path", "replaced_by").distinct():
            index = int(path.rpartition(".")[2])
            found[index] = found.get(index, False) or retry is None
        return found

    def all_passes(self) -> QuerySet[Pass]:
        """Select the passes, with those of inner containers."""
        return self._within(Pass, self.node.with_body(), self.path)

    def current_steps(self) -> QuerySet[Step]:
        """Select the steps of all passes, at any depth, that no retry has replaced."""
        return self._within(Step, list(self.node.with_body())[1:], self.path).filter(replaced_by=None)

    def delete_current(self) -> None:
        self.current_steps().delete()
        self.all_passes().delete()

    def delete_within(self, index: int) -> None:
        """Delete the rows within one pass, but not its own `Pass`."""
        for model in (Step, Pass):
            self._within(model, self.node.with_body(), (*self.path, index)).delete()

    def _within(self, model: type[Pass] | type[Step], nodes: Iterable[GraphNode], path: PassPath) -> QuerySet:
        rows = model.objects.filter(run=self.run, node__in=[node.name for node in nodes])
        # "/" follows "." and precedes the digits, so this range is the path and those below it.
        return rows.filter(path__gte=path_text(path), path__lt=f"{path_text(path)}/") if path else rows

    def new_pass(self, index: int, summary: Summary, kept: Frame | None = None) -> Pass:
        """Build a pass's row. If the pass is `kept` in full, its item is taken from that frame."""
        item = encode(kept.scope[self.node.name]["payload"]["item"]) if kept else None
        place = {"run_id": self.run.id, "node": self.node.name, "path": path_text(self.path), "index": index}
        return Pass(**place, status=summary.status, acted=summary.acted, summary=summary, item=item)


class RowFormat:
    """Builds the rows of buffered passes. Only those that are kept in full get any."""

    def __init__(self, frame: Frame) -> None:
        self._rows = PassRows(frame.run, frame.node, frame.path)
        self._inserts: list[Step | Pass] = []
        self._steps: list[StepState] = []
        self._failure_count, self._last_finish = 0, timezone.now()

    def add_step(self, node: GraphNode, outcome: Outcome, frame: Frame) -> None:
        started, self._last_finish = self._last_finish, timezone.now()
        self._steps.append(StepState(node, outcome, started, self._last_finish, frame.has_failed))

    def end_pass(self, frame: Frame, summary: Summary) -> None:
        if is_kept(frame.path[-1], summary, self._failure_count):
            self._inserts.append(self._rows.new_pass(frame.path[-1], summary, frame))
            for step in self._steps:
                # The container's outcome carries the effect.
                step.outcome = msgspec.structs.replace(step.outcome, effect=None)
                self._inserts += [step.to_row(frame.run, frame.path), *step.outcome.rows.inserts]
        self._failure_count += summary.error is not None
        self._steps = []

    def attach_to(self, outcome: Outcome) -> None:
        outcome.rows = RowChanges(inserts=self._inserts)
