"""The steps that one graph's walk knows already, and which of them must be evaluated again.

A step is evaluated again if a key that it read has changed, or if an earlier step has a new result. A final step
(one that has written, called, sent or waited) is never repeated: its node's `recheck` says what it keeps.
"""

from collections.abc import Iterable
from functools import partial

from django.utils import timezone

from common.values.codec import fingerprint
from loops.contract.frame import Frame, parse_path
from loops.contract.graph import GraphNode, Plan
from loops.contract.outcome import COMPLETED, FINDINGS, PENDING, RUNNING, WAITING, Outcome, RunFailure
from loops.definitions.flow import store_name
from loops.engine import records, stale
from loops.engine.checkpoint import Update
from loops.engine.entry import Entry
from loops.engine.own_writes import OwnWrites, hide_steps
from loops.models import Run, Step
from stores.hidden import NOTHING, Hidden


class History:
    def __init__(self, run: Run, plan: Plan, steps: Iterable[Step], path: str) -> None:
        self.run, self.plan, self.path = run, plan, path
        # By node: steps that have ended, and steps that are waiting or running.
        self.ended: dict[str, Entry] = {}
        self.begun: dict[str, Entry] = {}
        # Steps that the walk no longer reaches. The next commit deletes their rows.
        self._dropped: list[Entry] = []
        # Nodes that the walk may not pass by, each with the failure that this would cause.
        self.required: dict[str, RunFailure] = {}
        # Whether a step has got a new result since the last commit.
        self._has_changed = False
        for step in steps:
            entry = records.entry_of(step, plan.nodes[step.node], run)
            (self.begun if step.status in (WAITING, RUNNING) else self.ended)[step.node] = entry
        self.start_walk()

    def start_walk(self) -> None:
        self.walked: list[Entry] = []
        # Known steps that this walk has not come to. The final ones stay here if it passes them by.
        self._ahead = self.begun | self.ended
        self._unreached: set[str] = set()
        self._required_ahead = dict(self.required)
        self._position: GraphNode | None = None

    def knows(self, name: str) -> bool:
        return name in self.ended or name in self.begun or any(entry.node.name == name for entry in self.walked)

    def arrive_at(self, node: GraphNode | None, frame: Frame) -> None:
        """Deal with the known steps that the walk has passed by on its way to this node. None is the walk's end."""
        self._position = node
        position = node.flow.position if node else len(self.plan.nodes)
        if node:
            self._ahead.pop(node.name, None)
            self._required_ahead.pop(node.name, None)
        for name, failure in self._required_ahead.items():
            if self.plan.nodes[name].flow.position < position and not frame.failure:
                raise failure
        for name, entry in list(self._ahead.items()):
            if entry.node.flow.position < position and name not in self._unreached:
                self._handle_unreached(entry, frame)

    def _handle_unreached(self, entry: Entry, frame: Frame) -> None:
        name = entry.node.name
        if (self.has_written(entry) or self.is_final_failure(entry)) and not frame.failure:
            raise self._stale(entry, "is no longer reached")
        self._has_changed = True
        self._outdate_what_follows(entry.node)
        if self._must_be_kept(entry):
            self._unreached.add(name)
            entry.is_outdated = True
        else:
            del self._ahead[name]
            self.ended.pop(name, None)
            self.begun.pop(name, None)
            self._dropped.append(entry)

    def _must_be_kept(self, entry: Entry) -> bool:
        """Whether the step has done something that a later walk must not repeat."""
        node = entry.node
        return (
            entry.is_final
            or self.has_written(entry)
            or self.is_final_failure(entry)
            or node.action.has_acted_in_passes(self.run, node, self.path)
        )

    def new_entry(self, node: GraphNode, frame: Frame) -> Entry:
        """Start the entry of a step that is about to be evaluated. It takes the place of any earlier one."""
        now = timezone.now()
        entry = Entry(node, Outcome(status=PENDING), now, now, frame.has_failed)
        if earlier := self.ended.get(node.name) or self.begun.get(node.name):
            entry.step_id = earlier.step_id
            if earlier.is_final or node.name in self.begun:
                entry.started_at = earlier.started_at
        return entry

    def add(self, entry: Entry) -> None:
        """Take in a step that has just been evaluated."""
        name = entry.node.name
        ended, begun = self.ended.get(name), self.begun.get(name)
        entry.outcome.acted |= bool(begun and begun.outcome.acted)
        if entry.outcome.status == RUNNING:
            self.ended.pop(name, None)
            self.begun[name] = entry
        # A step that waits ends its walk. If that commit loses a race, the step has not begun.
        elif entry.outcome.status != WAITING:
            self.begun.pop(name, None)
            self.ended[name] = entry
            if self._ahead and (ended is None or _differs(ended.outcome, entry.outcome)):
                self._has_changed |= ended is not None
                self._outdate_what_follows(entry.node)

    def _outdate_what_follows(self, node: GraphNode) -> None:
        """Mark the later steps. A container, Store read or final step is marked only if it reads this node."""
        changed = _results_of(node)
        for entry in self._ahead.values():
            is_plain = not (entry.node.action.is_container or entry.node.flow.asks_stores or entry.is_final)
            if entry.node.flow.position > node.flow.position and (is_plain or changed & entry.node.flow.inputs):
                entry.is_outdated = True

    def has_written(self, entry: Entry) -> bool:
        return bool(entry.node.flow.stores_written) and OwnWrites.of(self.run).has_written(entry.node, self.path)

    def is_final_failure(self, entry: Entry) -> bool:
        """Whether a saved failure is kept instead of evaluated again.

        At the top level it always is, because `commit: run` has dropped its held writes by then. In a pass it is once
        the failure branch has acted.
        """
        if not (entry.is_saved and entry.ends_its_walk):
            return False
        return not self.path or any(each.after_failure and each.is_final for each in self.ended.values())

    def hidden_from(self, entry: Entry | None) -> Hidden:
        """Hide the writes of the steps ahead, and with `entry` those of the current step too."""
        later = [*self._ahead.values(), *filter(None, [entry])]
        return hide_steps(self.run, later, self.path) if later else NOTHING

    @property
    def has_steps_to_confirm(self) -> bool:
        return bool(self._required_ahead) or any(entry.node.flow.stores_written for entry in self._ahead.values())

    def outdate_unsaved_reads(self) -> None:
        """After a lost race, have every step that asked a Store since the last commit ask again."""
        for entry in self.walked:
            entry.is_outdated |= entry.node.flow.asks_stores and not (entry.is_saved or entry.is_final)

    def prepare_commit(self, acts: bool) -> None:
        """Deal with the steps ahead before a commit in mid-walk.

        They are marked, so that a later attempt still evaluates them again. And the run may not write or send until
        it is certain to reach every step that has written, and every review that rejected it.
        """
        for entry in self._ahead.values():
            has_written = self.has_written(entry)
            entry.is_outdated |= self._has_changed and not (has_written and self._is_out_of_reach(entry.node))
            if acts and entry.is_outdated and has_written:
                raise self._stale(entry, "may no longer write the same")
        for name, failure in self._required_ahead.items():
            if acts and self.plan.nodes[name] not in self._sure_to_be_reached():
                raise failure

    def _is_out_of_reach(self, node: GraphNode) -> bool:
        """Whether the steps that are still to come before it can neither change its inputs nor lead round it."""
        walked = {entry.node for entry in self.walked}
        to_come = (each for each in self.plan.graph_of(node).nodes[: node.flow.position] if each not in walked)
        names = {name for each in to_come for name in _results_of(each)}
        return node in self._sure_to_be_reached() and names.isdisjoint(node.flow.inputs)

    def _sure_to_be_reached(self) -> set[GraphNode]:
        """List the nodes that plain edges lead to from the steps so far."""
        nodes = {entry.node for entry in self.walked if entry.outcome.status == COMPLETED}
        if self._position:
            nodes.add(self._position)
            for node in self.plan.graph_of(self._position).nodes:
                nodes.update(self.plan.nodes[name] for name in node.on_success if node in nodes)
        return nodes

    def _stale(self, entry: Entry, consequence: str) -> RunFailure:
        return stale.failure(self.run, entry.node, parse_path(self.path), consequence)

    def unsaved(self) -> list[Entry]:
        """List the walked steps that have no row yet, and the final ones ahead: what they did must stay on record."""
        final = (entry for entry in self._ahead.values() if entry.is_final)
        return [entry for entry in (*self.walked, *final) if not entry.is_saved]

    def abandon(self) -> list[Entry]:
        """Mark every step, so that a retry evaluates all again. Returns those to save: none that has yet to act."""
        self.start_walk()
        for entry in self._ahead.values():
            entry.is_outdated = True
        return [
            entry
            for entry in self.ended.values()
            if not entry.is_saved and not entry.outcome.writes and (entry.is_final or not entry.has_effects)
        ]

    def row_updates(self) -> list[Update]:
        """Build the changes to the rows of steps that this walk has dropped, or has yet to evaluate again."""
        updates: list[Update] = []
        for entry in self._dropped:
            updates += (rows.delete for rows in entry.node.action.body_rows(self.run, entry.node, self.path))
        if dropped := [entry.step_id for entry in self._dropped if entry.step_id]:
            updates.append(Step.objects.filter(pk__in=dropped).delete)
        if outdated := [entry.step_id for entry in self._ahead.values() if entry.is_outdated and entry.step_id]:
            updates.append(partial(Step.objects.filter(pk__in=outdated).update, is_outdated=True))
        # A Repeat that was stopped in mid-run has not counted what its passes stored.
        for entry in self._ahead.values():
            if entry.step_id and entry.outcome.status == RUNNING and self.has_written(entry):
                count = sum(
                    each.last - each.first + 1 for each in OwnWrites.of(self.run).written_by(entry.node, self.path)
                )
                updates.append(partial(Step.objects.filter(pk=entry.step_id).update, committed=count))
        return updates

    def note_commit(self) -> None:
        self._dropped, self._has_changed = [], False


def _results_of(node: GraphNode) -> set[str]:
    """List the names, as in `Flow.inputs`, whose values the node may change."""
    return {*node.gives, FINDINGS, *map(store_name, node.flow.stores_written)}


def _differs(earlier: Outcome, later: Outcome) -> bool:
    def shown(outcome: Outcome) -> str:
        return fingerprint([outcome.status, outcome.payload, outcome.metadata, outcome.variables, outcome.findings])

    return shown(earlier) != shown(later)
