"""Detects a document's format from its content, and calls the reader for that format."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import islice
from typing import Literal

from common.values.codec import BadJSON, Parsed
from ingest.readers.extractors.recognition import read_response
from ingest.readers.invoices.xml import NotAnInvoice, parse_xml, read_invoice_xml
from ingest.readers.pages.sources.limits import MAX_WORDS
from ingest.readers.pages.words import Page
from ingest.readers.reading import Notes, Reading, UnreadableDocument
from ingest.readers.signatures import WORKBOOK_TYPES, FileType, detect_file_type, looks_binary
from ingest.readers.tables.delimited import read_delimited
from ingest.readers.tables.grid import Grid
from ingest.readers.tables.json_lines import is_one_row, read_json_lines
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.table import find_table, read_table
from ingest.readers.text import decode
from ingest.readers.xml_tree import read_generic_xml

ACCEPTED = (
    "Extract accepts JSON, JSON Lines, XML, CSV, TSV, XLSX, XLS, XLSB, ODS, HTML tables, UBL and CII invoices,"
    " PDF, PNG, JPEG, TIFF, and the responses of Textract, Azure Document Intelligence and Document AI."
)

_MAX_INVOICE_ROWS = 5_000
_SPREADSHEET_2003 = "{urn:schemas-microsoft-com:office:spreadsheet}Workbook"
# Matches if the first printable ASCII character opens a tag, whatever the encoding.
_MARKUP_START = re.compile(rb"[^!-~]*<\0*[?!A-Za-z_\xc0-\xff]")
_PDF_OBJECT = re.compile(rb"[0-9] obj\b")
_JSON_START = re.compile(r'\s*(?:(?P<opening>//|```).*\s+)?(?:\{|\[\s*(?:[\[{"\]0-9-]|$))')


class PrintedPages:
    """Stands for a PDF or an image whose content is only on its pages, which have not been read yet."""


def read_document(
    content: bytes,
    json: Parsed | BadJSON,
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    arrays: Collection[str] = (),
    *,
    get_pages: Callable[[], list[Page]],
    read_as: Literal["invoice", "text"] | None = None,
) -> Reading | None:
    """Read a file of any format. Return None for plain JSON, which is used as it is.

    `json` is the result of parsing the file as JSON. `arrays` names the XML elements that always become arrays.
    `get_pages` gives the words of a PDF or an image, and is called only if they are needed.
    """
    if read_as == "text":
        return _read_as_text(content, options, locale, notes, get_pages)
    found = open_document(content, json, options, locale, notes, arrays)
    if isinstance(found, PrintedPages):
        from ingest.readers.pages.invoice.reader import read_invoice

        return read_invoice(get_pages(), locale, notes)
    if read_as == "invoice":
        return _read_as_invoice(found, locale, notes)
    if not isinstance(found, Grid):
        return found
    try:
        return read_table(find_table(found.without_invisible_characters(), options, notes), options, locale, notes)
    except UnreadableDocument as error:
        # A failed step has no warnings, so add the hint here: a wrong encoding may be why a header or a `€` was not
        # found.
        raise type(error)(f"{error} {found.encoding_hint}".rstrip()) from None


def _read_as_invoice(found: Reading | Grid | None, locale: str | None, notes: Notes) -> Reading | None:
    """Read a table as a whole invoice. JSON may be an invoice already, which only the invoice check can tell."""
    if isinstance(found, Grid):
        from ingest.readers.pages.invoice.reader import read_invoice_grid

        _refuse_huge_invoice(found)
        return read_invoice_grid(found.without_invisible_characters(), locale, notes)
    if found and found.format in ("xml", "jsonl"):
        kind = "XML, but no UBL or CII invoice" if found.format == "xml" else "JSON Lines"
        raise UnreadableDocument(f"The file is {kind}, so `as: invoice` cannot read it.")
    return found


def _refuse_huge_invoice(grid: Grid) -> None:
    """Refuse a long list, which would keep the invoice reader busy for minutes."""
    words = (word for row in grid.rows for cell in row.cells if cell != "" for word in str(cell).split())
    if len(grid.rows) > _MAX_INVOICE_ROWS or any(islice(words, MAX_WORDS, None)):
        raise UnreadableDocument(
            f"`as: invoice` reads a table of up to {_MAX_INVOICE_ROWS:,} rows and {MAX_WORDS:,} words, and this one is"
            " larger. Read it with `columns` instead."
        )


def _read_as_text(
    content: bytes, options: TableOptions, locale: str | None, notes: Notes, get_pages: Callable[[], list[Page]]
) -> Reading:
    """Read the text of each page. In a text file, a form feed ends a page."""
    if has_pages(content):
        from ingest.readers.pages.text import text_of

        _refuse_if_cut_short(content)
        pages = get_pages()
        format, texts = "scan" if any(page.is_scanned for page in pages) else "pdf", list(map(text_of, pages))
    else:
        text = None if detect_file_type(content) else decode(content, notes, options.encoding, locale).text
        if text is None or looks_binary(text):
            raise UnreadableDocument("`as: text` reads a PDF, an image or a text file, and this is none of them.")
        format, texts = "text", text.replace("\0", "\ufffd").removesuffix("\f").split("\f")
    return Reading(format, {"pages": texts}, {"pages": len(texts)})


def has_pages(content: bytes) -> bool:
    """Return whether the file is a PDF or an image."""
    return detect_file_type(content) in (FileType.PDF, FileType.IMAGE)


def _refuse_if_cut_short(content: bytes) -> None:
    """Refuse a PDF that lacks its end. PDF libraries would repair it, and silently leave out what is missing."""
    _, end, rest = content.rpartition(b"%%EOF")
    # Padding after the end is harmless, but an object there starts an update that was never finished.
    if detect_file_type(content) is FileType.PDF and (not end or _PDF_OBJECT.search(rest)):
        raise UnreadableDocument("The PDF is cut short.")


def open_document(
    content: bytes,
    json: Parsed | BadJSON,
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    arrays: Collection[str] = (),
) -> Reading | Grid | PrintedPages | None:
    """Read a file like `read_document`, but leave pages unread, and return a table as its raw grid of cells."""
    if isinstance(json, Parsed):
        if options.columns and is_one_row(content, json.value, options.columns):
            return read_json_lines(decode(content, notes, options.encoding, locale).text, options, locale, notes)
        return read_response(json.value, locale, notes)
    if binary := _read_binary(content, options, notes):
        return binary
    if is_markup(content):
        return _read_markup(content, options, locale, notes, arrays)
    return _read_text(content, json, options, locale, notes)


def is_markup(content: bytes) -> bool:
    """Return whether the file is XML or HTML.

    Both can declare their own encoding, so this looks at the bytes, before any decoding.
    """
    return bool(_MARKUP_START.match(content, 0, 4096))


def _read_binary(content: bytes, options: TableOptions, notes: Notes) -> Reading | Grid | PrintedPages | None:
    """Open a workbook, a PDF or an image, and refuse a gzip file. Return None for anything else."""
    file_type = detect_file_type(content)
    # The libraries for workbooks and PDFs are slow to import, and most processes never need them.
    if file_type in WORKBOOK_TYPES:
        from ingest.readers.tables.workbook import read_workbook

        return read_workbook(content, file_type, options, notes)
    if file_type is FileType.PDF:
        from ingest.readers.invoices.facturx import read_pdf

        if embedded := read_pdf(content, notes):
            return embedded
        _refuse_if_cut_short(content)
    if file_type in (FileType.PDF, FileType.IMAGE):
        return PrintedPages()
    if file_type is FileType.GZIP:
        raise UnreadableDocument("The file is compressed with gzip. Unpack it, and upload its content.")
    return None


def _read_markup(
    content: bytes, options: TableOptions, locale: str | None, notes: Notes, arrays: Collection[str]
) -> Reading | Grid:
    """Read an HTML table, an electronic invoice, an XML Spreadsheet 2003 workbook, or any other XML."""
    from ingest.readers.tables.html_tables import is_html, read_html

    if is_html(content):
        return read_html(content, options, locale, notes)
    with suppress(NotAnInvoice):
        return read_invoice_xml(content, notes)
    root = parse_xml(content)
    if root.tag == _SPREADSHEET_2003:
        from ingest.readers.tables.xml_2003 import read_xml_2003

        return read_xml_2003(root, options, notes)
    return read_generic_xml(root, arrays)


def _read_text(
    content: bytes, json_error: BadJSON, options: TableOptions, locale: str | None, notes: Notes
) -> Reading | Grid:
    """Read CSV or JSON Lines. For malformed JSON, say what is wrong with it."""
    # DOS programs end a file with Ctrl-Z.
    decoded = decode(content.removesuffix(b"\x1a"), notes, options.encoding, locale)
    if looks_binary(decoded.text):
        raise UnreadableDocument("The file is binary, and its format is not supported.")
    if not (start := _JSON_START.match(decoded.text)):
        return read_delimited(decoded, options, notes)
    if start["opening"]:
        cause = "a comment" if start["opening"] == "//" else "a Markdown fence"
        raise UnreadableDocument(f"The JSON starts with {cause} ({start['opening']}), which JSON does not allow.")
    has_lines = re.search(r"[\r\n]", decoded.text.strip())
    if has_lines and (reading := read_json_lines(decoded.text, options, locale, notes)):
        return reading
    raise UnreadableDocument(str(json_error))
