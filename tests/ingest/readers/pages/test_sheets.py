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
    doubts = read(*HEAD, ["Screw", 2, 5, 10], ["Nut", 1, 3, broken], ["", "", "Total", 10]).metadata["doubts"]
    assert doubts[0]["message"] == "Cell D5 cannot be read: its formula gives the error #REF!"


def test_a_template_with_spare_rows_and_discounts_as_shares():
    reading = read(
        ["Invoice no.", "Inv 0042"],
        ["Invoice date", "2026-03-25"],
        ["Description", "Qty", "Price", "Discount", "Amount"],
        ["Desk", 2, 100, Decimal("0.5"), 100],
        ["", "", "", "", 0],
        ["", "", "", "Total", 100],
    )
    assert (reading.metadata["doubts"], reading.payload["number"]) == ([], "Inv 0042")
    assert [(line["description"], line["adjustment"]) for line in reading.payload["lineItems"]] == [("Desk", -100)]
