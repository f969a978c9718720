"""Reads an invoice from the rows of a document, with no template, and says whether its arithmetic proves it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from common.values.codec import shorten
from ingest.readers.pages.invoice.assembly import Assembly
from ingest.readers.pages.invoice.blocks import find_blocks
from ingest.readers.pages.invoice.calculations import Calculation, list_calculations, possible_totals
from ingest.readers.pages.invoice.checker import check_calculation, check_invoice_as_read, check_rivals
from ingest.readers.pages.invoice.currency import read_currency
from ingest.readers.pages.invoice.dates import read_dates
from ingest.readers.pages.invoice.doubts import Doubt
from ingest.readers.pages.invoice.fields import Fields
from ingest.readers.pages.invoice.figures import Figures
from ingest.readers.pages.invoice.headings import find_headings
from ingest.readers.pages.invoice.lines import read_lines
from ingest.readers.pages.invoice.parties import find_accounts, read_parties
from ingest.readers.pages.invoice.references import find_title, read_references
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.table import find_items
from ingest.readers.pages.invoice.totals import find_totals
from ingest.readers.pages.invoice.vocabulary import Tag, language_of, read_label
from ingest.readers.pages.layout import Row, find_rows, rows_of_grid
from ingest.readers.pages.words import Page
from ingest.readers.reading import MAX_WARNINGS, Notes, Reading
from ingest.readers.tables.grid import Grid

_KINDS = {Tag.CREDIT_NOTE: "creditNote", Tag.RECEIPT: "receipt"}
# How many of a table's columns of amounts are tried as the lines' amounts.
_AMOUNT_COLUMNS = 3
_PAGE_COUNT = re.compile(
    r"(?P<word>[^\W\d]+)[.:]? ?[0-9]{1,3} ?(?:/|of|von|de|sur|van|di|z|ze) ?(?P<count>[0-9]{1,3})$"
)


def read_invoice(pages: Sequence[Page], locale: str | None, notes: Notes) -> Reading:
    """Read the invoice on the pages of a PDF or a scan."""
    is_scanned = any(page.is_scanned for page in pages)
    rows = find_rows(pages)
    assembly, doubts = _read(rows, locale, notes, is_scanned)
    metadata = _verdict([*_check_page_count(rows, len(pages)), *doubts]) | {
        "places": assembly.places,
        "pages": len(pages),
    }
    return Reading("scan" if is_scanned else "pdf", assembly.invoice, metadata)


def read_invoice_grid(grid: Grid, locale: str | None, notes: Notes) -> Reading:
    """Read a sheet that is a whole invoice, with its cells as words."""
    assembly, doubts = _read(rows_of_grid(grid), locale, notes, is_scanned=False)
    return Reading(grid.format, assembly.invoice, grid.metadata | _verdict(doubts))


def _verdict(doubts: list[Doubt]) -> dict[str, Any]:
    return {"proved": not doubts, "doubts": [doubt._asdict() for doubt in doubts[:MAX_WARNINGS]]}


def _read(rows: list[Row], locale: str | None, notes: Notes, is_scanned: bool) -> tuple[Assembly, list[Doubt]]:
    calculation, doubts = _best_calculation(rows, is_scanned)
    table_rows = {each.row for line in calculation.lines for each in [line.item.main, *line.item.sub_rows]}
    title = find_title(rows, min((row.index for row in table_rows), default=len(rows)))
    kind = title[0] if title else Tag.DOCUMENT
    fields = Fields(notes)
    read_references(rows, table_rows, kind, fields, is_scanned)
    amounts = [
        calculation.total_figure,
        *possible_totals(calculation.totals),
        *(line.figure for line in calculation.lines),
    ]
    read_currency(rows, list(filter(None, amounts)), fields, locale)
    read_dates(rows, table_rows, fields, language_of(row.text for row in rows[:300]), locale)
    read_parties(rows, table_rows, fields)
    assembly = Assembly(calculation, _KINDS.get(kind, "invoice"), fields, find_accounts(rows, table_rows))
    if title and kind is Tag.NOT_AN_INVOICE:
        doubts.insert(0, Doubt("kind", f"The title {shorten(title[1].text)!r} says that this is not an invoice"))
    return assembly, doubts or list(check_invoice_as_read(assembly.invoice, calculation))


def _best_calculation(rows: list[Row], is_scanned: bool) -> tuple[Calculation, list[Doubt]]:
    """Return the calculation that the document has the least against, and what it has."""
    figures = Figures(rows)
    headings = find_headings(rows, figures)
    items = find_items(rows, headings, figures)
    if not any(item.main.heading.has_prices for item in items):
        items = find_blocks(rows, figures) or items
    totals = find_totals(rows, headings, figures, items)
    rates, taxes = {row.rate.value for row in totals.taxes}, {each.value for each in totals.with_role(Role.TAX)}
    checked: dict[Calculation, list[Doubt]] = {}
    tried = set()
    for choice in range(_AMOUNT_COLUMNS):
        lines = read_lines(items, choice, figures, rates, taxes, is_scanned)
        if (amounts := tuple(line.amount for line in lines)) not in tried:
            tried.add(amounts)
            checked |= {each: check_calculation(each) for each in list_calculations(lines, totals)}
    best = min(
        checked,
        key=lambda each: (bool(checked[each]), not each.reaches_total, len(checked[each]), each.prices_include_tax),
    )
    return best, checked[best] or list(check_rivals(best, [each for each in checked if not checked[each]]))


def _check_page_count(rows: list[Row], pages: int) -> Iterator[Doubt]:
    for found in (_PAGE_COUNT.search(cell.text) for row in rows for cell in row.cells):
        if found and read_label(found["word"]).has(Tag.PAGE) and int(found["count"]) > pages:
            yield Doubt(None, f"The document says {found[0]!r}, but the file has {pages} of its pages")
            return
