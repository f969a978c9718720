"""Reads a file as Extract does, without a run."""

from functools import partial
from typing import Any, NamedTuple

import pytest

from common.values.codec import encode
from ingest.models import Document
from ingest.readers.pages.sources.child import read_pages
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.recognition import read_document
from ingest.readers.tables.options import TableOptions


class Read(NamedTuple):
    format: str
    payload: Any
    metadata: dict
    warnings: list[str]

    @property
    def items(self):
        return self.payload["lineItems"]

    def column(self, key):
        return [item[key] for item in self.items]


def read(document, locale=None, read_as=None, **options):
    """Read bytes, text (saved as UTF-8) or any other value (saved as JSON). Return None for plain JSON."""
    content = (
        document
        if isinstance(document, bytes)
        else document.encode()
        if isinstance(document, str)
        else encode(document)
    )
    notes = Notes()
    json, get_pages = Document(content=content).json, partial(read_pages, content)
    reading = read_document(content, json, TableOptions(**options), locale, notes, get_pages=get_pages, read_as=read_as)
    return reading and Read(*reading, [note.message for note in notes.all()])


def refusal(document, locale=None, **options):
    with pytest.raises(UnreadableDocument) as raised:
        read(document, locale, **options)
    return str(raised.value)
