"""Reads the tables of an HTML page, which many ERP systems save with the extension `.xls`.

The tables are read as a spreadsheet opens them: one below the other, as a single sheet. So no rows are lost when a
table continues after a page break, or when its header is a separate table.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lxml import etree

from ingest.readers.invoices.xml import refuse_huge_trees
from ingest.readers.reading import Notes, UnreadableDocument
from ingest.readers.tables.grid import CellBudget, Grid, Merge, Row
from ingest.readers.tables.number_formats import GENERAL
from ingest.readers.tables.options import TableOptions
from ingest.readers.text import decode
from loops.expressions.amounts import read_amount
from loops.expressions.locales import Unreadable

_FIRST_TAG = re.compile(rb"<!--.*?(?:-->|\Z)|<(!doctype\s+html|[a-z][-\w:.]*)", re.IGNORECASE | re.DOTALL)
_HTML_ROOTS = re.compile(rb"html|!doctype\s+html", re.IGNORECASE)
# An HTML fragment starts with one of these tags. Other XML may too, but it has no table cells.
_FRAGMENT_STARTS = re.compile(
    rb"table|head|body|meta|title|style|link|script|div|span|form|center|font|br|p|b|h[1-6]", re.IGNORECASE
)
_CELL_TAG = re.compile(rb"<t[dh][\s>]", re.IGNORECASE)
_CHARSET = re.compile(rb"charset\s*=|<\?xml[^>]{1,100}encoding", re.IGNORECASE)
_WHITESPACE = re.compile(r"[ \t\r\n\f]+")
# Strike-through tags count as line breaks, so that the digits of an old price do not join those of the new one.
_LINE_BREAKS = frozenset(["br", "p", "div", "li", "hr", "h1", "h2", "h3", "h4", "h5", "h6", "s", "del", "strike"])
# LibreOffice puts a cell's comment into an element of its own.
_NOT_SHOWN = ("script", "style", "comment")
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# Hidden rows and columns are read like any other, as in a workbook.
_TABLE_PARTS = frozenset(["table", "thead", "tbody", "tfoot", "tr", "td", "th"])
_PADDED = re.compile("0[0-9]")
_SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_NESTING = 50
# The most that browsers allow.
_MAX_SPANS = {"colspan": 1_000, "rowspan": 65_534}


def is_html(content: bytes) -> bool:
    """Return whether the markup is an HTML page, or an HTML fragment with table cells."""
    # Removing NULs makes UTF-16 searchable as ASCII.
    content = content.replace(b"\0", b"")
    first = next((found[1] for found in _FIRST_TAG.finditer(content) if found[1]), b"")
    return bool(_HTML_ROOTS.fullmatch(first) or (_FRAGMENT_STARTS.fullmatch(first) and _CELL_TAG.search(content)))


def read_html(content: bytes, options: TableOptions, locale: str | None, notes: Notes) -> Grid:
    """Read all tables of a page into one grid."""
    refuse_huge_trees(content)
    decoded = decode(content, notes, options.encoding, locale, is_declared=bool(_CHARSET.search(content, 0, 4096)))
    lower = decoded.text.lower()
    # HTML parsers close any tags that are left open, so a truncated file has to be detected before parsing.
    if max(map(lower.rfind, ("<tr", "<td"))) > max(map(lower.rfind, ("</table", "</body", "</html"))):
        raise UnreadableDocument("The HTML page is cut short: its last table has no end.")
    collector, sheet = _TableCollector(), _SheetBuilder()
    parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True)  # type: ignore[arg-type]
    etree.fromstring(decoded.text.encode(errors="replace"), parser)
    if fatal := parser.error_log.filter_from_fatals():
        raise UnreadableDocument(f"The HTML page cannot be read from line {fatal[0].line} on: {fatal[0].message}.")
    for table in collector.tables:
        sheet.add(table)
    if not sheet.rows:
        raise UnreadableDocument("The file is an HTML page without a table.")
    return Grid("html", sheet.rows, {"encoding": decoded.encoding}, sheet.merges, encoding_hint=decoded.hint)


@dataclass(slots=True)
class _Cell:
    """A `td` or `th` element."""

    colspan: int
    rowspan: int
    # The exact number, which Excel and LibreOffice save in an attribute because the text may be rounded.
    stored: str = ""
    pieces: list[str] = field(default_factory=list)
    tables: list["_Table"] = field(default_factory=list)

    def text(self) -> str:
        """Return the cell's own text, without that of nested tables."""
        lines = (_WHITESPACE.sub(" ", line).strip() for line in "".join(self.pieces).split("\n"))
        return "\n".join(filter(None, lines))

    def value(self) -> Any:
        """Return the stored number if the text is an amount, and otherwise the text, as for a date or a padded code."""
        text = self.whole_text()
        if self.stored and not _PADDED.match(text):
            with suppress(Unreadable, ValueError, TypeError, ArithmeticError):
                shown = [read_amount(text.removesuffix("%"), mark) for mark in ".,"]
                exact = GENERAL.apply(self.stored)
                if text.isdecimal() and abs(abs(exact) - shown[0]) > 1:
                    return text  # A date such as 20260304, stored as a serial number.
                # Prefer the number as written, which keeps the trailing zero of 12.50.
                return next((each for each in shown if each == exact and type(exact) is not int), exact)
        return text

    def whole_text(self) -> str:
        """Return the cell's text, including that of nested tables."""
        inner = (cell.whole_text() for table in self.tables for row in table.rows for cell in row)
        return "\n".join(filter(None, [self.text(), *inner]))


