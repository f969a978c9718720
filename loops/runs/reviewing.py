"""Approves and rejects reviews. The run then continues in a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from common.exceptions import Conflict, Refusal
from common.values.codec import encode
from common.values.times import timestamp
from loops.definitions.publishing import plan_of
from loops.engine import transitions
from loops.expressions.operators import equal
from loops.models import Review, Run
from loops.nodes.review.edits import NO_FIELDS, EditableFields
from loops.runs.locking import locked

MAX_NOTE_LENGTH = 2_000
# The default of `value`. It cannot be None, because a reviewer may set the value to null.
UNCHANGED: Any = object()


def approve(review: Review, user: User | None, value: Any = UNCHANGED, note: str = "") -> Review:
    """Approve a review. If `value` is given, the run continues with it instead of the original value."""
    with _deciding(review, user, Review.Status.APPROVED, note) as review:
        if value is UNCHANGED:
            return review
        if not review.editable and not equal(value, review.original_value):
            raise Refusal("not_editable", "This review's value cannot be edited. Approve it as it is, or reject it.")
        if review.editable and encode(value) != encode(review.original_value):
            editable_fields(review).refuse_other_edits(review.original_value, value)
            review.edited, review.edited_value = True, value
    return review


def editable_fields(review: Review) -> EditableFields:
    plan = plan_of(review.run.version_id)
    return EditableFields.of(plan.nodes[review.node], plan) if review.editable else NO_FIELDS


def reject(review: Review, user: User | None, note: str = "") -> Review:
    with _deciding(review, user, Review.Status.REJECTED, note) as review:
        return review


@contextmanager
def _deciding(review: Review, user: User | None, status: str, note: str) -> Iterator[Review]:
    """Yield the review with its decision filled in, then save it and resume its run, all in one transaction."""
    if len(note) > MAX_NOTE_LENGTH:
        raise Refusal("invalid_request", f"A note can have {MAX_NOTE_LENGTH:,} characters at most.")
    # Locking the run prevents a race between two reviewers, or between a reviewer and a cancellation.
    with locked(review.run) as run:
        review = Review.objects.get(pk=review.pk)
        if review.status != Review.Status.PENDING:
            by = f" by {review.decider}" if review.decider else ""
            raise Conflict("already_decided", f"This review was already {review.status}{by}.")
        review.status, review.note, review.decided_by, review.decided_at = status, note, user, timezone.now()
        yield review
        review.save(update_fields=["status", "edited", "edited_value", "note", "decided_by", "decided_at"])
        if run.status == Run.Status.WAITING:
            # Change the status now, so that a client that polls the run does not see it as still waiting.
            transitions.release(run, Run.Status.QUEUED, run.error)
            transitions.enqueue(run)
        else:
            transitions.wake(run.id)


def describe_review(review: Review) -> dict[str, Any]:
    """Return the review as the API gives it."""
    return {
        "id": str(review.id),
        "run": str(review.run_id),
        "node": review.node,
        "status": str(review.status),
        "value": review.value,
        "findings": review.findings,
        "instructions": review.instructions or None,
        "editable": review.editable,
        "editableFields": editable_fields(review).names(),
        "edited": review.edited,
        "note": review.note or None,
        "decidedBy": review.decider,
        "createdAt": timestamp(review.created_at),
        "decidedAt": timestamp(review.decided_at),
    }
