"""Turns a page's words into plain text."""

from ingest.readers.pages.layout import find_rows
from ingest.readers.pages.words import Page


def text_of(page: Page) -> str:
    """Return the page's text with a line for each row, and a tab between cells that stand apart."""
    return "\n".join("\t".join(cell.text for cell in row.cells) for row in find_rows([page]))
