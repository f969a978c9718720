"""A workbook that is a whole invoice. Its numbers have no printed form: no cents, and no percent sign."""

from decimal import Decimal

from ingest.readers.pages.invoice.reader import read_invoice_grid
from ingest.readers.reading import Notes
from ingest.readers.tables.grid import BrokenCell, Grid, Row


def read(*rows):
    numbered = [Row(number, list(cells)) for number, cells in enumerate(rows, 1)]
    return read_invoice_grid(Grid("xlsx", numbered, {}), None, Notes())


HEAD = (["Invoice no.", 4711], ["Date", "2026-03-25"], ["Item", "Qty", "Price", "Amount"])


def test_whole_amounts_shares_and_unrounded_results():
    reading = read(
        *HEAD,
        ["Screw", 1000, Decimal("0.0125"), Decimal("12.5")],
        ["Bracket", 2, Decimal("1.265"), Decimal("2.53")],
        ["Fitting", "", "", 30],
        ["", "", "Subtotal", Decimal("45.03")],
        ["", "VAT", Decimal("0.19"), Decimal("8.5557")],
        ["", "", "Total", Decimal("53.5857")],
    )
    invoice = reading.payload
    assert reading.metadata == {"proved": True, "doubts": []}
    assert [str(invoice[key]) for key in ("number", "issueDate", "taxTotal", "total")] == [
        "4711", "2026-03-25", "8.56", "53.59",
    ]  # fmt: skip
    assert [(line["unitPrice"], line["amount"]) for line in invoice["lineItems"]] == [
        (Decimal("0.0125"), Decimal("12.5")), (Decimal("1.265"), Decimal("2.53")), (None, 30),
    ]  # fmt: skip


def test_a_total_without_cents_below_lines_with_them():
    lines = [["Screw", 1, amount, amount] for amount in (Decimal("5.25"), Decimal("4.75"))]
    assert read(*HEAD, *lines, ["", "", "Total", 10]).metadata["proved"]


def test_a_cell_with_an_error_is_not_passed_over():
    broken = BrokenCell.from_formula_error("#REF!")
    assert not read(*HEAD, ["Screw", 2, 5, 10], ["Nut", 1, 3, broken], ["", "", "Total", 10]).metadata["proved"]
