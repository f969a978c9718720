import hashlib
import unicodedata
import uuid
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from common.values.codec import BadJSON, Parsed, parse
from common.values.fields import CompressedField, ExactJSONField
from lineloop.accounts.accounts import is_service_account


def _folded(text: str) -> str:
    """macOS writes an umlaut in a file's name as two characters, and a keyboard as one."""
    return unicodedata.normalize("NFKC", text).casefold()


class Document(models.Model):
    """An uploaded file, byte for byte."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    content = CompressedField()
    filename = models.TextField(blank=True)
    # For searching. A database in the C locale knows the case of ASCII letters only.
    folded_filename = models.TextField(blank=True, editable=False)
    media_type = models.TextField(blank=True)
    size = models.PositiveIntegerField()
    sha256 = models.CharField("SHA-256", max_length=64)
    params = ExactJSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ("view",)

    def __str__(self) -> str:
        return self.filename or str(self.id)[:8]

    @classmethod
    def of(cls, content: bytes, filename: str, media_type: str, params: dict[str, str]) -> Self:
        measures = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        names = {"filename": filename, "folded_filename": _folded(filename)}
        return cls(content=content, media_type=media_type, params=params, **names, **measures)

    @staticmethod
    def name_has(text: str) -> models.Q:
        return models.Q(folded_filename__contains=_folded(text))

    @cached_property
    def json(self) -> Parsed | BadJSON:
        """The content as JSON, or why it is none."""
        try:
            return parse(bytes(self.content))
        except BadJSON as error:
            return error

    def metadata(self) -> dict[str, Any]:
        return {
            "documentId": str(self.id),
            "filename": self.filename or None,
            "mediaType": self.media_type or None,
            "size": self.size,
            "sha256": self.sha256,
            "params": self.params,
        }


class SpentKey(models.Model):
    """The Idempotency-Key of a run that retention has deleted. A late repeat must still not store a second time."""

    # See common.idempotency.
    digest = models.TextField(primary_key=True)
    run = models.UUIDField()
    run_was_reverted = models.BooleanField(db_default=False, default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"the key of {self.run}"


class Tally(models.Model):
    """What deleted runs have added to a counter of /metrics. See lineloop.monitoring.tallies."""

    pk = models.CompositePrimaryKey("pipeline_id", "outcome", "bucket")
    pipeline = models.ForeignKey("loops.Pipeline", models.CASCADE, "+", db_index=False)
    outcome = models.TextField()
    bucket = models.SmallIntegerField()
    count = models.BigIntegerField()
    duration = models.DurationField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.count} {self.outcome}"


class ApiKey(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, "api_keys", help_text="The key has this user's permissions."
    )
    # Keys are long and random, so a fast hash protects them as well as a slow one.
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField("starts with", max_length=16, editable=False)
    pipelines = ArrayField(
        models.TextField(),
        default=list,
        blank=True,
        help_text="Slugs, separated by commas. With any, the key reaches only those pipelines and their runs.",
    )
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Leave empty for a key that does not expire.")
    revoked_at = models.DateTimeField(null=True, editable=False)
    # An admin issued it for a service account, and may know the secret. It must never act in the name of a login.
    needs_service_account = models.BooleanField(db_default=False, default=False, editable=False)

    class Meta:
        verbose_name = "API key"
        default_permissions = ("add", "change", "view")

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.needs_service_account and not is_service_account(self.user):
            return "suspended"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"
