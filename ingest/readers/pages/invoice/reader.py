"""Reads an invoice from the rows of a document, with no template, and says whether its arithmetic proves it.

`table` finds the lines and `totals` the other amounts. `proof` tries each way from the one to the other, and keeps the
one that the document confirms. `header` adds the fields that no sum can prove.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ingest.readers.pages.invoice.assembly import Assembly
from ingest.readers.pages.invoice.figures import Figures
from ingest.readers.pages.invoice.header.accounts import find_accounts
from ingest.readers.pages.invoice.header.currency import read_currency
from ingest.readers.pages.invoice.header.dates import read_dates
from ingest.readers.pages.invoice.header.fields import Fields
from ingest.readers.pages.invoice.header.labelled import Sections
from ingest.readers.pages.invoice.header.names import read_names
from ingest.readers.pages.invoice.header.references import read_references
from ingest.readers.pages.invoice.header.tax_ids import read_tax_ids
from ingest.readers.pages.invoice.header.title import find_titles
from ingest.readers.pages.invoice.proof.calculations import Calculation, list_calculations
from ingest.readers.pages.invoice.proof.checker import check_usual_sums, choose_calculation
from ingest.readers.pages.invoice.proof.document import check_page_count, check_remarks, check_title
from ingest.readers.pages.invoice.proof.doubts import Doubt
from ingest.readers.pages.invoice.proof.signs import check_currencies, check_scale, check_signs
from ingest.readers.pages.invoice.roles import Role
from ingest.readers.pages.invoice.sheets import describe_broken_cells, rows_of_sheet
from ingest.readers.pages.invoice.sums import SumFields
from ingest.readers.pages.invoice.table.heading_rows import find_headings
from ingest.readers.pages.invoice.table.items import find_items
from ingest.readers.pages.invoice.table.lines import LineReader
from ingest.readers.pages.invoice.totals.collector import find_totals
from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from ingest.readers.pages.layout import Row, find_rows
from ingest.readers.pages.words import Page
from ingest.readers.reading import MAX_WARNINGS, Notes, Reading, UnreadableDocument
from ingest.readers.tables.grid import Grid

_KINDS = {Tag.CREDIT_NOTE: "creditNote", Tag.RECEIPT: "receipt"}
# Labels are looked for along a value's row, which would take too long in a wider one.
_MAX_CELLS_IN_A_ROW = 200


class _Result(NamedTuple):
    invoice: dict[str, Any]
    doubts: list[Doubt]
    places: dict[str, Any]


def read_invoice(pages: Sequence[Page], locale: str | None, notes: Notes) -> Reading:
    """Read the invoice on the pages of a PDF or a scan."""
    is_scanned, rows = any(page.is_scanned for page in pages), find_rows(_without_copies(pages))
    result = _read(rows, locale, notes, is_scanned)
    verdict = _verdict([*check_page_count(rows, len(pages)), *result.doubts])
    return Reading(
        "scan" if is_scanned else "pdf", result.invoice, verdict | {"places": result.places, "pages": len(pages)}
    )


def read_invoice_grid(grid: Grid, locale: str | None, notes: Notes) -> Reading:
    """Read a sheet that is a whole invoice, with its cells as words."""
    result = _read(rows_of_sheet(grid), locale, notes, is_scanned=False)
    # A cell without a value is the likeliest cause of any doubt.
    causes = [Doubt(None, each) for each in describe_broken_cells(grid)] if result.doubts else []
    return Reading(grid.format, result.invoice, grid.metadata | _verdict([*causes[:3], *result.doubts]))


def _verdict(doubts: list[Doubt]) -> dict[str, Any]:
    return {"proved": not doubts, "doubts": [doubt._asdict() for doubt in doubts[:MAX_WARNINGS]]}


def _read(rows: list[Row], locale: str | None, notes: Notes, is_scanned: bool) -> _Result:
    if any(len(row.cells) > _MAX_CELLS_IN_A_ROW for row in rows):
        raise UnreadableDocument(f"A row has more than {_MAX_CELLS_IN_A_ROW} cells, so this is not an invoice.")
    calculation, doubts = choose_calculation(_calculations(rows, is_scanned))
    items = (line.item for line in calculation.lines)
    sections = Sections(rows, frozenset(each.row for item in items for each in [item.main, *item.sub_rows]))
    titles = find_titles(sections)
    kind = titles[0].kind if titles else Tag.DOCUMENT
    fields = _read_header(sections, calculation, kind, Fields(notes), locale, is_scanned)
    tags = {tag for row in rows for cell in row.cells for tag in read_label(cell.text).tags}
    assembly = Assembly(calculation, _KINDS.get(kind, "invoice"))
    invoice = assembly.build(fields, find_accounts(sections), SumFields(calculation, tags).by_field())
    # Where the sums do not hold, these would only repeat that.
    doubts = doubts or [
        *check_scale(calculation, invoice["currency"]),
        *check_currencies(calculation),
        *check_signs(calculation, is_credit_note=kind is Tag.CREDIT_NOTE),
        *check_remarks(rows, calculation),
        *check_usual_sums(invoice),
    ]
    return _Result(invoice, [*check_title(titles, calculation), *doubts], assembly.places)


def _calculations(rows: list[Row], is_scanned: bool) -> Iterable[Calculation]:
    figures = Figures(rows)
    headings = find_headings(rows, figures)
    items = find_items(rows, headings, figures)
    totals = find_totals(rows, headings, figures, items)
    rates, taxes = {row.rate.value for row in totals.taxes}, {each.value for each in totals.with_role(Role.TAX)}
    readings = LineReader(items, figures, rates, taxes, is_scanned).readings()
    return (each for lines in readings for each in list_calculations(lines, totals))


def _read_header(
    sections: Sections, calculation: Calculation, kind: Tag, fields: Fields, locale: str | None, is_scanned: bool
) -> Fields:
    read_references(sections, kind, fields, is_scanned)
    stated = sorted(calculation.totals.stated, key=lambda each: each.figure is not calculation.total_figure)
    amounts = [(each.figure, each.label.text) for each in stated]
    amounts += [(line.figure, line.column.label.text) for line in calculation.lines]
    read_currency(sections, amounts, fields, locale)
    read_dates(sections, kind, fields, locale)
    read_tax_ids(sections, fields)
    read_names(sections, fields)
    return fields


def _without_copies(pages: Sequence[Page]) -> Iterator[Page]:
    """Yield an empty page for each that repeats an earlier one's figures, as a copy after the original does."""
    seen = set()
    for page in pages:
        figures = tuple(sorted(word.text for word in page.words if any(map(str.isdigit, word.text))))
        yield Page([]) if figures in seen and len(figures) > 3 else page
        seen.add(figures)
