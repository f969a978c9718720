"""Tells a document's format from its content, and calls its reader."""

import re

from ingest.readers.extractors.recognition import read_response
from ingest.readers.invoices.xml import read_xml
from ingest.readers.reading import Notes, Reading, UnreadableDocument
from ingest.readers.tables.delimited import decode_table, read_delimited
from ingest.readers.tables.json_lines import is_one_row, read_json_lines
from ingest.readers.tables.options import TableOptions
from stores.values.codec import BadJSON, Parsed

ACCEPTED = (
    "Extract accepts JSON, JSON Lines, CSV, TSV, XLSX, UBL and CII invoices, Factur-X and ZUGFeRD PDFs,"
    " and the responses of Textract, Azure Document Intelligence and Document AI."
)

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(?:hei|avif|mif)", re.DOTALL)
_PDF = re.compile(rb"%PDF-[0-9]")
_OFFICE_97 = b"\xd0\xcf\x11\xe0"
_CONTROLS = re.compile("[\x01-\x08\x0e-\x19]|\0{4}")
_MARKUP = re.compile(r"\s*<[?!A-Za-z_]")
_JSON = re.compile(r'\s*(?:(?P<opening>//|```).*\s+)?(?:\{|\[\s*(?:[\[{"\]0-9-]|$))')


def read_document(
    content: bytes, json: Parsed | BadJSON, options: TableOptions, locale: str | None, notes: Notes
) -> Reading | None:
    """None for plain JSON, which needs no reading."""
    if isinstance(json, BadJSON):
        return _read_packed(content, options, locale, notes) or _read_text(content, json, options, locale, notes)
    if options.columns and is_one_row(content, json.value, options.columns):
        return read_json_lines(decode_table(content, options, locale, notes).text, options, locale, notes)
    return read_response(json.value, locale, notes)


def _read_packed(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> Reading | None:
    # These two libraries are slow to import, and most processes never need them.
    if content.startswith((b"PK\3\4", b"PK\5\6")):
        from ingest.readers.tables.workbook import read_workbook

        return read_workbook(content, options, locale, notes)
    if _PDF.search(content, 0, 1024):
        from ingest.readers.invoices.facturx import read_pdf

        return read_pdf(content, notes)
    if _IMAGE.match(content):
        raise UnreadableDocument("The file is an image. Have an extractor read the scan, and upload its response.")
    if content.startswith(_OFFICE_97):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise UnreadableDocument("The workbook is encrypted. Save it without a password.")
        raise UnreadableDocument("The file is in an old Office format, such as XLS. Save it as XLSX or CSV.")
    if content.startswith(b"\x1f\x8b"):
        raise UnreadableDocument("The file is compressed with gzip. Upload what is in it.")
    return None


def _read_text(content: bytes, not_json: BadJSON, options: TableOptions, locale: str | None, notes: Notes) -> Reading:
    # XML names its own encoding, so it is recognised before any is chosen.
    if _MARKUP.match(content[:1024].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin-1")):
        return read_xml(content, notes)
    decoded = decode_table(content, options, locale, notes)
    if _CONTROLS.search(decoded.text, 0, 4096):
        raise UnreadableDocument("The file is binary, and of no known format.")
    if not (start := _JSON.match(decoded.text)):
        try:
            return read_delimited(decoded, options, locale, notes)
        except UnreadableDocument as error:
            # A step that fails has no warnings, and a wrong guess may be why a header or a `€` was not found.
            raise type(error)(f"{error} {decoded.doubt}".rstrip()) from None
    if start["opening"]:
        cause = "a comment" if start["opening"] == "//" else "a Markdown fence"
        raise UnreadableDocument(f"The JSON starts with {cause} ({start['opening']}), which JSON does not allow.")
    has_lines = re.search(r"[\r\n]", decoded.text.strip())
    if has_lines and (reading := read_json_lines(decoded.text, options, locale, notes)):
        return reading
    raise UnreadableDocument(str(not_json))
