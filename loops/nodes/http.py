"""The `http` node: calls another system."""

import time
import uuid
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from common.faults import fault_point
from common.values.arithmetic import Number
from common.values.codec import BadJSON
from common.values.times import timestamp
from loops.contract.context import RunContext, per_attempt
from loops.contract.fields import Expression, number_up_to
from loops.contract.frame import Frame
from loops.contract.interfaces import CallsOut, Correctable, Waits
from loops.contract.outcome import Outcome, PassPath, Suspended
from loops.engine import clock, fence
from loops.engine.records.acts import acts_of
from loops.engine.turns import release_run_lock
from loops.outbound.failures import CallFailed
from loops.outbound.requests import Caller, Request

if TYPE_CHECKING:
    from loops.outbound.client import Answer

MAX_TIMEOUT_SECONDS = 300
FIRST_PAUSE_SECONDS = 0.5
# For a longer pause the run waits, and frees its worker.
_LONGEST_SLEEP_SECONDS = 4
_CONFLICT = 409


Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]


class Http(Caller, CallsOut, Waits, Correctable):
    """Calls another system, and waits for its answer."""

    type_name = "http"
    loop_advice = "A call cannot be rolled back. Call once before or after the Loop, or once an item in a Repeat."

    method: Method | None = Field(None, description="GET by default, or POST if there is a body.")
    body: Expression | None = Field(None, description="Sent as JSON, unless a Content-Type header says otherwise.")
    timeout_seconds: Annotated[Number, number_up_to(MAX_TIMEOUT_SECONDS)] = Field(
        30, description="For one attempt, from connecting to the last byte."
    )
    retries: int = Field(0, ge=0, le=10, description="More attempts after a time-out, a lost connection, 429 or 5xx.")

    def run(self, frame: Frame) -> Outcome:
        return self._call(frame, 0, False)

    def resume(self, frame: Frame, state: Any) -> Outcome:
        if clock.now() < datetime.fromisoformat(state["until"]):
            return _waiting(state)
        return self._call(frame, state["attempts"], state["acted"])

    def _call(self, frame: Frame, attempts: int, acted: bool) -> Outcome:
        request = self._request(frame)
        while True:
            if frame.seconds_left <= 0:
                return frame.timed_out(acted=acted)
            attempts += 1
            with release_run_lock(frame.context):
                payload, failure = self._send(request, min(self.timeout_seconds, frame.seconds_left))
            fault_point("after_call")
            if failure and failure.was_sent:
                # A receiver answers 409 while it is still working on an earlier request with the same key.
                if payload and payload["status"] == _CONFLICT:
                    failure.is_transient = acted or _may_have_called(frame)
                _failed_calls(frame.context).add((frame.node.name, frame.path))
            acted = acted or not failure or failure.was_sent
            report: dict[str, Any] = {"payload": payload, "metadata": {"attempts": attempts}, "acted": acted}
            if not failure:
                return Outcome(**report)
            if frame.seconds_left <= 0:
                return frame.timed_out(**report)
            if not failure.is_transient or attempts > self.retries:
                report["retry_after"] = failure.retry_after
                is_transient = failure.is_transient and not self.retries
                return frame.failed(failure.code, str(failure), is_transient=is_transient, **report)
            pause = max(FIRST_PAUSE_SECONDS * 2 ** (attempts - 1), failure.retry_after)
            if pause > _LONGEST_SLEEP_SECONDS:
                until = timestamp(clock.now() + timedelta(seconds=pause))
                return _waiting({"attempts": attempts, "acted": acted, "until": until})
            if frame.limits:
                frame.limits.exclude_pause(pause)
            with release_run_lock(frame.context):
                time.sleep(pause)
            fence.check(frame.run)

    def _request(self, frame: Frame) -> Request:
        method = self.method or ("POST" if self.body else "GET")
        request = self.request(method, self.url.render(frame.scope), frame.scope)
        request.headers.setdefault("Idempotency-Key", _idempotency_key(frame))
        if self.body:
            request.set_body(self.body.evaluate(frame.scope))
        return request

    def _send(self, request: Request, seconds: Number | float) -> tuple[Any, CallFailed | None]:
        from loops.outbound.client import send

        try:
            answer = send(request, seconds)
        except CallFailed as failure:
            return None, failure
        return _read(answer)


def _read(answer: "Answer") -> tuple[Any, CallFailed | None]:
    failure = answer.failure()
    try:
        body = answer.body()
    except BadJSON as error:
        message = f"The answer to {answer.request.label} cannot be read. {error}"
        body, failure = answer.text(), failure or CallFailed("http_error", message, was_sent=True)
    return {"status": answer.status, "body": body}, failure


@per_attempt
def _failed_calls(context: RunContext) -> set[tuple[str, PassPath]]:
    """Return the steps whose request went out and failed. A Repeat may try them again before they are saved."""
    return set()


def _may_have_called(frame: Frame) -> bool:
    """Tell whether this step may have sent its request before: in a pass's last try, or before a retry or a crash."""
    return (
        (frame.node.name, frame.path) in _failed_calls(frame.context)
        or acts_of(frame.context).has_acted(frame.node, frame.path, after_failure_too=True)
        or frame.run.lost_attempts > 0
    )


def _idempotency_key(frame: Frame) -> str:
    name = ".".join([frame.node.name, *map(str, frame.path)])
    if frame.node.only_after_failure:
        # Each failure is reported anew. A call behind an `always` edge keeps its key: it may be a payment.
        name += f" after failure {frame.run.retries().count()}"
    return str(uuid.uuid5(frame.run.id, name))


def _waiting(state: dict[str, Any]) -> Outcome:
    metadata = {"attempts": state["attempts"], "until": state["until"]}
    wake_at = datetime.fromisoformat(state["until"])
    return Suspended(None, metadata, acted=state["acted"], state=state, wake_at=wake_at)
