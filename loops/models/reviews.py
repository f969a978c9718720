"""Reviews: values that wait for a person's approval."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from common.values.fields import ExactJSONField
from loops.models.runs import Run


class Review(models.Model):
    """A value that a run has asked a person to approve. See loops.runs.reviewing."""

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        CANCELLED = "cancelled"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, "reviews")
    node = models.TextField()
    instructions = models.TextField(blank=True)
    editable = models.BooleanField(default=True)
    # The value to review, and the run's findings up to that point.
    original_value = ExactJSONField(null=True)
    findings = ExactJSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)

    status = models.TextField(choices=Status, default=Status.PENDING)
    # True if the reviewer changed the value. The new one is `edited_value`.
    edited = models.BooleanField(default=False)
    edited_value = ExactJSONField(null=True)
    note = models.TextField(blank=True)
    decided_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, "+", null=True)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ("view",)
        permissions = [("decide_review", "Can approve or reject a review")]
        indexes = [
            models.Index(fields=["created_at"], name="review_by_time"),
            models.Index(fields=["created_at"], condition=Q(status="pending"), name="review_pending"),
        ]

    def __str__(self) -> str:
        return f"{self.node} of run {str(self.run_id)[:8]}"

    @property
    def value(self) -> object:
        return self.edited_value if self.edited else self.original_value

    @property
    def decider(self) -> str | None:
        """The username of the person who decided it."""
        return self.decided_by.get_username() if self.decided_by else None
