"""The fields that no sum can prove are given only where a label settles them."""

import pytest

from ingest.readers.pages.invoice.vocabulary import Tag, read_label
from tests.ingest.readers.pages.typed import Read

TABLE = """
Description      Amount
Desk              10.00
Total             10.00
"""


def header(text, footer="", table=TABLE, **options):
    return Read("\n".join(line.strip() for line in text.splitlines()) + f"\n\n{table}\n\n{footer}", **options)


@pytest.mark.parametrize(
    ("text", "number", "date"),
    [
        ("Rechnung Nr. 2026-17 vom 25.03.2026\nKundennummer: 4711\nLieferdatum: 20.03.2026", "2026-17", "2026-03-25"),
        (
            "Order no.   Invoice no.   Due date      Date\nPO-1        0042          2026-04-24    2026-03-25",
            "0042",
            "2026-03-25",
        ),
        (
            "Faktura VAT FV 12/03/2026\nData sprzedaży: 2026-03-01\nData wystawienia: 2026-03-25",
            "FV 12/03/2026",
            "2026-03-25",
        ),
        ("Faktura nr FV 12/2026\nData wystawienia: 25 marca 2026", "FV 12/2026", "2026-03-25"),
        ("Faktura      č. 260017\nDatum vystavení    25. března 2026", "260017", "2026-03-25"),
        ("Lyon, le 25 mars 2026\n\n\n\nFacture n°F-17\nSuivant devis D-3 du 12/02/2026", "F-17", "2026-03-25"),
        ("Invoice\n#INV-9\nIssued   Mar 25, 2026\nService date   Mar 2, 2026", "INV-9", "2026-03-25"),
        ("Invoice number: KHA - 58\nDate: Wednesday 25 March 2026", "KHA - 58", "2026-03-25"),
        ("Facture n° 7\nDate de facture : 25/03/2026\nDate de la transaction : 02/01/2026", "7", "2026-03-25"),
        ("Nord Ltd    Invoice number:    17\nLeeds       Invoice type:      380", "17", None),
        ("Customer no.: 4711\nDelivery date: 20.03.2026\nOrder date: 18.03.2026", None, None),
    ],
)
def test_the_number_and_the_date_among_others(text, number, date):
    assert header(text).texts("number", "issueDate") == [number, date]


def test_a_field_without_a_label_is_null_with_a_warning():
    assert header("4711").warnings["number"] == "number is null: no label on the page settles it."
    assert header("Invoice no. 1\nInvoice no. 2").warnings["number"] == "number is null: it could be '1', '2'."


@pytest.mark.parametrize(
    ("more", "locale", "date"),
    [
        ("", None, None),
        ("", "en_US", "2026-03-04"),
        ("", "en_GB", "2026-04-03"),
        ("Due date: 25/04/2026", "en_US", "2026-04-03"),
        ("Springfield, IL 62701", None, "2026-03-04"),
        ("Currency: GBP", None, "2026-04-03"),
    ],
)
def test_day_and_month_are_settled_by_the_page_or_else_by_the_locale(more, locale, date):
    read = header(f"Invoice date: 03/04/2026\n{more}", locale=locale)
    assert read["issueDate"] == date
    assert date or "can mean 2026-03-04 or 2026-04-03; set a locale" in read.warnings["issueDate"]


def test_a_credit_note_keeps_its_number_apart_from_the_invoices():
    read = header("Credit note\nCredit note no.: CN-3\nInvoice no.: 17\nYour order: PO-88")
    assert read.texts("kind", "number", "precedingInvoice", "orderNumber") == ["creditNote", "CN-3", "17", "PO-88"]


@pytest.mark.parametrize(
    ("text", "footer", "seller", "buyer"),
    [
        ("Your VAT ID: DE234567890", "VAT ID: DE123456789", "DE123456789", "DE234567890"),
        ("Bill to             From\nVAT: GB123456789    VAT: FR11123456782", "", "FR11123456782", "GB123456789"),
        ("Nord GmbH · Weg 1 · 10115 Ort\nSud SARL\nUSt-IdNr.: FR40303265045", "", None, "FR40303265045"),
        ("Ihre USt-IdNr.: DE234567890", "", None, "DE234567890"),
        ("", "Steuernummer 201/113/40209    USt-IdNr. DE123456789", "DE123456789", None),
        ("a\nb\nc\nd\n\n\n\nNIP: 5516566916            NIP: 5996616607", "", None, None),
    ],
)
def test_the_sellers_tax_id_is_not_the_buyers(text, footer, seller, buyer):
    read = header(text, footer)
    assert (read["seller"]["taxId"], read["buyer"]["taxId"]) == (seller, buyer)


def test_a_company_is_the_seller_only_where_the_buyer_never_stands():
    assert header("\na\nb\nc\nKunde Mitte AG\nHauptstr. 1")["seller"]["name"] is None
    read = header(
        "a\nb\nNordlicht GmbH · Weg 1 · 12345 Ort\nKunde Mitte AG", "Kontoinhaber: Jemand Anders\nMusterbank AG"
    )
    assert read["seller"]["name"] == "Nordlicht GmbH"


@pytest.mark.parametrize(
    ("footer", "accounts"),
    [
        ("IBAN DE89 3704 0044 0532 0130 00 BIC COBADEFFXXX", ["DE89 3704 0044 0532 0130 00"]),
        ("IBAN: DE00370400440532013000", ["DE00370400440532013000"]),
        ("Ref DE00370400440532013000", []),
        ("61 1090 1014 0000 0712 1981 2874", ["PL61 1090 1014 0000 0712 1981 2874"]),
        ("Payment method: direct debit\nHolder: Nord Ltd\nIBAN: DE89370400440532013000", []),
        ("Old IBAN: DE89370400440532013000\nIBAN: GB29NWBK60161331926819", ["GB29NWBK60161331926819"]),
        ("Per Lastschrift von Ihrem Konto DE89370400440532013000", []),
    ],
)
def test_accounts(footer, accounts):
    assert header("", footer)["payeeAccounts"] == accounts


@pytest.mark.parametrize(
    ("more", "locale", "currency"),
    [("", None, None), ("", "en_CA", "CAD"), ("", "de_DE", None), ("All amounts in AUD", "en_US", "AUD")],
)
def test_a_bare_dollar_needs_a_code_or_a_locale(more, locale, currency):
    assert header(more, table=TABLE.replace(" 10.00", "$10.00"), locale=locale)["currency"] == currency


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("Rechnungssumme ohne USt.", {Tag.INVOICE, Tag.TOTAL, Tag.WITHOUT, Tag.TAX}),
        ("FÄLLIGER BETRAG", {Tag.DUE, Tag.AMOUNT}),
        ("Faelliger Betrag", {Tag.DUE, Tag.AMOUNT}),
        ("I.V.A.", {Tag.TAX}),
        ("Sub Total", {Tag.SUBTOTAL}),
        ("Br uttosumme", {Tag.GROSS, Tag.TOTAL}),
        ("Total s/ IVA", {Tag.TOTAL, Tag.WITHOUT, Tag.TAX}),
        ("llość", {Tag.QUANTITY}),
    ],
)
def test_a_label_is_understood_term_by_term(text, tags):
    label = read_label(text)
    assert (label.tags, label.is_understood) == (tags, True)
