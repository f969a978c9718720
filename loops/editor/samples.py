"""The interface to the sample documents that a draft is tried on.

Documents belong to `ingest`, which `loops` may not import, so `ingest` registers an implementation here.
"""

from typing import NamedTuple, Protocol
from uuid import UUID

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile

from loops.models import Pipeline


class Sample(NamedTuple):
    id: UUID
    label: str


class Samples(Protocol):
    """Saves, finds and lists sample documents."""

    def keep(self, file: UploadedFile) -> Sample:
        """Save the file as a document, without a run. Raise a Refusal if an upload would refuse it."""

    def find(self, document_id: str, user: User) -> Sample:
        """Return a document. Raise a Refusal if it does not exist, or the user may not read it."""

    def recent(self, pipeline: Pipeline, user: User) -> list[Sample]:
        """List recent documents, starting with those of this pipeline's runs."""


_registered: list[Samples] = []
register_samples = _registered.append


def samples() -> Samples:
    """Return the registered implementation."""
    return _registered[-1]
