"""What a node hands back."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NotRequired, TypedDict

import msgspec
from django.db.models import Model

from stores.writes import Write

COMPLETED, FAILED, WAITING, SKIPPED = "completed", "failed", "waiting", "skipped"
# A step that commits as it goes is recorded as begun, and then resumed at once.
RUNNING = "running"
# Of a step that has not been reached yet.
PENDING = "pending"


class Place(TypedDict):
    node: str | None
    itemIndex: int | None
    itemPath: list[int]
    # In the uploaded file, where that is a table.
    row: NotRequired[int]


class Error(Place):
    code: str
    message: str


def error_of_the_run(code: str, message: str) -> Error:
    """One that is no step's."""
    return {"code": code, "message": message, "node": None, "itemIndex": None, "itemPath": []}


class Finding(Place):
    severity: str
    field: str | None
    message: str


class Outcome(msgspec.Struct, gc=False):
    payload: Any = None
    metadata: dict[str, Any] | None = None
    status: str = COMPLETED
    error: Error | None = None
    findings: Sequence[Finding] = ()
    # Variables that it set, by name.
    variables: dict[str, Any] | None = None
    writes: Sequence[Write] = ()
    # JSON for the node's `carry_out`, which is called inside the step's transaction.
    effect: Any = None
    # It has called another system.
    acted: bool = False
    # It failed of a passing fault, and has no retries of its own: a Repeat may try it again.
    is_transient: bool = False
    # The seconds that the other system has asked it to wait before that.
    retry_after: float = 0
    # JSON that is recorded instead of the payload, and from which the node's `restore` makes it again.
    compact: Any = None
    # Of a waiting step: JSON for the node's `resume`, and when to call that at the latest.
    state: Any = None
    wake_at: datetime | None = None
    # In a dry run: the names that are without a true value once it has run.
    passed_over: Collection[str] = ()
    # Of a Repeat: the entries that its passes have committed themselves, and the rows to save with its step.
    committed: int = 0
    rows: Sequence[Model] = ()


class StepFailure(Exception):
    """Raised by a node that has nothing to report but its error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Interruption(Exception):
    """Ends a walk for a reason that is no fault of a step."""
