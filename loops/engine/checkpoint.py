"""The commit rule: one short transaction checks the fence and the reads, writes, records and advances the run."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from django.db.models import Model

from loops.definitions.graph import GraphNode, Plan
from loops.engine import fence, records
from loops.engine.leases import attempt_tag
from loops.engine.outcome import FAILED, WAITING, Interruption, Outcome
from loops.models import Pass, Run, Step
from stores import writes
from stores.faults import fault_point
from stores.locks import lock_stores, write_transaction
from stores.sql import Statement, insertion, query, together
from stores.view import StoreView


class LostRace(Interruption):
    """Something that was read has changed. The Stores stay locked, so the next evaluation cannot lose."""


@dataclass(slots=True)
class Entry:
    """A step that this walk has performed or recalled."""

    node: GraphNode
    outcome: Outcome
    started_at: datetime
    finished_at: datetime
    after_failure: bool = False
    # Its row; a waiting step's row is replaced when the step goes on.
    step_id: int | None = None
    is_saved: bool = False
    # Its writes and its effect have been committed.
    is_released: bool = False

    @property
    def has_effects(self) -> bool:
        return bool(self.outcome.writes) or self.outcome.effect is not None

    @property
    def ends_its_walk(self) -> bool:
        return self.outcome.status == FAILED and not self.node.recovers


class Committer:
    """Commits for one walk. As a context manager, it rolls back what a lost race has left open."""

    def __init__(self, run: Run, plan: Plan, path: str) -> None:
        self.run, self.plan, self.path = run, plan, path
        self._transaction = ExitStack()
        self._holds_locks = False
        self.saved: dict[str, Step] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._transaction.__exit__(*error)

    def commit(
        self, unsaved: Sequence[Entry], due: Sequence[Entry], stores: StoreView, advance: Callable[[], None] | None
    ) -> None:
        """Saves the `unsaved` steps and releases the effects of the `due` ones. `advance` runs in the transaction."""
        run, due_ids = self.run, set(map(id, due))
        steps = [step_of(entry, run, self.plan, self.path, is_due=id(entry) in due_ids) for entry in unsaved]
        # A dry run lists its writes in its steps, and that is all.
        due = [] if run.dry_run else due
        if not self._holds_locks:
            self._begin({write.store_id for entry in due for write in entry.outcome.writes}, stores)

        writes.commit((writes.Origin(run.id, entry.node.name, self.path), entry.outcome.writes) for entry in due)
        count = sum(len(entry.outcome.writes) for entry in due)
        self._save(unsaved, steps, due, count)
        if advance:
            advance()
        fault_point("before_commit")
        self._holds_locks = False
        self._transaction.close()
        fault_point("after_commit")
        run.committed += count

    def _begin(self, written: set[int], stores: StoreView) -> None:
        fault_point("before_transaction")
        self._transaction.enter_context(write_transaction(attempt_tag(self.run.id, self.run.attempt)))
        fence.hold(self.run)
        if self.run.dry_run or not stores.has_read:
            lock_stores(written)
            return
        # All of them, because a second evaluation may take another branch, and locks are taken in one order only.
        lock_stores(self.plan.store_ids.values())
        self._holds_locks = True
        if not stores.is_current():
            raise LostRace

    def _save(self, unsaved: Sequence[Entry], steps: list[Step], due: Sequence[Entry], count: int) -> None:
        if outdated := [entry.step_id for entry in unsaved if entry.step_id]:
            query("DELETE FROM loops_step WHERE id = ANY(%s)", [outdated])
        if held_until_now := [entry.step_id for entry in due if entry.is_saved and entry.step_id]:
            Step.objects.filter(pk__in=held_until_now).update(acted=True)
        progress = "UPDATE loops_run SET committed = committed + %s, deaths = 0 WHERE id = %s"
        ids = together(Statement(progress, [count, self.run.id]), *([insertion(steps)] if steps else ()))
        for entry, step, (step_id,) in zip(unsaved, steps, ids, strict=True):
            entry.step_id = step.pk = step_id
            self.saved[step.node] = step
        if rows := [row for entry in unsaved for row in entry.outcome.rows]:
            save_rows(rows)
        for entry in due:
            if entry.outcome.effect is not None:
                entry.node.action.carry_out(self.run, entry.node.name, self.path, entry.outcome.effect)


def step_of(entry: Entry, run: Run, plan: Plan, path: str, is_due: bool = False) -> Step:
    """`is_due` says that the step's effects commit with its row."""
    outcome, is_real = entry.outcome, is_due and not run.dry_run
    # The effects of a failed step are those of a Repeat's failure branches.
    acts = entry.has_effects and outcome.status not in (WAITING, FAILED)
    return Step(
        run_id=run.id,
        node=entry.node.name,
        path=path,
        status=outcome.status,
        error=outcome.error,
        findings=list(outcome.findings),
        record=records.pack(
            outcome,
            effect=None if is_due else outcome.effect,
            writes=_listed(outcome, plan) if is_due and run.dry_run else None,
        ),
        committed=outcome.committed + (len(outcome.writes) if is_real else 0),
        acted=outcome.acted or (is_real and acts),
        after_failure=entry.after_failure,
        started_at=entry.started_at,
        finished_at=entry.finished_at,
    )


def _listed(outcome: Outcome, plan: Plan) -> list[dict[str, Any]]:
    slugs = {store_id: slug for slug, store_id in plan.store_ids.items()}
    return [{"store": slugs[write.store_id], "key": write.key, "value": write.value} for write in outcome.writes]


def save_rows(rows: Sequence[Model]) -> None:
    Pass.objects.bulk_create([row for row in rows if isinstance(row, Pass)], 1_000)
    Step.objects.bulk_create([row for row in rows if isinstance(row, Step)], 1_000)
