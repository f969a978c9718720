"""The steps that one graph's walk knows already, and which of them must be evaluated again.

A step is evaluated again if a key that it read has changed, or if an earlier step has a new result. An irreversible
step (one that has written, called, sent or waited) is never repeated: `Journal._recheck` says what it keeps.
"""

from collections.abc import Callable, Iterable
from functools import partial

from django.utils import timezone

from common.values.codec import fingerprint
from loops.contract.context import RunContext
from loops.contract.frame import Frame
from loops.contract.graph import GraphNode
from loops.contract.outcome import COMPLETED, FINDINGS, RUNNING, WAITING, Outcome, PassPath, RunFailure
from loops.definitions.flow import store_name
from loops.engine import stale
from loops.engine.committer import delete_steps
from loops.engine.hiding import hide_steps
from loops.engine.records.acts import acts_of
from loops.engine.records.rows import PassRows
from loops.engine.records.steps import StepState
from loops.models import Step
from stores.hidden import NOTHING, Hidden


class KnownSteps:
    def __init__(self, context: RunContext, rows: Iterable[Step], path: PassPath) -> None:
        self.context, self.plan, self.path, self.acts = context, context.plan, path, acts_of(context)
        # By node: steps that have ended, and steps that are waiting or running.
        self.ended: dict[str, StepState] = {}
        self.begun: dict[str, StepState] = {}
        # Steps that the walk no longer reaches. The next commit deletes their rows.
        self._dropped: list[StepState] = []
        # Nodes that the walk may not bypass, each with the failure that this would cause.
        self.required: dict[str, RunFailure] = {}
        # Whether a step has got a new result since the last commit.
        self._has_changed = False
        for row in rows:
            step = StepState.from_row(row, self.plan.nodes[row.node], context.run)
            (self.begun if row.status in (WAITING, RUNNING) else self.ended)[row.node] = step
        self.start_walk()

    def start_walk(self) -> None:
        self.walked: list[StepState] = []
        # Known steps that this walk has not reached. The irreversible ones stay here if it bypasses them.
        self._upcoming = self.begun | self.ended
        self._unreached: set[str] = set()
        self._required_upcoming = dict(self.required)
        self._position: GraphNode | None = None

    def knows(self, name: str) -> bool:
        return name in self.ended or name in self.begun or any(step.node.name == name for step in self.walked)

    def step_of(self, node: GraphNode) -> StepState:
        return self.ended.get(node.name) or self.begun[node.name]

    def arrive_at(self, node: GraphNode | None, frame: Frame) -> None:
        """Handle the known steps that the walk has bypassed on its way to this node. None is the walk's end."""
        self._position = node
        position = node.flow.position if node else len(self.plan.nodes)
        if node:
            self._upcoming.pop(node.name, None)
            self._required_upcoming.pop(node.name, None)
        for name, failure in self._required_upcoming.items():
            if self.plan.nodes[name].flow.position < position and not frame.failure:
                raise failure
        for name, step in list(self._upcoming.items()):
            if step.node.flow.position < position and name not in self._unreached:
                self._handle_unreached(step, frame)

    def _handle_unreached(self, step: StepState, frame: Frame) -> None:
        name = step.node.name
        if (self.has_written(step) or self.is_final_failure(step)) and not frame.failure:
            raise self._stale(step, "is no longer reached")
        self._has_changed = True
        self._outdate_what_follows(step.node)
        passes_have_acted = step.node.has_body_steps and self.acts.has_acted(step.node, self.path)
        if step.is_irreversible or self.has_written(step) or self.is_final_failure(step) or passes_have_acted:
            self._unreached.add(name)
            step.is_outdated = True
        else:
            del self._upcoming[name]
            self.ended.pop(name, None)
            self.begun.pop(name, None)
            self._dropped.append(step)

    def new_step(self, node: GraphNode, frame: Frame) -> StepState:
        """Create the state of a step that is about to be evaluated. It takes the place of any earlier one."""
        now = timezone.now()
        step = StepState(node, Outcome(), now, now, frame.has_failed)
        if earlier := self.ended.get(node.name) or self.begun.get(node.name):
            step.row_id = earlier.row_id
            if earlier.is_irreversible or node.name in self.begun:
                step.started_at = earlier.started_at
        return step

    def add(self, step: StepState) -> None:
        """Add a step that has just been evaluated."""
        name = step.node.name
        ended, begun = self.ended.get(name), self.begun.get(name)
        step.outcome.acted |= bool(begun and begun.outcome.acted)
        if step.outcome.status == RUNNING:
            self.ended.pop(name, None)
            self.begun[name] = step
        # A step that waits ends its walk. If that commit loses a race, the step has not begun.
        elif step.outcome.status != WAITING:
            self.begun.pop(name, None)
            self.ended[name] = step
            if self._upcoming and (ended is None or _differs(ended.outcome, step.outcome)):
                self._has_changed |= ended is not None
                self._outdate_what_follows(step.node)

    def _outdate_what_follows(self, node: GraphNode) -> None:
        """Mark the later steps as outdated. Containers, Store reads and irreversible steps only if they read it."""
        changed = _results_of(node)
        for step in self._upcoming.values():
            is_plain = not (step.node.is_container or step.node.flow.asks_stores or step.is_irreversible)
            if step.node.flow.position > node.flow.position and (is_plain or changed & step.node.flow.inputs):
                step.is_outdated = True

    def has_written(self, step: StepState) -> bool:
        return self.acts.has_written(step.node, self.path)

    def is_final_failure(self, step: StepState) -> bool:
        """Tell whether a saved failure is kept instead of evaluated again.

        At the top level it always is, because `commit: run` has dropped its pending writes by then. In a pass it is
        once the failure branch has acted.
        """
        if not (step.is_saved and step.fails_its_walk):
            return False
        return not self.path or any(each.after_failure and each.is_irreversible for each in self.ended.values())

    def hide_later_writes(self, current: StepState | None) -> Hidden:
        """Hide the writes of the upcoming steps, and with `current` those of that step too."""
        later = [*self._upcoming.values(), *filter(None, [current])]
        return hide_steps(self.context, later, self.path) if later else NOTHING

    @property
    def has_steps_to_confirm(self) -> bool:
        """Whether the walk has yet to reach a required node, or a known step that writes."""
        return bool(self._required_upcoming) or any(step.node.flow.stores_written for step in self._upcoming.values())

    def outdate_all(self) -> None:
        """Have the next walk evaluate every step again."""
        for step in (*self.ended.values(), *self.begun.values()):
            step.is_outdated = True

    def outdate_unsaved_reads(self) -> None:
        """After a lost race, have every step that asked a Store since the last commit ask again."""
        for step in self.walked:
            step.is_outdated |= step.node.flow.asks_stores and not (step.is_saved or step.is_irreversible)

    def prepare_commit(self, acts: bool) -> None:
        """Handle the upcoming steps before a commit in mid-walk.

        They are marked, so that a later attempt still evaluates them again. And the run may not write or send until
        it is certain to reach every step that has written, and every review that rejected it.
        """
        for step in self._upcoming.values():
            has_written = self.has_written(step)
            step.is_outdated |= self._has_changed and not (has_written and self._is_unaffected(step.node))
            if acts and step.is_outdated and has_written:
                raise self._stale(step, "may no longer write the same")
        for name, failure in self._required_upcoming.items():
            if acts and self.plan.nodes[name] not in self._sure_to_be_reached():
                raise failure

    def _is_unaffected(self, node: GraphNode) -> bool:
        """Tell whether the steps still to come before the node can neither change its inputs nor bypass it."""
        walked = {step.node for step in self.walked}
        to_come = (each for each in self.plan.graph_of(node).nodes[: node.flow.position] if each not in walked)
        names = {name for each in to_come for name in _results_of(each)}
        return node in self._sure_to_be_reached() and names.isdisjoint(node.flow.inputs)

    def _sure_to_be_reached(self) -> set[GraphNode]:
        """List the nodes that plain edges lead to from the steps so far."""
        nodes = {step.node for step in self.walked if step.outcome.status == COMPLETED}
        if self._position:
            nodes.add(self._position)
            for node in self.plan.graph_of(self._position).nodes:
                nodes.update(self.plan.nodes[name] for name in node.on_success if node in nodes)
        return nodes

    def _stale(self, step: StepState, consequence: str) -> RunFailure:
        return stale.failure_at(self.context, step.node, self.path, consequence)

    def unsaved(self) -> list[StepState]:
        """List the walked steps that have no row yet, and the upcoming irreversible ones, which must not be lost."""
        irreversible = (step for step in self._upcoming.values() if step.is_irreversible)
        return [step for step in (*self.walked, *irreversible) if not step.is_saved]

    def abandon(self) -> list[StepState]:
        """Mark every step, so that a retry evaluates all again. Return the unsaved ones that have no effect left."""
        self.start_walk()
        self.outdate_all()
        return [
            step
            for step in self.ended.values()
            if not step.is_saved and not step.outcome.writes and (step.is_irreversible or not step.has_effects)
        ]

    def row_updates(self) -> list[Callable[[], object]]:
        """Build the changes to the rows of steps that this walk has dropped, or has yet to evaluate again."""
        updates: list[Callable[[], object]] = [partial(delete_steps, self._dropped)] if self._dropped else []
        for step in self._dropped:
            if step.node.has_body_steps:
                updates.append(PassRows(self.context.run, step.node, self.path).delete_current)
        saved = {step.row_id: step for step in self._upcoming.values() if step.row_id}
        if outdated := [row_id for row_id, step in saved.items() if step.is_outdated]:
            updates.append(partial(Step.objects.filter(pk__in=outdated).update, is_outdated=True))
        # A container that was stopped in mid-run has not counted what its passes stored.
        for row_id, step in saved.items():
            if step.outcome.status == RUNNING and (count := self.acts.count_entries(step.node, self.path)):
                updates.append(partial(Step.objects.filter(pk=row_id).update, committed=count))
        return updates

    def note_commit(self) -> None:
        self._dropped, self._has_changed = [], False


def _results_of(node: GraphNode) -> set[str]:
    """List the names, as in `Flow.inputs`, whose values the node may change."""
    return {*node.result_names, FINDINGS, *map(store_name, node.flow.stores_written)}


def _differs(earlier: Outcome, later: Outcome) -> bool:
    def shown(outcome: Outcome) -> str:
        return fingerprint([outcome.status, outcome.payload, outcome.metadata, outcome.variables, outcome.findings])

    return shown(earlier) != shown(later)
