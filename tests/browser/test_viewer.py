"""The document beside the fields of a review or a correction."""

import io
from decimal import Decimal

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.admin import run_url, uploaded
from tests.support.pipelines import define, node
from tests.support.readings import DOUBT, fix_reading, invoice_pdf

EXTRACT = node("extract", "extract")
REVIEWED = define(EXTRACT, node("review", "review", value="{{ extract.payload }}"), result="review")
REFUSED = define(EXTRACT, node("refuse", "validation", rules=[{"check": "{{ false }}", "message": "No"}]))


@pytest.fixture(autouse=True)
def reading(monkeypatch):
    fix_reading(monkeypatch)


def open_review(page, pdf):
    review = uploaded(REVIEWED, pdf).reviews.get()
    page.goto(f"/admin/loops/review/{review.pk}/change/")
    return review


def field(page, label):
    return page.get_by_label(label, exact=True)


def word(page, text):
    return page.locator(".word").get_by_text(text, exact=True)


def expect_highlight_on(page, text):
    highlight = page.locator(".highlight")
    expect(word(page, text)).to_be_in_viewport(ratio=0.9)
    assert highlight.evaluate("box => box.style.inset") == word(page, text).evaluate("word => word.style.inset")


def test_words_fill_fields_with_the_values_that_they_mean(page):
    review, status = open_review(page, invoice_pdf()), page.locator("#viewer [role=status]")
    expect(page.get_by_text(DOUBT).first).to_be_in_viewport()

    field(page, "seller / name").focus()
    word(page, "Müller").hover()
    page.mouse.down()
    word(page, "Söhne").hover()
    word(page, "GmbH").hover(position={"x": 20, "y": 8})
    page.mouse.up()
    expect(field(page, "seller / name")).to_have_value("Müller & Söhne Handels GmbH")
    expect(field(page, "seller / name")).to_be_focused()

    field(page, "dueDate").focus()
    word(page, "Zahlbar").click()
    expect(status).to_contain_text("'Zahlbar' is not a date")
    word(page, "03.04.2026").click()
    expect(status.get_by_role("button")).to_have_text(["4 March 2026", "3 April 2026"])
    expect(field(page, "dueDate")).to_have_value("")
    status.get_by_role("button", name="3 April").click()

    field(page, "lineItems / 3 / description").focus()
    word(page, "<b>Washers</b>").click()
    expect(status).to_contain_text("is now <b>Washers</b>")
    page.get_by_role("button", name="Undo").click()

    field(page, "netTotal").focus()
    field(page, "total").focus()
    word(page, "1").click()
    word(page, "€").click(modifiers=["Shift"])
    expect(field(page, "total")).to_have_value("1234.56")
    expect(page.locator("[data-count]")).to_have_text("3 changes")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".messagelist")).to_contain_text("with your changes")
    review.refresh_from_db()
    assert {name: value for name, value in review.value.items() if value != review.original_value[name]} == {
        "seller": {"name": "Müller & Söhne Handels GmbH", "taxId": None},
        "dueDate": "2026-04-03",
        "total": Decimal("1234.56"),
    }


def test_a_correction_keeps_places_when_lines_change_and_loads_only_the_pages_in_sight(page):
    images = set()
    page.on("request", lambda request: ".png" in request.url and images.add(request.url.rpartition("/")[2]))
    page.goto(run_url(uploaded(REFUSED, invoice_pdf(200)), "correct/"))
    expect(page.get_by_text(DOUBT).first).to_be_in_viewport()
    field(page, "netTotal").focus()
    expect_highlight_on(page, "234,56")
    expect(page.locator("[data-page-number]")).to_have_value("200")
    page.locator("[data-page-number]").fill("100")
    expect(page.get_by_alt_text("Page 100")).to_be_in_viewport()
    assert len(images) < 15

    field(page, "lineItems / 1 / amount").focus()
    field(page, "orderNumber").focus()
    word(page, "Rechnung").click()
    expect(field(page, "orderNumber")).to_have_value("Rechnung")
    field(page, "Remove line 1").check()
    page.get_by_role("button", name="Zoom in").click()
    page.get_by_role("button", name="Add a line", exact=True).click()
    field(page, "lineItems / 4 / amount").focus()
    expect(field(page, "Zoom")).to_have_text("150%")
    expect(page.locator(".highlight")).to_have_count(0)
    for label, text in (("orderNumber", "Rechnung"), ("lineItems / 2 / amount", "11,00")):
        field(page, label).focus()
        expect_highlight_on(page, text)


def test_a_line_and_its_finding_are_in_sight_beside_the_document(page):
    message = "This finding is much wider than the table. " * 4
    rule = {"check": "{{ false }}", "field": "lineItems.0.amount", "message": message}
    warn, review = node("warn", "validation", severity="warning", rules=[rule]), REVIEWED["nodes"][-1]
    waiting = uploaded(define(EXTRACT, warn, review, result="review"), invoice_pdf())
    page.goto(f"/admin/loops/review/{waiting.reviews.get().pk}/change/")
    note = page.locator(".rows .note span")
    note.evaluate("note => note.scrollIntoView({block: 'center'})")
    for part in (note, field(page, "lineItems / 1 / description"), field(page, "lineItems / 1 / amount")):
        expect(part).to_be_in_viewport(ratio=0.99)
    field(page, "lineItems / 1 / confidence").focus()
    expect(note).to_be_in_viewport(ratio=0.99)


def test_on_a_phone_the_box_lies_on_the_print_of_a_turned_and_enlarged_page(page):
    page.set_viewport_size({"width": 390, "height": 800})
    open_review(page, invoice_pdf(rotation=90))
    field(page, "lineItems / 2 / amount").focus()
    for _ in range(4):
        page.get_by_role("button", name="Zoom in").press("Enter")
    page.wait_for_function("document.querySelector('.page img')?.naturalWidth > 0")
    expect_highlight_on(page, "11,00")
    expect(field(page, "lineItems / 2 / amount")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.add_style_tag(content=".highlight { opacity: 0 }")
    under_box = Image.open(io.BytesIO(page.screenshot(clip=page.locator(".highlight").bounding_box()))).convert("L")
    darkest, lightest = under_box.getextrema()
    assert darkest < 100 and lightest == 255
