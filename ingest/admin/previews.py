"""Builds previews that are safe to show inside a page: escaped text, a table, or page images that we render."""

from contextlib import suppress
from typing import Any

from common.values.codec import Parsed, pretty
from ingest.models import Document
from ingest.readers.pages.sources.child import count_pages
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.recognition import has_pages, is_markup, open_document
from ingest.readers.signatures import WORKBOOK_TYPES, detect_file_type
from ingest.readers.tables.grid import BrokenCell, Grid
from ingest.readers.tables.headers import generated_header
from ingest.readers.tables.options import TableOptions
from ingest.readers.text import decode
from loops.admin.sheets.display import page_of
from loops.admin.sheets.sheet import Sheet

_MAX_CHARACTERS = 200_000
_MAX_PAGES = 20
_MAX_ROWS, _MAX_COLUMNS = 1_000, 256


def build_preview(document: Document) -> dict[str, Any]:
    """Build the template context for a document's preview. It is empty if the file cannot be shown."""
    content = bytes(document.content)
    if isinstance(document.json, Parsed):
        return _text_preview(pretty(document.json.value))
    with suppress(UnreadableDocument):
        if has_pages(content):
            count = count_pages(content)
            return {"pages": range(1, min(count, _MAX_PAGES) + 1), "is_cut": count > _MAX_PAGES}
        if grid := _read_grid(document):
            return _table_preview(grid)
        if "\0" not in (text := decode(content, Notes()).text):
            return _text_preview(text)
    return {}


def _read_grid(document: Document) -> Grid | None:
    """Read the first visible sheet of a workbook, or the tables of an HTML page. CSV is shown as its text."""
    content = bytes(document.content)
    if detect_file_type(content) in WORKBOOK_TYPES or is_markup(content):
        for options in (TableOptions(), TableOptions(sheet=1)):
            with suppress(UnreadableDocument):
                found = open_document(content, document.json, options, None, Notes())
                return found if isinstance(found, Grid) else None
    return None


def _table_preview(grid: Grid) -> dict[str, Any]:
    """Build a table preview. Title and total rows are included, so that a person can see why a file was refused."""
    rows = grid.rows[:_MAX_ROWS]
    names = generated_header(min(max((len(row.cells) for row in rows), default=0), _MAX_COLUMNS)).cells
    items = [{"Row": row.number, **dict(zip(names, map(_display_cell, row.cells), strict=False))} for row in rows]
    page = page_of(Sheet(items), 1)
    return {"table": page, "is_cut": page.is_cut or len(grid.rows) > len(rows)}


def _display_cell(cell: Any) -> Any:
    return f"({cell.cause})" if type(cell) is BrokenCell else cell


def _text_preview(text: str) -> dict[str, Any]:
    return {"text": text[:_MAX_CHARACTERS], "is_cut": len(text) > _MAX_CHARACTERS}
