"""The words on a document's pages. They are read once, and saved.

A reading is saved at once and not with its step, so it outlasts a step that fails, a process that dies and a trial.
It depends on nothing but the file's bytes, so saving it changes no result.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from django.db import IntegrityError, transaction

from ingest.models import Document, PageReading
from ingest.readers.pages.sources.child import Check, read_scans, read_text_layers
from ingest.readers.pages.words import Page
from ingest.readers.processes.parent import CHECK_SECONDS
from loops.contract.context import RunContext
from loops.engine import fence

# Raise this when a change to the sources makes the saved readings outdated.
_VERSION = 1
_ocr_lock = threading.Lock()


def saved_pages_of(document: Document) -> list[Page] | None:
    """Return the pages that have been read from this document, or None. This reads no file."""
    reading = PageReading.objects.filter(document=document.pk).first()
    return _decode(reading) if reading else None


def pages_of(document: Document, context: RunContext | None = None) -> list[Page]:
    """Return the pages of a PDF or an image file. Raises UnreadableDocument.

    With the `context` of a run, the reading stops when that run is cancelled or taken over.
    """

    def check() -> None:
        if context and not context.is_trial:
            fence.check(context.run)

    if pages := _reuse_reading(document):
        return pages
    content = bytes(document.content)
    text_layers = read_text_layers(content, check)
    if None not in text_layers:
        return _save(document, read_scans(content, text_layers))
    with _turn_at_ocr(check):
        return _reuse_reading(document) or _save(document, read_scans(content, text_layers, check))


@contextmanager
def _turn_at_ocr(check: Check) -> Iterator[None]:
    while not _ocr_lock.acquire(timeout=CHECK_SECONDS):
        check()
    try:
        yield
    finally:
        _ocr_lock.release()


def _reuse_reading(document: Document) -> list[Page] | None:
    """Return the saved pages of this document, or of another upload of the same file, such as a dry run's."""
    reading = PageReading.objects.filter(document__sha256=document.sha256, version=_VERSION).first()
    if reading is None:
        return None
    # The document gets a copy, because retention may delete the other upload first.
    return _decode(reading) if reading.pk == document.pk else _save(document, _decode(reading))


def _save(document: Document, pages: list[Page]) -> list[Page]:
    """Save the pages, unless the document is unsaved or has been deleted meanwhile. Return them."""
    reading = PageReading(document_id=document.pk, version=_VERSION, pages=msgspec.msgpack.encode(pages))
    with suppress(IntegrityError), transaction.atomic():
        if Document.objects.filter(pk=document.pk).exists():
            PageReading.objects.bulk_create(
                [reading], update_conflicts=True, unique_fields=["document"], update_fields=["version", "pages"]
            )
    return pages


def _decode(reading: PageReading) -> list[Page]:
    return msgspec.msgpack.decode(bytes(reading.pages), type=list[Page])
