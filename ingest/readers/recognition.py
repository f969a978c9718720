"""Tells a document's format from its content, and calls its reader."""

import re
from collections.abc import Collection
from contextlib import suppress

from common.values.codec import BadJSON, Parsed
from ingest.readers.extractors.recognition import read_response
from ingest.readers.invoices.xml import NoInvoice, parse_xml, read_xml
from ingest.readers.reading import Notes, Reading, UnreadableDocument
from ingest.readers.signatures import WORKBOOK_TYPES, FileType, detect_file_type, looks_binary
from ingest.readers.tables.delimited import read_delimited
from ingest.readers.tables.grid import Grid
from ingest.readers.tables.json_lines import is_one_row, read_json_lines
from ingest.readers.tables.options import TableOptions
from ingest.readers.tables.table import find_table, read_table
from ingest.readers.text import decode
from ingest.readers.xml_tree import read_tree

ACCEPTED = (
    "Extract accepts JSON, JSON Lines, XML, CSV, TSV, XLSX, XLS, XLSB, ODS, HTML tables, UBL and CII invoices,"
    " Factur-X and ZUGFeRD PDFs, and the responses of Textract, Azure Document Intelligence and Document AI."
)

_SPREADSHEET_2003 = "{urn:schemas-microsoft-com:office:spreadsheet}Workbook"
# In any encoding, the first printable ASCII character opens a tag.
_MARKUP = re.compile(rb"[^!-~]*<\0*[?!A-Za-z_\xc0-\xff]")
_JSON = re.compile(r'\s*(?:(?P<opening>//|```).*\s+)?(?:\{|\[\s*(?:[\[{"\]0-9-]|$))')


def read_document(
    content: bytes,
    json: Parsed | BadJSON,
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    arrays: Collection[str] = (),
) -> Reading | None:
    """Read a file of any format. Give None for plain JSON, which needs no reading."""
    found = open_document(content, json, options, locale, notes, arrays)
    if not isinstance(found, Grid):
        return found
    try:
        return read_table(find_table(found.without_invisible_characters(), options, notes), options, locale, notes)
    except UnreadableDocument as error:
        # A step that fails has no warnings, and a wrong encoding may be why a header or a `€` was not found.
        raise type(error)(f"{error} {found.encoding_doubt}".rstrip()) from None


def open_document(
    content: bytes,
    json: Parsed | BadJSON,
    options: TableOptions,
    locale: str | None,
    notes: Notes,
    arrays: Collection[str] = (),
) -> Reading | Grid | None:
    """Like `read_document`, but give a table as its grid of cells, with no header chosen."""
    if isinstance(json, Parsed):
        if options.columns and is_one_row(content, json.value, options.columns):
            return read_json_lines(decode(content, notes, options.encoding, locale).text, options, locale, notes)
        return read_response(json.value, locale, notes)
    if packed := _read_packed(content, options, notes):
        return packed
    if is_markup(content):
        return _read_markup(content, options, locale, notes, arrays)
    return _read_text(content, json, options, locale, notes)


def is_markup(content: bytes) -> bool:
    """Whether it is XML or HTML. They can name their own encoding, so this is decided on the bytes."""
    return bool(_MARKUP.match(content, 0, 4096))


def _read_packed(content: bytes, options: TableOptions, notes: Notes) -> Reading | Grid | None:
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
        raise UnreadableDocument("The file is compressed with gzip. Upload what is in it.")
    return None


def _read_markup(
    content: bytes, options: TableOptions, locale: str | None, notes: Notes, arrays: Collection[str]
) -> Reading | Grid:
    from ingest.readers.tables.html_tables import is_html, read_html

    if is_html(content):
        return read_html(content, options, locale, notes)
    with suppress(NoInvoice):
        return read_xml(content, notes)
    root = parse_xml(content)
    if root.tag == _SPREADSHEET_2003:
        from ingest.readers.tables.xml_2003 import read_xml_2003

        return read_xml_2003(root, options, notes)
    return read_tree(root, arrays)


def _read_text(
    content: bytes, not_json: BadJSON, options: TableOptions, locale: str | None, notes: Notes
) -> Reading | Grid:
    # DOS programs end a file with Ctrl-Z.
    decoded = decode(content.removesuffix(b"\x1a"), notes, options.encoding, locale)
    if looks_binary(decoded.text):
        raise UnreadableDocument("The file is binary, and of no known format.")
    if not (start := _JSON.match(decoded.text)):
        return read_delimited(decoded, options, notes)
    if start["opening"]:
        cause = "a comment" if start["opening"] == "//" else "a Markdown fence"
        raise UnreadableDocument(f"The JSON starts with {cause} ({start['opening']}), which JSON does not allow.")
    has_lines = re.search(r"[\r\n]", decoded.text.strip())
    if has_lines and (reading := read_json_lines(decoded.text, options, locale, notes)):
        return reading
    raise UnreadableDocument(str(not_json))
