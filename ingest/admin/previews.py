"""An uploaded file as something that is safe to show inside a page: escaped text, a table, or pictures made here."""

import io
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Lock
from typing import Any

from common.values.codec import Parsed, pretty
from ingest.models import Document
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.recognition import is_markup, open_document
from ingest.readers.signatures import WORKBOOK_TYPES, FileType, detect_file_type
from ingest.readers.tables.grid import BrokenCell, Grid
from ingest.readers.tables.headers import made_up_header
from ingest.readers.tables.options import TableOptions
from ingest.readers.text import decode
from loops.admin.sheets.display import page_of
from loops.admin.sheets.sheet import Sheet

_MAX_CHARACTERS = 200_000
_MAX_PAGES = 20
_MAX_ROWS, _MAX_COLUMNS = 1_000, 256
_LONGER_SIDE = 1_600
# PDFium must not be called from two threads at once.
_pdfium = Lock()


def preview_of(document: Document) -> dict[str, Any]:
    """Empty if the file cannot be shown."""
    content = bytes(document.content)
    if isinstance(document.json, Parsed):
        return _text(pretty(document.json.value))
    with suppress(UnreadableDocument):
        if detect_file_type(content) is FileType.PDF:
            with _opened(content) as pdf:
                return {"pages": range(1, min(len(pdf), _MAX_PAGES) + 1), "is_cut": len(pdf) > _MAX_PAGES}
        if grid := _workbook(document):
            return _table(grid)
        if "\0" not in (text := decode(content, Notes()).text):
            return _text(text)
    return {}


def _workbook(document: Document) -> Grid | None:
    """Read the first visible sheet of a workbook, or the tables of an HTML page. CSV is shown as its text."""
    content = bytes(document.content)
    if detect_file_type(content) in WORKBOOK_TYPES or is_markup(content):
        for options in (TableOptions(), TableOptions(sheet=1)):
            with suppress(UnreadableDocument):
                found = open_document(content, document.json, options, None, Notes())
                return found if isinstance(found, Grid) else None
    return None


def _table(grid: Grid) -> dict[str, Any]:
    """Show every row, titles and totals too, so that a person can see why a file was refused."""
    rows = grid.rows[:_MAX_ROWS]
    names = made_up_header(min(max((len(row.cells) for row in rows), default=0), _MAX_COLUMNS)).cells
    items = [{"Row": row.number, **dict(zip(names, map(_shown, row.cells), strict=False))} for row in rows]
    page = page_of(Sheet(items), 1)
    return {"table": page, "is_cut": page.is_cut or len(grid.rows) > len(rows)}


def _shown(cell: Any) -> Any:
    return f"({cell.cause})" if type(cell) is BrokenCell else cell


def _text(text: str) -> dict[str, Any]:
    return {"text": text[:_MAX_CHARACTERS], "is_cut": len(text) > _MAX_CHARACTERS}


def page_picture(document: Document, number: int) -> bytes:
    """A PNG of a PDF's page, counted from 1. Raises UnreadableDocument."""
    file = io.BytesIO()
    with _opened(bytes(document.content)) as pdf:
        if not 1 <= number <= len(pdf):
            raise UnreadableDocument(f"The PDF has no page {number}.")
        page = pdf[number - 1]
        with closing(page.render(scale=_LONGER_SIDE / max(*page.get_size(), 1))) as bitmap:
            bitmap.to_pil().save(file, "PNG", compress_level=1)
    return file.getvalue()


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    # It is slow to import, and most processes never need it.
    import pypdfium2

    try:
        with _pdfium, closing(pypdfium2.PdfDocument(content)) as pdf:
            yield pdf
    except pypdfium2.PdfiumError as error:
        raise UnreadableDocument(f"The PDF cannot be shown: {error}") from None
