"""Reads a table file of any format into entries that can be imported into a Store."""

from typing import Any, NamedTuple

from ingest.imports.export_columns import find_key_column
from ingest.imports.exported import ExportReader, ShortenedCodes
from ingest.imports.plain import plain_entries
from ingest.imports.table import read_import_table
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.tables.options import TableOptions
from stores.keys import InvalidKey, to_key


class ParsedImport(NamedTuple):
    """The entries read from a file, the column that gave their keys, and any warnings."""

    # In the form that `import_entries` takes.
    entries: list[dict[str, Any]]
    key_column: str
    warnings: list[str]


def read_import(
    content: bytes,
    key_column: str = "",
    text_columns: str = "",
    locale: str | None = None,
    options: TableOptions | None = None,
    shortened_codes: ShortenedCodes = "",
) -> ParsedImport:
    """Read a file into entries. It may be an export of a Store, or any other table.

    `text_columns` is a comma-separated list of columns to keep as text. Raises UnreadableDocument, whose message names
    the row and the column.
    """
    notes = Notes()
    table = read_import_table(content, options or TableOptions(), locale, notes)
    text_headers = {table.find_header(name) for name in text_columns.split(",") if name.strip()}
    if table.is_export:
        key_column = find_key_column(table, key_column)
        pairs = ExportReader(table, text_headers, shortened_codes, locale, notes).entries(key_column)
    else:
        key_column = table.find_header(key_column) if key_column else table.default_key_column()
        pairs = plain_entries(table, key_column, text_headers, locale, notes)
    entries = []
    for row, (key, value) in zip(table.rows, pairs, strict=True):
        try:
            entries.append({"key": to_key(key), "value": value})
        except InvalidKey as error:
            raise UnreadableDocument(f"Row {row}, column {key_column!r}: {error}") from None
    return ParsedImport(entries, key_column, [note.message for note in notes.all()])
