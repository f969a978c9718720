"""The generator of invoice pages is itself right, so that a test which fails with it points at the reader."""

from io import BytesIO
from itertools import combinations
from unicodedata import normalize

import pytest
from PIL import Image
from pypdf import PdfReader

from loops.invoices.check import check_invoice
from tests.support.invoice_pages import GeneratedInvoice, generate
from tests.support.invoice_pages.countries import LANGUAGES


@pytest.fixture(scope="module")
def invoices() -> list[GeneratedInvoice]:
    return [generate(seed) for seed in range(150)]


def words_of(invoice: GeneratedInvoice) -> list[str]:
    return [word.text for page in invoice.pages() for word in page.words]


def test_every_truth_passes_the_invoice_check(invoices):
    for invoice in invoices:
        truth = invoice.truth
        assert all([truth["number"], truth["issueDate"], truth["total"], truth["seller"]["taxId"], truth["lineItems"]])
        # A discount in percent states no amount, so the line's amount is not quantity times price.
        expected = {"total"} if invoice.traits.negative else set()
        if invoice.traits.line_discount == "column":
            expected |= {f"lineItems.{index}.amount" for index in range(len(truth["lineItems"]))}
        problems = [each for each in check_invoice(truth) if each.severity == "error" or each.field not in expected]
        assert not problems, invoice.seed


def test_text_stays_on_the_page_and_never_overlaps(invoices):
    for invoice in invoices[:60]:
        sheet = invoice.sheet
        boxes = [(text.page, text.box()) for text in sheet.texts]
        assert all(box.left > 0 and box.right < sheet.width and box.bottom < sheet.height for _, box in boxes)
        for (page, box), (other_page, other) in combinations(boxes, 2):
            if page == other_page and box.top < other.bottom and other.top < box.bottom:
                assert box.horizontal_overlap(other) < 0, invoice.seed


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_pdf_has_the_words_of_the_pages(language):
    invoice = generate(1, language=language, drawing_order="rows")
    text = "".join(page.extract_text() for page in PdfReader(BytesIO(invoice.pdf())).pages)
    assert "".join(normalize("NFKC", text).split()) == "".join(words_of(invoice))


def test_a_seed_gives_the_same_bytes_twice():
    assert generate(5).pdf() == generate(5).pdf() != generate(6).pdf()
    for format in ("PNG", "JPEG", "TIFF", "PDF"):
        first, second = (generate(5, item_count=2).scan(format, skew=1, noise=0.5, dpi=40) for _ in range(2))
        assert first == second


def test_a_scan_has_every_page_or_is_refused():
    invoice = generate(2, kind="invoice", item_count=60)
    with Image.open(BytesIO(invoice.scan("TIFF", turns=1, dpi=30))) as image:
        assert image.n_frames == invoice.page_count > 1
        assert image.width > image.height
    with pytest.raises(ValueError, match="Use TIFF or PDF"):
        invoice.scan("PNG")


def test_a_changed_digit_is_the_only_difference(invoices):
    for invoice in invoices[:40]:
        changed = invoice.with_digit_changed(0)
        pairs = zip("".join(words_of(invoice)), "".join(words_of(changed)), strict=True)
        assert [before.isdigit() and after.isdigit() for before, after in pairs if before != after] == [True]
        assert changed.truth == invoice.truth


def test_a_removed_row_is_the_only_difference(invoices):
    for invoice in invoices[:40]:
        shortened = invoice.with_row_removed(0)
        assert shortened.damage.before
        assert sorted(words_of(shortened) + normalize("NFKC", shortened.damage.before).split()) == sorted(
            words_of(invoice)
        )


def test_the_other_traits_give_way_to_an_overridden_one():
    for seed in range(20):
        assert generate(seed, freight=True).truth["adjustments"]
        line = generate(seed, columns=("description", "price", "quantity", "amount")).truth["lineItems"][0]
        assert line["amount"]
        assert line["sku"] is None


def test_impossible_traits_are_refused():
    with pytest.raises(TypeError, match="no trait named colour"):
        generate(1, colour="red")
    with pytest.raises(ValueError, match="No invoice has these traits"):
        generate(1, language="pl", font="Helvetica")