@dataclass(slots=True)
class _Table:
    """A `table` element, and the parser's position in it."""

    # The footer's rows are kept separately, because a `tfoot` may come before the body.
    body: list[list[_Cell]] = field(default_factory=list)
    foot: list[list[_Cell]] = field(default_factory=list)
    is_in_foot: bool = False
    open_row: list[_Cell] | None = None
    open_cell: _Cell | None = None

    @property
    def rows(self) -> list[list[_Cell]]:
        return self.body + self.foot

    def start_row(self) -> list[_Cell]:
        self.open_row, self.open_cell = [], None
        (self.foot if self.is_in_foot else self.body).append(self.open_row)
        return self.open_row


class _TableCollector:
    """An lxml parser target that keeps only tables, rows and cells."""

    def __init__(self) -> None:
        self.tables: list[_Table] = []
        self._open_tables: list[_Table] = []
        self._in_superscript = False
        # The nesting depth inside the outermost hidden element, or 0 outside one.
        self._hidden_depth = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        attributes = attributes or {}  # The empty mapping that lxml passes is slow.
        if tag in _TABLE_PARTS:
            self._hidden_depth = 0
        elif self._hidden_depth or _is_hidden(tag, attributes):
            self._hidden_depth += 1
        self._in_superscript |= tag == "sup"
        if tag == "table":
            self._start_table()
        elif not self._open_tables:
            return
        elif tag in ("thead", "tbody", "tfoot"):
            self._open_tables[-1].is_in_foot = tag == "tfoot"
        elif tag == "tr":
            self._open_tables[-1].start_row()
        elif tag in ("td", "th"):
            table = self._open_tables[-1]
            row = table.start_row() if table.open_row is None else table.open_row
            stored = attributes.get("x:num") or attributes.get("sdval") or ""
            table.open_cell = _Cell(_span(attributes, "colspan"), _span(attributes, "rowspan"), stored)
            row.append(table.open_cell)
        elif tag in _LINE_BREAKS:
            self._write("\n")

    def end(self, tag: str) -> None:
        self._hidden_depth = max(self._hidden_depth - 1, 0)
        self._in_superscript &= tag != "sup"
        if not self._open_tables:
            return
        if tag == "table":
            self._open_tables.pop()
        elif tag == "tfoot":
            self._open_tables[-1].is_in_foot = False
        elif tag == "tr":
            self._open_tables[-1].open_row = self._open_tables[-1].open_cell = None
        elif tag in ("td", "th"):
            self._open_tables[-1].open_cell = None
        elif tag in _LINE_BREAKS:
            self._write("\n")

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            # A superscript footnote number must not become another digit of the price.
            self._write((text.translate(_SUPERSCRIPT_DIGITS) if self._in_superscript else text).replace("\n", " "))

    def close(self) -> None:
        return None

    def _start_table(self) -> None:
        if len(self._open_tables) == _MAX_NESTING:
            raise UnreadableDocument(f"The HTML page nests its tables more than {_MAX_NESTING} deep.")
        outer = self._open_tables[-1].open_cell if self._open_tables else None
        self._open_tables.append(_Table())
        (outer.tables if outer else self.tables).append(self._open_tables[-1])

    def _write(self, text: str) -> None:
        if self._open_tables and (cell := self._open_tables[-1].open_cell):
            cell.pieces.append(text)


def _is_hidden(tag: str, attributes: dict[str, str]) -> bool:
    """Return whether an element's text is invisible.

    Pages often hide a sort key next to a price, and its digits must not be read as part of the price.
    """
    return tag in _NOT_SHOWN or "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style", "")))


def _span(attributes: dict[str, str], name: str) -> int:
    digits = name in attributes and re.match(r"\s*([0-9]{1,9})", attributes[name])
    return min(max(int(digits[1]), 1), _MAX_SPANS[name]) if digits else 1


class _SheetBuilder:
    """Lays tables out one below the other, with an empty row between them."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.merges: list[Merge] = []
        self._row_number = 0
        self._budget = CellBudget()

    def add(self, table: _Table) -> None:
        # For each column, the last row that is covered by a `rowspan` from above.
        covered: dict[int, int] = {}
        for cells in table.rows:
            if _is_page_layout(cells):
                for cell in cells:
                    if cell.text():
                        self._add_row([_Cell(1, 1, pieces=cell.pieces)], {})
                    for inner in cell.tables:
                        self.add(inner)
            else:
                self._add_row(cells, covered)
        self._row_number += 1

    def _add_row(self, cells: list[_Cell], covered: dict[int, int]) -> None:
        self._row_number += 1
        values: list[Any] = []
        for cell in cells:
            while covered.get(len(values), 0) >= self._row_number:
                values.append("")
            left, bottom = len(values), self._row_number + cell.rowspan - 1
            values += [cell.value(), *[""] * (cell.colspan - 1)]
            self._budget.spend(cell.colspan * min(cell.rowspan, 2))
            if cell.rowspan > 1:
                covered |= dict.fromkeys(range(left, len(values)), bottom)
                self.merges.append(Merge(self._row_number, left, bottom, len(values) - 1))
        self._budget.spend(len(values))
        if values.count("") < len(values):
            self.rows.append(Row(self._row_number, values))


def _is_page_layout(cells: list[_Cell]) -> bool:
    """Return whether the row exists only to position nested tables on the page.

    Having a nested table is not enough, because a line item may have a small one in a cell.
    """
    if not any(cell.tables for cell in cells):
        return False
    has_long_table = any(len(table.rows) > 1 for cell in cells for table in cell.tables)
    plain = sum(bool(cell.text()) for cell in cells if not cell.tables)
    return plain < 2 if has_long_table else sum(bool(cell.whole_text()) for cell in cells) < 2
