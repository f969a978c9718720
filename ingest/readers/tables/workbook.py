"""Opens a binary workbook: XLSX, XLSB or ODS in a ZIP archive, or XLS in an OLE container."""

import io
import re
import zipfile

from common.values.codec import shorten
from ingest.readers.reading import MAX_UNPACKED_BYTES, Notes, UnreadableDocument, quote_list, too_large_error
from ingest.readers.signatures import FileType
from ingest.readers.tables.archive import CheckedArchive
from ingest.readers.tables.calamine.book import CalamineBook
from ingest.readers.tables.calamine.ods import OdsDetails
from ingest.readers.tables.calamine.xls import XlsDetails
from ingest.readers.tables.calamine.xlsb import XlsbDetails
from ingest.readers.tables.grid import Grid
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.workbook_base import Book, read_book
from ingest.readers.tables.xlsx import XlsxBook

_ODS_TYPE = b"application/vnd.oasis.opendocument.spreadsheet"


def read_workbook(content: bytes, file_type: FileType, options: TableOptions, notes: Notes) -> Grid:
    """Read one sheet of a workbook. `file_type` says which container the file has."""
    try:
        if file_type is FileType.OLE:
            return read_book("xls", CalamineBook("xls", content, XlsDetails(content)), options, notes)
        with CheckedArchive(io.BytesIO(content)) as archive:
            return read_book(*_open_archive(content, archive), options, notes)
    except UnreadableDocument:
        raise
    except Exception as error:  # A damaged workbook can make the parser raise anything.
        raise UnreadableDocument(f"The workbook is cut short or damaged: {shorten(str(error), 200)}.") from None


def _open_archive(content: bytes, archive: CheckedArchive) -> tuple[str, Book]:
    """Return the format's name and the `Book` that reads it.

    The declared sizes can be trusted, because zipfile never returns more bytes than a member declares.
    """
    members, names = archive.infolist(), archive.namelist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise too_large_error()
    if any(member.flag_bits & 1 for member in members):
        raise UnreadableDocument("The file is an encrypted ZIP archive.")
    if any(re.fullmatch(r"xl/workbook.*\.xml", name) for name in names):
        return "xlsx", XlsxBook(archive)
    if "xl/workbook.bin" in names:
        # Its parts are not XML, so the checks for XML do not apply.
        return "xlsb", CalamineBook("xlsb", content, XlsbDetails(zipfile.ZipFile(io.BytesIO(content))))
    if "mimetype" in names and archive.read("mimetype").startswith(_ODS_TYPE):
        return "ods", CalamineBook("ods", content, OdsDetails(archive))
    raise UnreadableDocument(f"The file is a ZIP archive, but not a workbook: it holds {quote_list(names[:5])}.")
