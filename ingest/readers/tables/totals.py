"""Rows below the header that are no line items: totals, rules, footnotes, and the header again."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from ingest.readers.reading import Notes, listed
from ingest.readers.tables.grid import Row, is_figure
from loops.expressions.amounts import read_amount
from loops.expressions.locales import Unreadable
from stores.values.arithmetic import NUMBER_TYPES

_LABEL = re.compile(
    r"(?:(?:(?:grand|sub|sous|net)[- ]?)?(?:totals?|totale|totaal|totalt|sum|summa|suma|somme|razem)"
    r"|(?:gesamt|zwischen|end|netto)?summe|gesamt(?:betrag|ergebnis)?|insgesamt)"
    r"(?: (?:\w{1,3}|amount|netto|brutto|général|\(.*\)))?",
    re.IGNORECASE,
)
# Database consoles and Markdown draw one under the header.
_RULE = re.compile(r":?[-=]{3,}:?")
_MARKED_AS_NOTE = re.compile(r"```$|[#*]+ |\([0-9]+ rows?\b")
_CENT = Decimal("0.01")


def line_rows(header: Row, body: list[Row], notes: Notes) -> list[Row]:
    """A row is passed over as a total only if it adds up: "Total" is also a supplier's name."""
    if body and all(cell == "" or _RULE.fullmatch(str(cell)) for cell in body[0].cells):
        body = body[1:]
    body = _without_footnotes(header, body, notes)
    _warn_of_other_tables(header, body, notes)
    kept: list[Row] = []
    sums = _Sums(kept)
    for row in body:
        label = row.cells[0] or next((cell for cell in row.cells if cell != ""), "")
        says_total = type(label) is str and _LABEL.fullmatch(label.rstrip(": "))
        is_bare = row is body[-1] and len(kept) > 1 and row.cells[0] == "" and is_figure(label)
        if row.cells == header.cells and len(row.cells) > 1:
            notes.warn(f"Row {row.number} repeats the header, and was passed over.", row=row.number)
        elif (says_total or is_bare) and sums.are_in(row):
            notes.warn(f"Row {row.number} is the total of the rows above, and was passed over.", row=row.number)
        else:
            if says_total and kept and (row.filled < kept[-1].filled or row is body[-1]):
                message = f"Row {row.number} says {listed([label])}, but is not the sum of the rows above. It was kept."
                notes.warn(message, row=row.number)
            kept.append(row)
    return kept


def _without_footnotes(header: Row, body: list[Row], notes: Notes) -> list[Row]:
    """A line item may have one cell too, so it takes a sentence below an empty row, or the mark of a note."""
    start = len(body)
    for index in range(len(body) - 1, 0, -1):
        row = body[index]
        text = next(cell for cell in row.cells if cell != "")
        if header.filled < 2 or row.filled > 1 or type(text) is not str or is_figure(text):
            break
        is_apart = row.number > body[index - 1].number + 1
        if _MARKED_AS_NOTE.match(text) or (is_apart and len(text.split()) > 2):
            start = index
    for row in body[start:]:
        quoted = listed(filter(None, row.cells))
        notes.warn(f"Row {row.number} is a note below the table, and was passed over: {quoted}.", row=row.number)
    return body[:start]


def _warn_of_other_tables(header: Row, body: list[Row], notes: Notes) -> None:
    for above, row, below in zip(body, body[1:], body[2:], strict=False):
        if row.number > above.number + 1 and below.number == row.number + 1 and row.cells != header.cells:
            figures = [index for index, cell in enumerate(below.cells[: len(row.cells)]) if is_figure(cell)]
            if figures and not row.has_figures and all(row.cells[index] != "" for index in figures):
                message = f"Row {row.number} looks like the header of another table. `headerRow` chooses one."
                notes.warn(message, row=row.number)


class _Sums:
    """Running sums by column and decimal mark: of all rows so far, and of those since the last total."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._running: dict[tuple[int, str], list[Decimal]] = {}
        self._section = 0

    def are_in(self, row: Row) -> bool:
        figures = [index for index, cell in enumerate(row.cells) if is_figure(cell)]
        # Beside its label it may have a currency, but it describes no article.
        words = [cell for cell in row.cells if cell != "" and not is_figure(cell)][1:]
        if not self._rows or not figures or any(len(str(word)) > 3 for word in words):
            return False
        if not all(any(self._is_sum(row.cells[index], index, mark) for mark in ".,") for index in figures):
            return False
        self._section = len(self._rows)
        return True

    def _is_sum(self, cell: Any, index: int, mark: str) -> bool:
        running = self._running.setdefault((index, mark), [Decimal(0)])
        for row in self._rows[len(running) - 1 :]:
            running.append(running[-1] + ((index < len(row.cells) and _number(row.cells[index], mark)) or 0))
        stated = _number(cell, mark)
        totals = (running[-1] - running[start] for start in (0, self._section))
        return stated is not None and any(abs(total - stated) <= _CENT for total in totals)


def _number(cell: Any, mark: str) -> Decimal | None:
    if type(cell) in NUMBER_TYPES:
        return Decimal(cell)
    with suppress(Unreadable):
        return read_amount(cell, mark) if isinstance(cell, str) and cell else None
    return None
