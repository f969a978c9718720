"""The documents that a draft is tried on. They belong to the app above this one, which registers how to reach them."""

from typing import NamedTuple, Protocol
from uuid import UUID

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile

from loops.models import Pipeline


class Sample(NamedTuple):
    id: UUID
    label: str


class Samples(Protocol):
    def keep(self, file: UploadedFile) -> Sample:
        """Saves the file as a document, without a run. Raises a Refusal for one that an upload would refuse."""

    def find(self, document_id: str, user: User) -> Sample:
        """Raises a Refusal if there is none, or the user may not read it."""

    def recent(self, pipeline: Pipeline, user: User) -> list[Sample]:
        """Those of this pipeline's runs first."""


_registered: list[Samples] = []
register_samples = _registered.append


def samples() -> Samples:
    return _registered[-1]
