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

from loops.definitions.graph import Graph, Plan
from loops.definitions.publishing import plan_of
from loops.engine import leases, queue, records, transitions
from loops.engine.checkpoint import Committer
from loops.engine.fence import Superseded
from loops.engine.frame import Findings, Frame, entry
from loops.engine.journal import Journal
from loops.engine.keeper import keeper
from loops.engine.outcome import COMPLETED, FAILED, WAITING, Outcome, error_of_the_run
from loops.models import Run, Step
from stores.faults import fault_point
from stores.values.times import timestamp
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
        with keeper.keeping(run):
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
        committer.commit([], [], StoreView(), partial(transitions.give_up, run, error))


def execute_in_background(run: Run) -> Future[bool]:
    """For a request that must answer in time, whether or not its run has ended."""

    def work() -> bool:
        close_old_connections()
        return execute(run)

    # The lease must not lapse while the run waits for a free thread.
    keeper.keep(run)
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
    journal.drive(plan.graph, partial(top_frame, run, plan), _end)
    if run.attempt == 1:
        run.steps_as_left = journal.saved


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

    Journal(run, plan, own, {}).drive(Graph(branch, catch=catch), new_frame, _end)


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
        transitions.leave(run, Run.Status.FAILED if frame.failure else Run.Status.COMPLETED, frame.failure)
