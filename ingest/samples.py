"""Supplies the pipeline editor with documents to try a draft on."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.utils import timezone

from common.exceptions import Refusal
from ingest.models import Document
from ingest.uploads import document_from
from loops.editor.samples import Sample
from loops.models import Pipeline

_RECENT_COUNT = 10


class DocumentSamples:
    """Implements the protocol in loops.editor.samples with stored documents."""

    def keep(self, file: UploadedFile) -> Sample:
        document = document_from(file)
        document.save(force_insert=True)
        return Sample(document.id, str(document))

    def find(self, document_id: str, user: User) -> Sample:
        try:
            document = _readable_documents(user).get(pk=document_id)
        except (Document.DoesNotExist, ValidationError):
            raise Refusal("not_found", "There is no such document, or you may not read it.") from None
        return Sample(document.id, str(document))

    def recent(self, pipeline: Pipeline, user: User) -> list[Sample]:
        own = pipeline.runs.order_by("-created_at").values("document")[:_RECENT_COUNT]
        newest = _readable_documents(user).order_by("-created_at")
        documents = dict.fromkeys([*newest.filter(pk__in=own), *newest[:_RECENT_COUNT]])
        return [Sample(each.id, f"{each} ({timezone.localtime(each.created_at):%d %b, %H:%M})") for each in documents]


def _readable_documents(user: User) -> QuerySet[Document]:
    documents = Document.objects.only("filename", "created_at")
    return documents if user.has_perm("ingest.view_document") else documents.none()
