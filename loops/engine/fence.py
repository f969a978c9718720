"""Only the newest attempt at a running run may go on. Each check here raises `Superseded` for any other."""

from typing import Any

from common.sql import prepared
from common.values.codec import encode
from loops.contract.outcome import Interruption
from loops.models import Run

_OWNED = "id = %s AND attempt = %s AND status = 'running'"


class Superseded(Interruption):
    """The run was cancelled or taken over. This attempt must leave no trace."""


def hold(run: Run) -> None:
    """The row stays locked, so nobody takes the run over or cancels it between this check and the commit."""
    _as_owner(run, f"SELECT true FROM loops_run WHERE {_OWNED} FOR NO KEY UPDATE")


def check(run: Run) -> None:
    """For work that goes on without a commit: a run that was cancelled or taken over calls no more."""
    _as_owner(run, f"SELECT true FROM loops_run WHERE {_OWNED}")


def save_progress(run: Run) -> None:
    _as_owner(run, f"UPDATE loops_run SET progress = %s WHERE {_OWNED} RETURNING true", encode(run.progress).decode())


def _as_owner(run: Run, statement: str, *values: Any) -> None:
    if not prepared(statement, [*values, run.id, run.attempt]):
        raise Superseded
