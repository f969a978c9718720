"""Sums that hold are not enough: it must be clear what the document is, and who owes what to whom."""

import pytest

from ingest.readers.pages.invoice.reader import read_invoice
from ingest.readers.pages.words import Box, Page, Word
from ingest.readers.reading import Notes
from tests.ingest.readers.pages.typed import Read

ITEMS = """
Description      Qty      Price     Amount
Desk               2     100.00     200.00
Lamp               3      20.00      60.00
"""


def page(title="Invoice no. 17", below=(), total="£312.00", footer=""):
    rows = [("Subtotal", "260.00"), ("VAT 20%", "52.00"), ("Total", total), *below]
    totals = "\n".join(f"{label:>30}{amount:>12}" for label, amount in rows)
    return f"{title}\nInvoice date: 14 March 2026\n{ITEMS}{totals}\n\n\n\n{footer}"


@pytest.mark.parametrize(
    "title",
    [
        "Credit note for invoice 9",
        "Gutschrift zur Rechnung 9",
        "Avoir sur facture n° 9",
        "Invoice (credit note)",
        "CREDIT",
        "Refund",
    ],
)
def test_a_credit_note_is_known_by_any_of_its_titles(title):
    assert Read(page(title)).texts("kind", "sign") == ["creditNote", "-1"]


@pytest.mark.parametrize(
    "title",
    [
        "Invoice - Pro forma", "Pro forma invoice no. 17", "Quote #17", "Angebot Nr. 17", "2. Mahnung", "DRAFT INVOICE",
        "Sales Order", "INVOICE\nCredit note: CN-7", "Refund policy", "Statement", "Kontoauszug", "Estratto conto",
    ],
)  # fmt: skip
def test_a_title_that_is_not_clearly_an_invoices_or_a_credit_notes_is_a_doubt(title):
    assert Read(page(title)).metadata["doubts"][0]["field"] == "kind"


@pytest.mark.parametrize(
    "title", ["INVOICE\nRefund policy", "Invoice no. 17\nQuote no. 5", "Invoice\nCredit terms: 30 days"]
)
def test_a_mention_of_another_kind_leaves_an_invoice_one(title):
    read = Read(page(title))
    assert (read["kind"], read.doubts) == ("invoice", [])


def test_a_bill_may_call_its_number_and_date_those_of_the_statement():
    read = Read(page("BILL\nStatement no. 17").replace("Invoice date", "Statement date"))
    assert (read.doubts, read.texts("number", "issueDate")) == ([], ["17", "2026-03-14"])


@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({"total": "£312.00 CR"}, "is marked as a credit"),
        ({"below": [("Loyalty discount", "-12.00"), ("Amount due", "£300.00")]}, "fits into none of the sums"),
        ({"below": [("Import duty", "15.60"), ("Landed", "£327.60")]}, "15.60 ('Import duty') fits into none"),
        ({"below": [("Deposit paid", "400.00"), ("Balance due", "£88.00")]}, "The payments leave -88.00"),
        ({"footer": "Less your deposit of 100.00 there remain 212.00 for you to pay"}, "seems to deduct a payment"),
        ({"footer": "Continued on page 2"}, "the file has only 1 of them"),
        ({"footer": "Page 1 of 2 - Nord Ltd"}, "the file has only 1 of them"),
    ],
)
def test_what_follows_the_total_may_be_a_doubt(changes, doubt):
    read = Read(page(**changes))
    assert any(doubt in each for each in read.doubts), read.doubts
    assert str(read["total"]) == "312.00"


@pytest.mark.parametrize(
    ("below", "prepaid", "due"),
    [
        ([("Deposit paid", "-400.00"), ("Balance due", "-£88.00")], "400.00", "-88.00"),
        ([("Previous balance", "-400.00"), ("Amount due", "-£88.00")], None, "-88.00"),
        ([("Gift voucher", "-50.00"), ("Amount due", "£262.00")], "50.00", "262.00"),
        ([("Less CIS deduction", "-40.00"), ("Amount due", "£272.00")], None, "272.00"),
    ],
)
def test_payments_change_what_is_due_and_never_the_total(below, prepaid, due):
    read = Read(page(below=below))
    assert (read.doubts, read.texts("total", "prepaid", "amountDue")) == ([], ["312.00", prepaid, due])


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        (["Invoice 1001       1     200.00     200.00"], "is another invoice"),
        (["Desk              -2     100.00     200.00"], "lacks the minus"),
        (["Desk             200     100.00     200.00"], None),
        (
            ["Hotel              1    $100.00    $100.00", "Taxi               1    €100.00    €100.00"],
            "several currencies",
        ),
        (["Screws          1600       0.12     200.00"], "does not give the amount"),
    ],
)
def test_lines_that_add_up_may_still_be_a_doubt(rows, doubt):
    read = Read("\n".join([ITEMS.splitlines()[1], *rows, f"{'Total':>30}{'200.00':>12}"]))
    assert [doubt in each for each in read.doubts] == ([True] if doubt else [])


@pytest.mark.parametrize(
    "footer",
    [
        "Share capital EUR 50,000",
        "For USD payments use another account",
        "All amounts are in dollars. VAT equivalent £41.08",
    ],
)
def test_the_currency_is_not_taken_from_a_remark(footer):
    assert Read(page(total="312.00", footer=footer))["currency"] is None


def test_the_original_and_its_copy_are_one_invoice():
    read = Read(page() + "\fCOPY\n" + page())
    assert (read.doubts, read.lines("amount")) == ([], ["200.00", "60.00"])


def test_the_net_total_is_the_total_only_where_no_tax_is_charged():
    text = f"{ITEMS}{'Total HT':>30}{'260.00':>12}\n\n"
    assert Read(text + "TVA non applicable, art. 293 B").texts("netTotal", "taxTotal", "total") == [
        "260.00",
        "0",
        "260.00",
    ]
    assert Read(text).doubts == ["No amount is labelled as the total"]


def test_words_without_a_height_are_passed_over():
    flat = Box(0, 5, 10, 5)
    assert not read_invoice([Page([Word("Total", flat, flat), Word("1.00", flat, flat)])], None, Notes()).metadata[
        "proved"
    ]
