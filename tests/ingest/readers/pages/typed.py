"""Reads an invoice that is typed as text. Two spaces or more divide cells, and a form feed divides pages."""

import re
from textwrap import dedent

from ingest.readers.pages.invoice.reader import read_invoice
from ingest.readers.pages.words import Box, Page, Word
from ingest.readers.reading import Notes

WIDTH, HEIGHT = 100, 60


def page(text, is_scanned=False):
    words = []
    for top, line in enumerate(dedent(text).splitlines()):
        for found in re.finditer(r"\S+", line):
            box = Box(found.start() * 5, top * 13, found.end() * 5, top * 13 + 11)
            shown = Box(found.start() / WIDTH, top / HEIGHT, found.end() / WIDTH, (top + 1) / HEIGHT)
            words.append(Word(found[0], box, shown))
    return Page(words, is_scanned)


class Read:
    def __init__(self, text, locale=None, is_scanned=False):
        notes = Notes()
        reading = read_invoice([page(each, is_scanned) for each in text.split("\f")], locale, notes)
        self.invoice, self.metadata = reading.payload, reading.metadata
        self.warnings = {note.field: note.message for note in notes.all()}
        self.doubts = [doubt["message"] for doubt in self.metadata["doubts"]]
        assert self.metadata["proved"] == (not self.doubts)

    def __getitem__(self, key):
        return self.invoice[key]

    def texts(self, *keys):
        return [None if self[key] is None else str(self[key]) for key in keys]

    def lines(self, *keys):
        """The lines' values as text, so that the tests show them as they are printed."""
        rows = [[None if line[key] is None else str(line[key]) for key in keys] for line in self["lineItems"]]
        return [row[0] if len(keys) == 1 else tuple(row) for row in rows]


def proved(text, **options):
    read = Read(text, **options)
    assert read.doubts == []
    return read
