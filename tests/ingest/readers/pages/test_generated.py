"""Generated invoices are read right, and no damaged one is proved with a wrong amount."""

import pytest

from ingest.readers.pages.invoice.reader import read_invoice
from ingest.readers.reading import Notes
from loops.invoices.check import check_invoice
from tests.support.invoice_pages import generate
from tests.support.invoice_pages.countries import LANGUAGES
from tests.support.invoice_pages.scoring import has_exact_lines, header_fields, wrong_amounts


def read(invoice):
    return read_invoice(invoice.pages(), invoice.traits.locale, Notes())


def short_invoices(language, seeds):
    invoices = (generate(seed, language=language) for seed in seeds)
    return [each for each in invoices if each.page_count <= 2]


@pytest.mark.parametrize("language", LANGUAGES)
def test_most_invoices_are_proved_and_none_gets_a_wrong_field(language):
    invoices = short_invoices(language, range(25))
    readings = [(each, read(each)) for each in invoices]
    proved = [(each, reading) for each, reading in readings if reading.metadata["proved"]]
    assert len(proved) >= 0.8 * len(invoices)
    fields = [verdict for each, reading in readings for verdict in header_fields(each, reading.payload).values()]
    assert fields.count(True) >= 0.97 * len(fields)
    for invoice, reading in proved:
        assert has_exact_lines(invoice, reading.payload), invoice.seed
        assert False not in header_fields(invoice, reading.payload).values(), invoice.seed
        assert (reading.payload["sign"] == -1) == (invoice.traits.kind == "creditNote"), invoice.seed
        assert [each for each in check_invoice(reading.payload) if each.severity == "error"] == [], invoice.seed


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_damaged_page_is_not_proved_with_a_wrong_amount(language):
    refused = 0
    for invoice in short_invoices(language, range(100, 112)):
        for damaged in [*map(invoice.with_digit_changed, range(3)), *map(invoice.with_row_removed, range(2))]:
            reading = read(damaged)
            refused += not reading.metadata["proved"]
            if reading.metadata["proved"]:
                assert wrong_amounts(invoice, reading.payload) == [], (invoice.seed, damaged.damage)
    assert refused >= 30


def test_the_quantity_and_the_price_are_never_swapped():
    for seed in range(30):
        invoice = generate(seed, table="usual", line_discount=None, item_count=3, negative=False)
        got, printed = (
            [(line["quantity"], line["unitPrice"]) for line in each["lineItems"]]
            for each in (read(invoice).payload, invoice.truth)
        )
        assert got == printed, seed
