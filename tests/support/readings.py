"""Runs whose Extract step has read a PDF with places and doubts that the test has chosen."""

import io
from decimal import Decimal

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from ingest.nodes.extract import Extract
from ingest.pages import pages_of
from ingest.readers.invoices.builders import build_invoice, build_line_item, build_party
from ingest.uploads import document_of
from loops.contract.outcome import Outcome

DOUBT = "The lines come to 1,254.56, but no total was found."
# Text by its distance from the left and from the top, in points.
FIRST_PAGE = {
    (60, 60): "Müller & Söhne",
    (60, 74): "Handels GmbH",
    (400, 60): "Rechnung R-17",
    (400, 74): "Datum: 25.03.2026",
    (400, 88): "Zahlbar bis 03.04.2026",
    (60, 200): "Bolts",
    (480, 200): "10,00",
    (60, 214): "Nuts",
    (480, 214): "11,00",
    (60, 228): "<b>Washers</b>",
    (480, 228): "12,00",
}
LAST_PAGE = {(400, 700): "Summe 1 234,56 €"}
_PRINTED = {"number": "R-17", "issueDate": "25.03.2026", "netTotal": "234,56"} | {
    f"lineItems.{index}.amount": f"1{index},00" for index in range(3)
}


def pdf_of(pages, rotation=0):
    """Build an A4 PDF from the texts of each page, by their positions."""
    writer, file = PdfWriter(), io.BytesIO()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica", "/Encoding": "/WinAnsiEncoding"}
    fonts = {NameObject("/F"): DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})}
    for texts in pages:
        page, stream = writer.add_blank_page(595, 842).rotate(rotation), ContentStream(None, None)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        commands = (f"BT /F 10 Tf {x} {842 - y} Td ({text}) Tj ET\n" for (x, y), text in texts.items())
        stream.set_data("".join(commands).encode("cp1252"))
        page.replace_contents(stream)
    writer.write(file)
    return file.getvalue()


def invoice_pdf(page_count=2, rotation=0):
    return pdf_of([FIRST_PAGE, *[{(60, 60): "Terms"}] * (page_count - 2), LAST_PAGE], rotation)


def read_invoice():
    names = ("Bolts", "Nuts", "Washers")
    lines = [
        build_line_item(description=name, quantity=1, amount=Decimal(f"1{at}.00")) for at, name in enumerate(names)
    ]
    fields = {"number": "R-17", "issueDate": "2026-03-25", "netTotal": Decimal("234.56"), "lineItems": lines}
    return build_invoice("invoice", [], seller=build_party(None, []), taxes=[], **fields)


def fix_reading(monkeypatch):
    """Make Extract give `read_invoice()` for `invoice_pdf()`, unproved, whatever the reader would make of it."""

    def run(self, frame):
        pages = pages_of(document_of(frame.run))
        printed = {
            word.text: {"page": number, "box": list(word.shown_at)}
            for number, page in enumerate(pages, 1)
            for word in page.words
        }
        places = {path: printed[text] for path, text in _PRINTED.items()}
        doubts = [{"field": "total", "message": DOUBT}]
        metadata = {"format": "pdf", "proved": False, "doubts": doubts, "places": places}
        return Outcome(read_invoice(), metadata, findings=[frame.finding("warning", DOUBT, "total")])

    monkeypatch.setattr(Extract, "run", run)
