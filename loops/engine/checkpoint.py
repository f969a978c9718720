"""The commit rule: one short transaction checks the fence and the reads, writes, records and advances the run."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Any, Self

from django.db.models import Model
from django.utils import timezone

from common.faults import fault_point
from common.sql import Statement, insertion, query, together
from common.transactions import write_transaction
from loops.contract.graph import Plan
from loops.contract.outcome import Outcome
from loops.engine import fence, records
from loops.engine.entry import Entry
from loops.engine.leases import attempt_tag
from loops.engine.own_writes import OwnWrites
from loops.models import Pass, Run, Step
from stores import writes
from stores.locks import lock_stores

Update = Callable[[], object]


class Committer:
    """Commits for one walk. As a context manager, it rolls back what a lost race has left open."""

    def __init__(self, run: Run, plan: Plan, path: str) -> None:
        self.run, self.plan, self.path = run, plan, path
        self._transaction = ExitStack()
        # When the Stores were locked, for as long as they are.
        self.locked_at: datetime | None = None
        self.saved: dict[str, Step] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.locked_at = None
        self._transaction.__exit__(*error)

    def lock_all_stores(self) -> datetime:
        """Begin the next commit's transaction early, so that reads can be checked. Returns when that was.

        All are locked, because a second evaluation may take another branch, and locks are taken in one order only.
        """
        if self.locked_at is None:
            self._begin(set(self.plan.store_ids.values()))
            self.locked_at = timezone.now()
        return self.locked_at

    def commit(
        self,
        unsaved: Sequence[Entry] = (),
        due: Sequence[Entry] = (),
        updates: Sequence[Update] = (),
        advance: Update | None = None,
    ) -> None:
        """Save the `unsaved` steps and release the effects of the `due` ones.

        Within the transaction, `updates` run first and `advance` last.
        """
        run = self.run
        steps = [step_of(entry, run, self.plan, self.path, is_due=entry in due) for entry in unsaved]
        # A dry run lists its writes in its steps, and that is all.
        due = [] if run.dry_run else due
        if self.locked_at is None:
            self._begin({write.store_id for entry in due for write in entry.outcome.writes})

        origins = ((writes.Origin(run.id, entry.node.name, self.path), entry.outcome.writes) for entry in due)
        batches = writes.commit(origins)
        count = sum(len(entry.outcome.writes) for entry in due)
        for update in (*updates, *(update for entry in unsaved for update in entry.outcome.updates)):
            update()
        self._save(unsaved, steps, count)
        for entry in due:
            if entry.outcome.effect is not None:
                entry.node.action.carry_out(run, entry.node.name, self.path, entry.outcome.effect)
        if advance:
            advance()
        fault_point("before_commit")
        self.locked_at = None
        self._transaction.close()
        fault_point("after_commit")

        run.committed += count
        OwnWrites.note(run, batches)
        for entry in unsaved:
            entry.is_saved, entry.outcome.rows, entry.outcome.updates = True, (), ()
        for entry in due:
            entry.outcome = entry.released()

    def _begin(self, store_ids: set[int]) -> None:
        fault_point("before_transaction")
        self._transaction.enter_context(write_transaction(attempt_tag(self.run.id, self.run.attempt)))
        fence.hold(self.run)
        lock_stores(store_ids)

    def _save(self, unsaved: Sequence[Entry], steps: list[Step], count: int) -> None:
        delete_steps([entry.step_id for entry in unsaved if entry.step_id])
        progress = "UPDATE loops_run SET committed = committed + %s, deaths = 0 WHERE id = %s"
        ids = together(Statement(progress, [count, self.run.id]), *([insertion(steps)] if steps else ()))
        for entry, step, (step_id,) in zip(unsaved, steps, ids, strict=True):
            entry.step_id = step.pk = step_id
            self.saved[step.node] = step
        if rows := [row for entry in unsaved for row in entry.outcome.rows]:
            save_rows(rows)


def step_of(entry: Entry, run: Run, plan: Plan, path: str, is_due: bool = False) -> Step:
    """`is_due` says that the step's effects commit with its row."""
    outcome = entry.released() if is_due and not run.dry_run else entry.outcome
    return Step(
        run_id=run.id,
        node=entry.node.name,
        path=path,
        status=outcome.status,
        error=outcome.error,
        findings=list(outcome.findings),
        record=records.pack(
            outcome,
            effect=outcome.effect,
            reads=entry.reads.as_json() if entry.node.flow.asks_stores else None,
            writes=_listed(outcome, plan) if is_due and run.dry_run else None,
        ),
        committed=outcome.committed,
        acted=outcome.acted,
        after_failure=entry.after_failure,
        is_outdated=entry.is_outdated,
        started_at=entry.started_at,
        finished_at=entry.finished_at,
    )


def _listed(outcome: Outcome, plan: Plan) -> list[dict[str, Any]]:
    slugs = {store_id: slug for slug, store_id in plan.store_ids.items()}
    return [{"store": slugs[write.store_id], "key": write.key, "value": write.value} for write in outcome.writes]


def delete_steps(ids: Sequence[int]) -> None:
    if ids:
        query("DELETE FROM loops_step WHERE id = ANY(%s)", [ids])


def save_rows(rows: Sequence[Model]) -> None:
    Pass.objects.bulk_create([row for row in rows if isinstance(row, Pass)], 1_000)
    Step.objects.bulk_create([row for row in rows if isinstance(row, Step)], 1_000)
