"""Any table: one column is the key, and the others are the value."""

import re
from typing import Any

from common.values.codec import as_text
from ingest.imports.table import Table, cell_text
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.tables.cells import Cells
from ingest.readers.tables.options import Column
from loops.expressions.typed import may_be_number
from stores.exports import FIELD, VALUE

_LEADING_ZERO = re.compile("0[0-9]")
_PADDED_DECIMAL = re.compile("0[0-9]+[.,][0-9]+")


def plain_entries(
    table: Table, key_column: str, text_columns: set[str], locale: str | None, notes: Notes
) -> list[tuple[str, Any]]:
    others = {header: cells for header, cells in table.columns.items() if header != key_column}
    if not others:
        raise UnreadableDocument(f"The table has only the column {key_column!r}. It needs another for the values.")
    kinds = {header: "text" if header in text_columns else _kind(cells) for header, cells in others.items()}
    numbers = {header: others[header] for header in others if kinds[header] == "number"}
    typer = _cells(table, numbers, Column(type="number"), locale, notes)
    as_texts = _cells(table, table.columns, Column(), locale, notes)
    texts = {
        header: list(map(cell_text, as_texts.typed(header, header)))
        for header in table.columns
        if header not in numbers
    }
    columns = []
    for header, cells in others.items():
        if header not in text_columns and header not in numbers:
            _warn_of_padding(header, texts[header], table.rows, notes)
        try:
            columns.append(typer.typed(header, header) if header in numbers else _plain(cells, texts[header]))
        except UnreadableDocument as error:
            raise UnreadableDocument(f"{error} If the column is text, name it under “Keep as text”.") from None
    keys = texts[key_column]
    if [header.casefold() for header in others] == [VALUE]:
        return list(zip(keys, columns[0], strict=True))
    names = [header.removeprefix(FIELD) for header in others]
    names = names if len(set(names)) == len(names) else list(others)
    return [(key, dict(zip(names, cells, strict=True))) for key, *cells in zip(keys, *columns, strict=True)]


def _cells(table: Table, cells: dict[str, list[Any]], column: Column, locale: str | None, notes: Notes) -> Cells:
    columns = dict.fromkeys(cells, column)
    return Cells(cells, columns, table.rows, locale, notes, table.conventions)


def _kind(cells: list[Any]) -> str:
    """Half is enough for numbers, so that a stray word among them is refused, and does not turn them all into text."""
    texts = {as_text(cell) for cell in cells} - {""}
    numbers = [text for text in texts if may_be_number(text)]
    is_numeric = numbers and 2 * len(numbers) >= len(texts) and not any(map(_LEADING_ZERO.match, numbers))
    return "number" if is_numeric else "text"


def _warn_of_padding(header: str, texts: list[str], rows: list[int], notes: Notes) -> None:
    for row, text in zip(rows, texts, strict=True):
        if _PADDED_DECIMAL.fullmatch(text):
            doubt = f"{text!r} starts with a zero, so the whole column is kept as text"
            notes.warn(f"Row {row}, column {header!r}: {doubt}.", header, row)
            return


def _plain(cells: list[Any], texts: list[str]) -> list[Any]:
    return [cell if isinstance(cell, bool) else text or None for cell, text in zip(cells, texts, strict=True)]
