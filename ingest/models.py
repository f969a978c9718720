import hashlib
import unicodedata
import uuid
from functools import cached_property
from typing import Any, Self

from django.db import models
from django.utils import timezone

from common.values.codec import BadJSON, Parsed, parse
from common.values.fields import CompressedField, ExactJSONField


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
