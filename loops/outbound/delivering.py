"""Sends what is in the outbox, at least once, and keeps a log of the attempts."""

import logging
import traceback
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, cast

from django.db import Error as DatabaseError

from common.exceptions import Conflict
from common.faults import fault_point
from common.transactions import write_transaction
from common.values.times import timestamp
from loops.contract.outcome import StepFailure
from loops.definitions.publishing import plan_of
from loops.engine import clock, queue
from loops.expressions.errors import ExpressionError
from loops.models import Delivery, DeliveryAttempt, Run
from loops.outbound.failures import CallFailed
from loops.outbound.outbox import DELIVER_JOB, Sender, schedule
from loops.outbound.slow_receivers import NoThreadToSpare, thread_for

logger = logging.getLogger(__name__)

_MINUTE, _HOUR = 60, 3600
# After each failure in a row: about a day in all.
PAUSES = (2, 5, 15, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, 30 * _MINUTE, _HOUR, 2 * _HOUR, 4 * _HOUR, 8 * _HOUR, 8 * _HOUR)


@queue.job(DELIVER_JOB, queue="deliveries")
def deliver(run_id: str, delivery_id: str) -> None:
    """Every due time has a job, so one that finds its delivery not due is a leftover."""
    started_at = clock.now()
    due = Delivery.objects.filter(status=Delivery.Status.PENDING, next_attempt_at__lte=started_at)
    if delivery := due.select_related("run").filter(pk=delivery_id).first():
        try:
            with thread_for(delivery):
                fault_point("before_send")
                failure = _attempt(delivery)
                fault_point("after_send")
        except NoThreadToSpare:
            _put_off(delivery)
        else:
            # Once a revert has cancelled the delivery, retention may delete it even during an attempt.
            with suppress(Delivery.DoesNotExist):
                _record(delivery, started_at, failure)


def _put_off(delivery: Delivery) -> None:
    with write_transaction():
        if (delivery := _locked(delivery)).status == Delivery.Status.PENDING:
            schedule(delivery, clock.now() + timedelta(minutes=1))
            delivery.save()


def _attempt(delivery: Delivery) -> CallFailed | None:
    sender = cast(Sender, plan_of(delivery.run.version_id).nodes[delivery.node].action)
    try:
        sender.send(delivery)
    except CallFailed as failure:
        return failure
    except (StepFailure, ExpressionError) as error:
        # The step has built the same request, so this worker's secrets differ. Another's may not.
        return CallFailed(getattr(error, "code", "expression_error"), str(error), is_transient=True)
    except DatabaseError:
        raise
    except Exception as error:
        # Without the error's text, which may quote a secret.
        places = "".join(traceback.format_tb(error.__traceback__))
        logger.error("Delivery %s crashed with %s\n%s", delivery.id, type(error).__name__, places)
        return CallFailed("internal_error", f"Sending crashed ({type(error).__name__}).", is_transient=True)
    return None


def _record(delivery: Delivery, started_at: datetime, failure: CallFailed | None) -> None:
    with write_transaction():
        delivery, now = _locked(delivery), clock.now()
        error = f"{failure} [{failure.code}]" if failure else ""
        DeliveryAttempt.objects.create(delivery=delivery, started_at=started_at, finished_at=now, error=error)
        delivery.attempts += 1
        if failure is None:
            delivery.status, delivery.delivered_at, delivery.next_attempt_at = Delivery.Status.DELIVERED, now, None
            delivery.last_error = ""
        # Otherwise a revert, or a second copy of this job, has settled it meanwhile.
        elif delivery.status == Delivery.Status.PENDING:
            delivery.last_error = error
            if failure.is_transient and delivery.failures < len(PAUSES):
                schedule(delivery, now + timedelta(seconds=max(PAUSES[delivery.failures], failure.retry_after)))
            else:
                delivery.status, delivery.next_attempt_at = Delivery.Status.FAILED, None
            delivery.failures += 1
        delivery.save()


def resend(delivery: Delivery) -> Delivery:
    """Sends it again now, under the same id, with a new day of retries. Nothing of a reverted run is resent."""
    with write_transaction():
        # The lock that a revert takes, or one could slip in between this check and the scheduling.
        if Run.objects.select_for_update(no_key=True).get(pk=delivery.run_id).reverted_at:
            raise Conflict("run_reverted", f"Run {delivery.run_id} is reverted, so its deliveries are no longer sent.")
        delivery, now = _locked(delivery), clock.now()
        if not (delivery.next_attempt_at and delivery.next_attempt_at <= now):
            schedule(delivery, now)
        delivery.failures = 0
        delivery.save()
    return delivery


def _locked(delivery: Delivery) -> Delivery:
    return Delivery.objects.select_for_update(no_key=True).defer("message").get(pk=delivery.pk)


def describe_delivery(delivery: Delivery) -> dict[str, Any]:
    return {
        "id": str(delivery.id),
        "run": str(delivery.run_id),
        "node": delivery.node,
        "type": delivery.kind,
        "target": delivery.target,
        "status": str(delivery.status),
        "attempts": delivery.attempts,
        "lastError": delivery.last_error or None,
        "createdAt": timestamp(delivery.created_at),
        "nextAttemptAt": timestamp(delivery.next_attempt_at),
        "deliveredAt": timestamp(delivery.delivered_at),
    }


def describe_attempt(attempt: DeliveryAttempt) -> dict[str, Any]:
    times = {"startedAt": timestamp(attempt.started_at), "finishedAt": timestamp(attempt.finished_at)}
    return times | {"error": attempt.error or None}
