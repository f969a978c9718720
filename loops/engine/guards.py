"""Checks, before a commit or a call, that the Store reads which it rests on still hold."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

from loops.contract.graph import GraphNode
from loops.contract.outcome import Interruption
from loops.engine import stale
from loops.engine.committer import Committer
from loops.engine.known_steps import KnownSteps
from loops.engine.records.steps import StepState
from stores.reads import Changes
from stores.view import StoreView


class WalkAgain(Interruption):
    """Restarts the walk that this guard watches, because a read is stale. Any locks that it holds are kept."""

    def __init__(self, guard: "ReadGuard") -> None:
        self.guard = guard


@dataclass
class RunningContainer:
    """A container whose passes are making commits of their own."""

    node: GraphNode
    # Evaluates the steps before it again. Returns whether the passes got new inputs, or raises if they must stop.
    refresh: Callable[[], bool]
    # Counts how often they did.
    inputs_version: int = 0


class ReadGuard:
    """Watches the reads of one walk. The guard of a pass also checks the reads of the enclosing walks."""

    def __init__(self, known: KnownSteps, stores: StoreView, committer: Committer) -> None:
        self._known, self._stores, self._committer = known, stores, committer
        # False if the run's other passes can write between this walk's steps.
        self.ignores_own_writes = True
        self.container: RunningContainer | None = None
        # What ends this walk as soon as the passes of its container have stopped.
        self.interruption: Interruption | None = None
        # The guards of the enclosing walks, outermost first.
        self.outer: list[ReadGuard] = []
        self._inputs_version = 0

    def nest_in(self, outer: "ReadGuard", runs_alone: bool, has_saved_steps: bool) -> None:
        """Make this the guard of a pass. Its saved steps may be as old as the container's first inputs."""
        self.outer, self.ignores_own_writes = [*outer.outer, outer], runs_alone and outer.ignores_own_writes
        self._inputs_version = 0 if has_saved_steps else self._latest_inputs_version

    def check(self, due: list[StepState], call: StepState | None = None) -> None:
        """Check the reads that the `due` steps, or the `call` after them, rest on.

        If there are any, the Stores stay locked until the next commit. If one is stale, this raises `WalkAgain`.
        """
        acting = [*due, *filter(None, [call])]
        # A failure is checked like a write, so that it is not recorded for data that has changed. The failure of a call
        # or a review is kept in any case.
        failures = [step for step in self._known.unsaved() if step.fails_its_walk and not step.has_waited]
        writers = [*(step for step in due if step.outcome.writes), *failures]
        outer = self.outer if acting or failures else []
        for guard in (*outer, self):
            if guard.interruption:
                raise guard.interruption
            guard._known.prepare_commit(acts=any(step.advances_run for step in acting))

        readers = {each for step in (*acting, *failures) for each in self._readers_before(step.node, step in writers)}
        has_outer_readers = any(guard._readers_before_pass(bool(writers)) for guard in outer)
        has_old_inputs = any(guard._inputs_version != guard._latest_inputs_version for guard in (*outer, self))
        if readers or has_outer_readers or has_old_inputs or self._stores.has_read:
            self._lock_and_verify(readers, outer, bool(writers))

    def _lock_and_verify(self, readers: set[StepState], outer: list["ReadGuard"], writes: bool) -> None:
        was_locked = self._committer.locked_at is not None
        now, changes = self._committer.lock_all_stores(), Changes(self._known.context.plan.store_ids.values())
        for guard in outer:
            if guard._mark_stale(guard._readers_before_pass(writes), changes, now) and guard.container:
                try:
                    guard.container.inputs_version += guard.container.refresh()
                except Interruption as interruption:
                    guard.interruption = interruption
                    raise
        is_stale = self._mark_stale(readers, changes, now)
        if is_stale or not (was_locked or self._stores.is_current(changes.revisions)):
            self._known.outdate_unsaved_reads()
            raise WalkAgain(self)

    def _mark_stale(self, readers: Iterable[StepState], changes: Changes, now: datetime) -> bool:
        """Mark the steps that must be evaluated again, and tell whether there are any."""
        context = self._known.context
        if found := self._inputs_version != self._latest_inputs_version:
            self._inputs_version = self._latest_inputs_version
            self._known.outdate_all()
        for step in readers:
            changed = changes.since(step.reads, context.run.id if self.ignores_own_writes else None)
            if (changed := step.reads.touched_by(changed)) or step.reads.has_expired(now):
                stale.note_cause(context, step.node, changed)
                step.has_stale_reads = found = True
            else:
                step.reads.confirm(changes.revisions)
        return found

    @property
    def _latest_inputs_version(self) -> int:
        container = self.outer[-1].container if self.outer else None
        return container.inputs_version if container else 0

    def _readers_before(self, node: GraphNode, writes: bool) -> list[StepState]:
        """Select the walked steps whose reads must be current before this node writes, or else calls or sends.

        - A write checks every read upstream of it. So does a call or a message before it, or a payment could go out
          whose booking is then refused.
        - Any of them checks the reads on other branches too, since a failed check stops the whole run. But not a read
          that has done its job: see `Flow.settled_by`.
        - A step that only reports a failure calls and sends without any check.
        """
        known = self._known
        readers = [step for step in known.walked if step.reads]
        upstream = node.flow.upstream if writes else ()
        if node.only_after_failure or not readers:
            return [step for step in readers if step.node.name in upstream]
        begun = [known.begun[node.name]] if node.name in known.begun else []
        written = {step.node.name for step in (*known.walked, *begun) if known.has_written(step)}
        needed = node.flow.upstream_of_later_writes.union(upstream)
        return [step for step in readers if step.node.name in needed or written.isdisjoint(step.node.flow.settled_by)]

    def _readers_before_pass(self, writes: bool) -> list[StepState]:
        """Select the steps whose reads must be current before a pass of the running container acts."""
        assert self.container
        step = self._known.begun[self.container.node.name]
        earlier_passes = [step] if writes and step.node.flow.passes_share_reads and step.reads else []
        return [*self._readers_before(step.node, writes), *earlier_passes]
