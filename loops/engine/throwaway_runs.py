"""Makes a dry run that leaves no trace: the editor's trial, or a part of a `split` in a dry run."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from common.values.codec import decode
from loops.contract.graph import Plan
from loops.contract.outcome import Error, Finding
from loops.engine.dry_runs import unknown_stores
from loops.engine.journal import Journal
from loops.engine.runner import top_frame
from loops.models import Run
from stores.view import HeldWrites


class DryRunResult(NamedTuple):
    error: Error | None
    findings: list[Finding]
    # Each as {store, key, value}.
    writes: list[dict[str, Any]]
    # The Stores that lack a write which was skipped, by `store_name`.
    unknown_stores: set[str]


def try_run(run: Run, plan: Plan, earlier: HeldWrites | None = None, unknown: Collection[str] = ()) -> DryRunResult:
    """Dry-run an unsaved run in a transaction that is rolled back.

    Its reads see the `earlier` writes, and have no answer from the `unknown` Stores.
    """
    with transaction.atomic():
        run.dry_run, run.status, run.attempt, run.started_at = True, Run.Status.RUNNING, 1, timezone.now()
        run.save(force_insert=True)
        journal = Journal(run, plan, [], {})
        if earlier:
            journal.inherit_dry_run_writes(earlier, unknown)
        frame = journal.drive(plan.graph, partial(top_frame, run, plan), lambda *ending: None)
        steps = list(run.steps.filter(path="").order_by("id"))
        transaction.set_rollback(True)
    findings = [finding for step in steps for finding in step.findings]
    writes = [write for step in steps for write in decode(step.record).get("writes", ())]
    return DryRunResult(frame.failure, findings, writes, unknown_stores(journal.evaluator.passed_over, plan))
