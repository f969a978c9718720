"""Generates invoices as pages, together with their right values. The same seed always gives the same invoice.

    invoice = generate(7, language="pl", freight=True)
    invoice.pdf(), invoice.truth["total"], invoice.with_digit_changed(1).damage

The keywords are the fields of `Traits`. The labels are written independently of the reader's, so that they test it.
"""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from ingest.readers.pages.words import Page
from tests.support.invoice_pages import output
from tests.support.invoice_pages.damage import Damage, change_digit, remove_row
from tests.support.invoice_pages.footer import print_footers, print_terms
from tests.support.invoice_pages.header import print_header
from tests.support.invoice_pages.receipt import print_receipt
from tests.support.invoice_pages.sale import Sale
from tests.support.invoice_pages.sheet import Sheet
from tests.support.invoice_pages.style import Style
from tests.support.invoice_pages.table import print_table
from tests.support.invoice_pages.totals import print_totals
from tests.support.invoice_pages.traits import Traits, choose_traits
from tests.support.invoice_pages.truth import truth_of

_A4, _LETTER = (595, 842), (612, 792)


@dataclass(frozen=True)
class GeneratedInvoice:
    seed: int
    traits: Traits
    # The usual invoice. A value that the page does not print is None, even if it follows from the others. Amounts have
    # their printed signs, except that `prepaid` is positive. With gross prices, the lines' amounts include tax.
    # `paymentTerms` is always None.
    truth: dict[str, Any]
    sheet: Sheet = field(repr=False)
    damage: Damage | None = None

    @property
    def page_count(self) -> int:
        return self.sheet.page_count

    def pdf(self) -> bytes:
        return output.as_pdf(self.sheet, self.traits.drawing_order)

    def pages(self) -> list[Page]:
        """Return the words as a text layer would give them, without making a PDF."""
        return output.as_pages(self.sheet)

    def scan(self, format: str = "PNG", skew: float = 0, turns: int = 0, noise: float = 0, dpi: int = 200) -> bytes:
        """Return a PNG or JPEG of the only page, or a TIFF or PDF of all pages. Call it from one thread at a time.

        `skew` is in degrees and `turns` in quarter turns, both clockwise. `noise` goes from 0 to 1, a poor copy.
        """
        return output.as_scan(self.pdf(), format, skew, turns, noise, dpi, Random(self.seed))

    def with_digit_changed(self, seed: int) -> "GeneratedInvoice":
        """Change one digit of an amount, quantity or rate in the table or the totals. `truth` stays as it was."""
        sheet, damage = change_digit(self.sheet, Random(f"{self.seed} {seed}"))
        return replace(self, sheet=sheet, damage=damage)

    def with_row_removed(self, seed: int) -> "GeneratedInvoice":
        """Blank out one item, or one row of the totals. `truth` stays as it was."""
        sheet, damage = remove_row(self.sheet, Random(f"{self.seed} {seed}"))
        return replace(self, sheet=sheet, damage=damage)


def generate(seed: int, **overrides: Any) -> GeneratedInvoice:
    """Generate an invoice. The seed chooses every trait that is not given."""
    traits = choose_traits(seed, overrides)
    sale, style = Sale(seed, traits), Style(seed, traits)
    sheet = print_receipt(sale, style) if traits.kind == "receipt" else _print_invoice(sale, style)
    return GeneratedInvoice(seed, traits, truth_of(sheet, traits.kind), sheet)


def _print_invoice(sale: Sale, style: Style) -> Sheet:
    traits = style.traits
    paper = _LETTER if traits.locale == "en_US" else _A4
    margin = 34 if len(traits.columns) > 7 else style.random.choice([40, 50, 60])
    sheet = Sheet(*paper, margin, traits.font, traits.font_size, line_spacing=style.random.choice([1.25, 1.35, 1.45]))
    for print_part in (print_header, print_table, print_totals, print_terms, print_footers):
        print_part(sheet, sale, style)
    return sheet
