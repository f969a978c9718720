"""Reads a file as Extract does, without a run."""

from typing import Any, NamedTuple

import pytest

from common.values.codec import encode
from ingest.models import Document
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


def read(document, locale=None, **options):
    """Read bytes, text (saved as UTF-8) or any other value (saved as JSON). Return None for plain JSON."""
    content = (
        document
        if isinstance(document, bytes)
        else document.encode()
        if isinstance(document, str)
        else encode(document)
    )
    notes = Notes()
    reading = read_document(content, Document(content=content).json, TableOptions(**options), locale, notes)
    return reading and Read(*reading, [note.message for note in notes.all()])


def refusal(document, locale=None, **options):
    with pytest.raises(UnreadableDocument) as raised:
        read(document, locale, **options)
    return str(raised.value)
