"""One attempt at a run, from its claim to its end or its next wait."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections
from django.urls import reverse
from django.utils import timezone

from common.faults import fault_point
from common.values.times import timestamp
from loops.contract.frame import Findings, Frame, entry
from loops.contract.graph import Graph, Plan
from loops.contract.outcome import COMPLETED, FAILED, WAITING, Error, Outcome, RunFailure, error_of_the_run
from loops.definitions.publishing import plan_of
from loops.engine import leases, queue, records, transitions
from loops.engine.checkpoint import Committer
from loops.engine.dry_runs import Unchecked
from loops.engine.fence import Superseded
from loops.engine.heartbeat import heartbeat
from loops.engine.journal import Journal, NewFrame
from loops.models import Run, Step
from stores.view import StoreView

logger = logging.getLogger(__name__)

_beside_requests = ThreadPoolExecutor(8, "run")


@queue.job(transitions.ADVANCE_JOB)
def advance(run_id: str) -> bool:
    """The queue delivers at least once; the claim decides."""
    fault_point("before_claim")
    attempt = leases.claim(run_id)
    if attempt is None:
        return False
    run = Run.objects.get(pk=run_id)
    # The row may have moved on already; this process stays the attempt that it claimed.
    run.attempt = attempt
    execute(run)
    return True


@queue.job(transitions.WAKE_JOB)
def wake(run_id: str) -> None:
    if _waits_for_children(UUID(run_id)):
        return
    # An owner may have looked just before there was something to see, and be about to wait again.
    if not advance(run_id) and (run := Run.objects.filter(pk=run_id).exclude(status__in=Run.FINISHED).first()):
        transitions.wake(run.id, timezone.now() + timedelta(seconds=1))


def _waits_for_children(run_id: UUID) -> bool:
    """Each child that ends wakes its parent. Only the last is worth a walk, which reads the whole document."""
    since = Step.objects.filter(run=run_id, path="", status=WAITING, replaced_by=None).values("started_at")[:1]
    return Run.objects.filter(parent=run_id, created_at__gte=since).exclude(status__in=Run.FINISHED).exists()


def execute(run: Run) -> bool:
    """Runs a claimed run. False means that this attempt was lost: `run` is stale, and recovery sees to the rest."""
    try:
        with heartbeat.keeping(run):
            _walk(run)
    except Superseded:
        logger.info("Run %s was cancelled or taken over; attempt %s stops", run.id, run.attempt)
    except (DatabaseError, queue.Unreachable):
        logger.exception("Attempt %s at run %s was lost", run.attempt, run.id)
    except Exception:
        logger.exception("Attempt %s at run %s crashed", run.attempt, run.id)
        _fail_of_a_crash(run)
    else:
        logger.info("Run %s is %s", run.id, run.status)
        return True
    return False


def _fail_of_a_crash(run: Run) -> None:
    """Another attempt would crash alike. If even this cannot be committed, recovery takes the run."""
    message = "The run crashed between two steps; the log has the details. It can be retried."
    error = error_of_the_run("internal_error", message)
    with suppress(Exception), Committer(run, Plan(), "") as committer:
        committer.commit(advance=partial(transitions.give_up, run, error))


def execute_in_background(run: Run) -> Future[bool]:
    """For a request that must answer in time, whether or not its run has ended."""

    def work() -> bool:
        close_old_connections()
        return execute(run)

    # The lease must not lapse while the run waits for a free thread.
    heartbeat.keep(run)
    return _beside_requests.submit(work)


def _walk(run: Run) -> None:
    plan = plan_of(run.version_id)
    steps: list[Step] = []
    corrections: dict[str, Any] = {}
    if run.attempt > 1:
        steps = list(run.steps.filter(path="").order_by("id"))
        retry = run.retries().last()
        corrections = retry.corrections if retry else {}
    if run.error:
        _walk_catch_branch(run, plan, steps)
        return
    journal = Journal(run, plan, steps, corrections)
    if run.attempt > 1:
        failures = ((node.name, node.action.failure_if_skipped(run, node)) for node in plan.graph.nodes)
        journal.history.required = {name: failure for name, failure in failures if failure}
    if _drive(journal, plan.graph, partial(top_frame, run, plan)) and run.attempt == 1:
        run.steps_as_left = journal.saved


def _drive(journal: Journal, graph: Graph, new_frame: NewFrame) -> bool:
    """Walk the graph to its end or its next wait. False if the run failed at once instead."""
    try:
        journal.drive(graph, new_frame, _end)
    except RunFailure as failure:
        _fail_at_once(journal, failure.error)
        return False
    return True


def _fail_at_once(journal: Journal, error: Error) -> None:
    """Fail the run, after its `catch` branch if that has not run yet."""
    run, plan, catch = journal.run, journal.plan, journal.plan.graph.catch
    if catch is None or journal.history.knows(catch.name):
        journal.abandon(partial(transitions.leave, run, Run.Status.FAILED, run.error or error))
        return
    # With its error saved, an attempt after a crash goes straight to that branch too.
    journal.abandon(partial(Run.objects.filter(pk=run.pk).update, error=error))
    run.error = error
    _walk_catch_branch(run, plan, list(run.steps.filter(path="").order_by("id")))


def _walk_catch_branch(run: Run, plan: Plan, steps: list[Step]) -> None:
    """For a run that was given up. The branch reads the other steps as far as they are on record."""
    catch = plan.graph.catch
    assert catch
    branch = [node for node in plan.graph.nodes if node is catch or catch.name in node.ancestors]
    own = [step for step in steps if plan.nodes[step.node] in branch]

    def new_frame(stores: StoreView) -> Frame:
        frame = top_frame(run, plan, stores)
        frame.failure, scope = run.error, frame.scope
        for step in steps:
            if step not in own and step.status in (COMPLETED, FAILED) and not step.replaced_by_id:
                outcome = records.unpack(step, plan.nodes[step.node], run)
                scope[step.node] = entry(outcome.payload, outcome.metadata, outcome.error)
                scope["vars"] |= outcome.variables or {}
                scope["run"]["findings"].own += outcome.findings
        return frame

    _drive(Journal(run, plan, own, {}), Graph(branch, catch=catch), new_frame)


@cache
def _runs_page() -> str:
    return reverse("admin:loops_run_changelist")


def top_frame(run: Run, plan: Plan, stores: StoreView) -> Frame:
    about = {
        "id": str(run.id),
        "pipeline": plan.slug,
        "startedAt": timestamp(run.started_at),
        "url": f"{settings.LINELOOP_URL}{_runs_page()}{run.id}/change/",
        "findings": Findings(),
    }
    return Frame(run, plan, stores, {"run": about, "vars": {}})


def _end(frame: Frame, waiting: Outcome | None) -> None:
    run = frame.run
    run.deaths = 0
    if waiting:
        transitions.leave(run, Run.Status.WAITING, run.error)
        if waiting.wake_at:
            transitions.wake(run.id, waiting.wake_at)
    else:
        error = frame.failure or (Unchecked.of(run).error() if run.dry_run else None)
        transitions.leave(run, Run.Status.FAILED if error else Run.Status.COMPLETED, error)
