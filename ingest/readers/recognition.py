"""Detects a document's format from its content, and calls the reader for that format."""

import re
from collections.abc import Collection
from contextlib import suppress

from common.values.codec import BadJSON, Parsed
from ingest.readers.extractors.recognition import read_response
from ingest.readers.invoices.xml import NotAnInvoice, parse_xml, read_invoice_xml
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
    " Factur-X and ZUGFeRD PDFs, and the responses of Textract, Azure Document Intelligence and Document AI."
)

_SPREADSHEET_2003 = "{urn:schemas-microsoft-com:office:spreadsheet}Workbook"
# Matches if the first printable ASCII character opens a tag, whatever the encoding.
_MARKUP_START = re.compile(rb"[^!-~]*<\0*[?!A-Za-z_\xc0-\xff]")
_JSON_START = re.compile(r'\s*(?:(?P<opening>//|```).*\s+)?(?:\{|\[\s*(?:[\[{"\]0-9-]|$))')


def read_document(
    content: bytes,
    json: Parsed | BadJSON,
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    arrays: Collection[str] = (),
) -> Reading | None:
    """Read a file of any format. Return None for plain JSON, which is used as it is.

    `json` is the result of parsing the file as JSON. `arrays` names the XML elements that always become arrays.
    """
    found = open_document(content, json, options, locale, notes, arrays)
    if not isinstance(found, Grid):
        return found
    try:
        return read_table(find_table(found.without_invisible_characters(), options, notes), options, locale, notes)
    except UnreadableDocument as error:
        # A failed step has no warnings, so add the hint here: a wrong encoding may be why a header or a `€` was not
        # found.
        raise type(error)(f"{error} {found.encoding_hint}".rstrip()) from None


def open_document(
    content: bytes,
    json: Parsed | BadJSON,
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    arrays: Collection[str] = (),
) -> Reading | Grid | None:
    """Read a file like `read_document`, but return a table as its raw grid of cells, with no header chosen."""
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


def _read_binary(content: bytes, options: TableOptions, notes: Notes) -> Reading | Grid | None:
    """Read a workbook or a PDF, and refuse an image or a gzip file. Return None for anything else."""
    file_type = detect_file_type(content)
    # The libraries for workbooks and PDFs are slow to import, and most processes never need them.
    if file_type in WORKBOOK_TYPES:
        from ingest.readers.tables.workbook import read_workbook

        return read_workbook(content, file_type, options, notes)
    if file_type is FileType.PDF:
        from ingest.readers.invoices.facturx import read_pdf

        return read_pdf(content, notes)
    if file_type is FileType.IMAGE:
        raise UnreadableDocument("The file is an image. Have an extractor read the scan, and upload its response.")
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
