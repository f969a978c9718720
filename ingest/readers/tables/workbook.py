"""XLSX workbooks, and which of their sheets is read."""

import io
import re
import zipfile
from itertools import islice

from openpyxl.utils import range_boundaries

from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, Reading, UnreadableDocument, listed, too_large_unpacked
from ingest.readers.tables.archive import CheckedArchive
from ingest.readers.tables.grid import HEAD_ROWS, BrokenCell, Row
from ingest.readers.tables.headers import find_header, missing_columns, names_of
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.sheets import Book, Sheet
from ingest.readers.tables.table import read_table, split
from stores.values.codec import shorten


def read_workbook(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> Reading:
    try:
        with CheckedArchive(io.BytesIO(content)) as archive:
            _inspect(archive)
            book, ranges = Book(archive), list[str]()
            sheet = _named_sheet(book, options.sheet) if options.sheet else _likely_sheet(book, options, notes)
            rows = list(book.rows(sheet, ranges))
            merged = [(name, range_boundaries(name)) for name in ranges]
    except UnreadableDocument:
        raise
    except Exception as error:  # A damaged workbook can make the parser raise anything.
        raise UnreadableDocument(f"The workbook is cut short or damaged: {shorten(str(error), 200)}.") from None
    header, body = split(rows, options, notes)
    for name, (_, top, _, bottom) in merged:
        if top and bottom and header.number < top < bottom:
            notes.warn(f"The cells {name} are merged. Only row {top} has their value.", row=top)
    return read_table("xlsx", header, body, options, locale, notes, sheet=sheet.title)


def _inspect(archive: zipfile.ZipFile) -> None:
    """No member gives more bytes than it declares, so the sizes can be trusted."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise too_large_unpacked()
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableDocument("The file is an encrypted ZIP archive.")
    if not any(re.fullmatch(r"xl/workbook.*\.xml", member.filename) for member in members):
        raise UnreadableDocument(
            f"The file is a ZIP archive, but no XLSX workbook: it holds {listed(archive.namelist()[:5])}."
        )


def _named_sheet(book: Book, wanted: str | int) -> Sheet:
    for sheet in book.sheets:
        if sheet.title.strip().casefold() == str(wanted).strip().casefold():
            return sheet
    visible = _visible(book)
    if isinstance(wanted, int) and wanted <= len(visible):
        return visible[wanted - 1]
    raise UnreadableDocument(f"The workbook has no sheet {wanted!r}. Its sheets are {_titles(book)}.")


def _titles(book: Book) -> str:
    return listed(sheet.title for sheet in book.sheets) or "missing"


def _visible(book: Book) -> list[Sheet]:
    return [sheet for sheet in book.sheets if sheet.is_visible]


def _likely_sheet(book: Book, options: TableOptions, notes: Notes) -> Sheet:
    """The first visible one that has the columns or, without `columns`, a table."""
    heads = {sheet: head for sheet in _visible(book) if (head := list(islice(book.rows(sheet, []), HEAD_ROWS)))}
    if not heads:
        raise UnreadableDocument(f"The workbook has no visible sheet with data. Its sheets are {_titles(book)}.")
    if columns := options.columns:
        names = {sheet: names_of(head[find_header(head, options)]) for sheet, head in heads.items()}
        fitting = [sheet for sheet in heads if not missing_columns(names[sheet], columns)]
        others = fitting
    else:
        fitting = [sheet for sheet, head in heads.items() if sum(map(_has_several_values, head)) > 1]
        others = list(heads)
    chosen = (fitting or list(heads))[0]
    if unread := [sheet.title for sheet in others if sheet is not chosen]:
        notes.warn(f"Only the sheet {chosen.title!r} was read, and not {listed(unread)}. `sheet` chooses one.")
    return chosen


def _has_several_values(row: Row) -> bool:
    return row.filled - sum(type(cell) is BrokenCell for cell in row.cells) > 1
