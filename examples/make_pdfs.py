"""Writes the two sample PDFs next to this file: `python examples/make_pdfs.py`. Every name in them is made up."""

import ctypes
from pathlib import Path

import pypdfium2
from pypdfium2 import raw

WIDTH, HEIGHT, LEFT, RIGHT = 595, 842, 56, 539
LINES = [
    ("PAP-A4", "Copy paper A4, 500 sheets", "10", "4.20", "42.00"),
    ("TON-K2", "Toner, black", "2", "58.90", "117.80"),
    ("ENV-C5", "Envelopes C5, box", "3", "4.10", "12.30"),
    ("CAB-N6", "Network cable, by the metre", "12.5", "0.79", "9.88"),
]
TOTALS = [("Net total", "181.98"), ("VAT 20%", "36.40"), ("Total EUR", "218.38")]


class Sheet:
    """A PDF of one page. Positions are in points, from its top left corner."""

    def __init__(self) -> None:
        self.pdf = pypdfium2.PdfDocument.new()
        self.page = self.pdf.new_page(WIDTH, HEIGHT)

    def text(self, x: float, y: float, text: str, size: int = 10, bold: bool = False, ends_at_x: bool = False) -> None:
        piece = raw.FPDFPageObj_NewTextObj(self.pdf, b"Helvetica-Bold" if bold else b"Helvetica", size)
        characters = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
        raw.FPDFText_SetText(piece, ctypes.cast(characters, raw.FPDF_WIDESTRING))
        width = pypdfium2.PdfObject(piece, page=self.page).get_bounds()[2]
        raw.FPDFPageObj_Transform(piece, 1, 0, 0, 1, x - width if ends_at_x else x, HEIGHT - y)
        raw.FPDFPage_InsertObject(self.page, piece)

    def rule(self, y: float) -> None:
        line = raw.FPDFPageObj_CreateNewRect(LEFT, HEIGHT - y, RIGHT - LEFT, 0.5)
        raw.FPDFPath_SetDrawMode(line, raw.FPDF_FILLMODE_WINDING, False)
        raw.FPDFPage_InsertObject(self.page, line)

    def row(self, y: float, cells: tuple[str, ...], bold: bool = False) -> None:
        for x, cell in zip((LEFT, 135, 385, 462, RIGHT), cells, strict=True):
            self.text(x, y, cell, bold=bold, ends_at_x=x > 300)


def write_invoice(path: Path, number: str, lines: list[tuple[str, str, str, str, str]]) -> None:
    sheet = Sheet()
    sheet.text(LEFT, 72, "Example Office Supplies Ltd", size=16, bold=True)
    sheet.text(LEFT, 90, "1 Specimen Street, Sampletown")
    sheet.text(LEFT, 106, "VAT number: GB999999973")
    sheet.text(LEFT, 160, "Bill to", bold=True)
    sheet.text(LEFT, 176, "Placeholder Trading Ltd")
    sheet.text(LEFT, 192, "2 Imaginary Road, Mockford")
    sheet.text(360, 140, "Invoice", size=20, bold=True)
    facts = [("Invoice number", number), ("Invoice date", "2 March 2026"), ("Due date", "1 April 2026")]
    for index, (label, value) in enumerate(facts):
        sheet.text(360, 160 + 16 * index, f"{label}:")
        sheet.text(RIGHT, 160 + 16 * index, value, ends_at_x=True)
    sheet.row(260, ("SKU", "Description", "Quantity", "Unit price", "Amount"), bold=True)
    sheet.rule(268)
    for index, line in enumerate(lines):
        sheet.row(286 + 20 * index, line)
    sheet.rule(358)
    for index, (label, amount) in enumerate(TOTALS):
        sheet.text(400, 378 + 18 * index, label, bold=index == 2)
        sheet.text(RIGHT, 378 + 18 * index, amount, bold=index == 2, ends_at_x=True)
    sheet.text(LEFT, 470, "Please pay by bank transfer, and quote the invoice number.")
    sheet.text(LEFT, 486, "IBAN: GB82 WEST 1234 5698 7654 32")
    sheet.rule(780)
    sheet.text(LEFT, 795, "This is a sample. The companies do not exist, and nothing is owed.", size=8)
    sheet.page.gen_content()
    sheet.pdf.save(path)


if __name__ == "__main__":
    folder = Path(__file__).parent
    write_invoice(folder / "invoice.pdf", "INV-1003", LINES)
    # Two digits of the third amount are swapped, so the page's sums cannot prove its reading.
    misprinted = [*LINES[:2], (*LINES[2][:4], "13.20"), LINES[3]]
    write_invoice(folder / "invoice-bad-line.pdf", "INV-1004", misprinted)
