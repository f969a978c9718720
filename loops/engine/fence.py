"""The fence: only the newest attempt at a running run may go on. For any other, these functions raise `Superseded`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from common.transactions import write_transaction
from loops.contract.outcome import Interruption
from loops.engine import queries
from loops.models import Run

ATTEMPT_TAG = "lineloop run"


class Superseded(Interruption):
    """The run was cancelled or taken over. This attempt must leave no trace."""


def attempt_tag(run_id: UUID, attempt: int) -> str:
    """Return the name of an attempt's transactions, by which recovery finds and ends them."""
    return f"{ATTEMPT_TAG} {run_id} {attempt}"


@contextmanager
def owned_transaction(run: Run) -> Iterator[None]:
    """Open a transaction that locks the run's row, so that nobody takes the run over or cancels it meanwhile."""
    with write_transaction(attempt_tag(run.id, run.attempt)):
        check(run, lock=True)
        yield


def check(run: Run, lock: bool = False) -> None:
    """Make sure that this attempt still owns its run."""
    if not queries.owns_run(run, lock):
        raise Superseded


def save_progress(run: Run, progress: dict[str, Any]) -> None:
    run.progress = progress
    if not Run.objects.filter(pk=run.pk, attempt=run.attempt, status=Run.Status.RUNNING).update(progress=progress):
        raise Superseded
