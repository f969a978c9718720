"""Cancels a run and its children."""

from django.contrib.auth.models import User

from common.exceptions import Conflict
from loops.contract.interfaces import Waits
from loops.contract.outcome import RUNNING, WAITING
from loops.definitions.publishing import plan_of
from loops.engine import recovery, transitions
from loops.engine.records.acts import load_acts
from loops.models import Event, Run
from loops.runs.locking import lock_with_descendants, locked, with_descendants


def cancel(run: Run, user: User | None) -> Run:
    """Cancel a run. What it has committed stays. Its owner, if it has one, is stopped by the fence."""
    # A commit that waits for a Store holds its run's row, and would make the cancel wait and then come too late.
    for member in with_descendants(run, Run.objects.exclude(status__in=Run.FINISHED)):
        if member.status == Run.Status.RUNNING:
            recovery.end_transactions(member.id, member.attempt)
    with locked(run) as run:
        if run.is_finished:
            raise Conflict("wrong_state", f"The run is {run.status} already, so there is nothing to cancel.")
        for member in lock_with_descendants(run):
            if not member.is_finished:
                _cancel_one(member, user)
    return run


def _cancel_one(run: Run, user: User | None) -> None:
    transitions.release(run, Run.Status.CANCELLED, None)
    under_way = run.steps.filter(status__in=(WAITING, RUNNING), replaced_by=None)
    for node in plan_of(run.version_id).graph.nodes:
        if isinstance(node.action, Waits):
            node.action.on_cancel(run)
        elif node.has_body_steps and under_way.filter(node=node.name).exists():
            run.passes.filter(status=WAITING).update(status=Run.Status.CANCELLED)
            under_way.filter(node=node.name).update(committed=load_acts(run).count_entries(node, ()))
    under_way.update(status=Run.Status.CANCELLED)
    Event.objects.create(run=run, kind=Event.Kind.CANCELLED, user=user)
