"""What a node hands back."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, NotRequired, TypedDict

import msgspec
from django.db.models import Model

from stores.buffer import Write

COMPLETED, FAILED, WAITING, SKIPPED = "completed", "failed", "waiting", "skipped"
# A step that commits as it goes is recorded as begun, and then resumed at once.
RUNNING = "running"
# Of a step that has not been reached yet.
PENDING = "pending"
# The name under which the run's findings count among what a node reads.
FINDINGS = "run.findings"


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


def error_at(code: str, message: str, node: str, path: tuple[int, ...]) -> Error:
    """Build an error that names a node other than the one that is running."""
    place: Place = {"node": node, "itemIndex": path[-1] if path else None, "itemPath": list(path)}
    return {"code": code, "message": message, **place}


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
    # Of a Repeat that was evaluated again: changes to its earlier rows, made before `rows` are saved.
    updates: Sequence[Callable[[], object]] = ()


class StepFailure(Exception):
    """Raised by a node that has nothing to report but its error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Interruption(Exception):
    """Ends a walk for a reason that is no fault of a step."""


class RunFailure(Interruption):
    """Fails the whole run at once. No edge and no `onError` recovers from it; only the `catch` branch still runs."""

    def __init__(self, code: str, message: str, node: str, path: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.error = error_at(code, message, node, path)
