from django.contrib.auth.models import User

from common.exceptions import Conflict
from loops.contract.outcome import RUNNING, WAITING
from loops.definitions.publishing import plan_of
from loops.engine import recovery, transitions
from loops.models import Event, Run
from loops.runs.locking import lock_with_descendants, locked, with_descendants


def cancel(run: Run, user: User | None) -> Run:
    """What the run has committed stays. Its owner, if it has one, is stopped by the fence."""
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
    transitions.leave(run, Run.Status.CANCELLED, None)
    run.steps.filter(status__in=(WAITING, RUNNING), replaced_by=None).update(status=Run.Status.CANCELLED)
    for kind in {type(node.action) for node in plan_of(run.version_id).nodes.values()}:
        kind.on_cancel(run)
    Event.objects.create(run=run, kind=Event.Kind.CANCELLED, user=user)
