"""UBL, CII and Factur-X invoices."""

import io
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, NameObject

from ingest.readers.invoices import facturx
from tests.ingest.readers.invoices import CII, EXPECTED, UBL, pdf, zugferd_1
from tests.ingest.readers.support import read, refusal

BARE_UBL = UBL.partition("\n")[2]


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("ubl", UBL),
        ("ubl", f"\n  {UBL}"),
        ("ubl", UBL.encode("utf-8-sig")),
        ("ubl", UBL.encode("utf-16")),
        ("ubl", UBL.replace("UTF-8", "UTF-16").encode("utf-16")),
        ("ubl", UBL.replace("UTF-8", "windows-1252").encode("cp1252")),
        ("ubl", UBL.replace("UTF-8", "ISO-8859-1").encode("latin-1")),
        ("ubl", f"<StandardBusinessDocument><Header/>{BARE_UBL}</StandardBusinessDocument>"),
        ("cii", CII),
        ("cii", zugferd_1()),
        ("facturx", pdf({"a.pdf": "x", "a.xml": "<cut", "factur-x.xml": f"\ufeff{CII}"})),
        ("facturx", pdf({"ZUGFeRD-invoice.xml": zugferd_1()})),
        ("facturx", pdf({"notes.xml": "<notes/>", "R-17.xml": UBL})),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_each_syntax_gives_the_same_invoice(name, document):
    reading = read(document)
    assert (reading.format, reading.payload, reading.warnings) == (name, EXPECTED, [])
    assert list(reading.payload) == list(EXPECTED)


def test_the_locale_does_not_affect_xml():
    assert read(UBL, "de_DE").payload == EXPECTED


@pytest.mark.parametrize(
    "document",
    [
        UBL.replace(">380<", ">381<"),
        CII.replace(">380<", ">261<"),
        UBL.replace("Invoiced", "Credited").replace("Invoice", "CreditNote"),
    ],
    ids=["ubl-code", "cii-code", "ubl-root"],
)
def test_a_credit_note_keeps_its_amounts_and_gets_a_sign(document):
    invoice = read(document).payload
    assert (invoice["kind"], invoice["sign"], invoice["total"]) == ("creditNote", -1, EXPECTED["total"])
    assert invoice["lineItems"] == EXPECTED["lineItems"]


def test_what_the_file_does_not_say_is_null():
    invoice = read(
        '<Invoice xmlns="urn:oasis:names:specification:ubl:schema:xsd:Invoice-2"><InvoiceLine/></Invoice>'
    ).payload
    assert list(invoice) == list(EXPECTED)
    assert (invoice["total"], invoice["seller"], invoice["taxes"]) == (None, {"name": None, "taxId": None}, [])
    assert invoice["lineItems"] == [dict.fromkeys(EXPECTED["lineItems"][0])]


@pytest.mark.parametrize("bad", ["NaN", "1,234", "1e999", "9" * 101])
def test_an_unreadable_value_is_null_with_a_warning(bad):
    reading = read(UBL.replace("171.20", bad))
    assert reading.payload["total"] is None
    assert [bad[:20] in warning and "TaxInclusiveAmount" in warning for warning in reading.warnings] == [True]


def test_an_adjustment_is_never_the_sum_of_only_some_parts():
    reading = read(UBL.replace("ChargeIndicator>1<", "ChargeIndicator>maybe<"))
    assert reading.column("adjustment") == [None]
    assert "'maybe'" in reading.warnings[0]


def test_an_amount_in_another_currency_is_null():
    reading = read(UBL.replace("<b:PriceAmount>", '<b:PriceAmount currencyID="USD">'))
    assert reading.column("unitPrice") == [None]
    assert "15.24 USD is not in the invoice's currency, EUR" in reading.warnings[0]
    only_in_kronor = CII.replace('<TaxTotalAmount currencyID="EUR">11.20</TaxTotalAmount>', "")
    assert read(only_in_kronor).payload["taxTotal"] is None


def test_the_declared_encoding_is_used():
    assert read(UBL.replace("UTF-8", "ISO-8859-2").replace("PO-7", "Łódź").encode("iso8859-2")).payload == EXPECTED | {
        "orderNumber": "Łódź"
    }


@pytest.mark.parametrize("content", [UBL.encode("cp1252"), UBL.replace("UTF-8", "ANSI-X")], ids=["wrong", "unknown"])
def test_an_encoding_is_never_guessed(content):
    assert "not in the encoding that it declares" in refusal(content)


@pytest.mark.parametrize("document", [UBL, CII], ids=["ubl", "cii"])
@pytest.mark.parametrize("words", ["Godkänd för F-skatt", "Foretaksregisteret", "DE000000000"])
def test_fixed_words_are_not_a_tax_id(document, words):
    document = document.replace("DE136695976", words)
    assert read(document).payload["seller"]["taxId"] == "12/345"
    assert read(document.replace("12/345", "NA")).payload["seller"]["taxId"] is None


@pytest.mark.parametrize("document", [UBL, CII], ids=["ubl", "cii"])
@pytest.mark.parametrize(("stated", "expected"), [("NA", None), ("n/a", None), ("NA-1", "NA-1")])
def test_a_placeholder_is_not_a_reference(document, stated, expected):
    invoice = read(document.replace("PO-7", stated).replace("Desk 4", stated)).payload
    assert invoice["orderNumber"] == invoice["buyerReference"] == expected


def test_adjustments_that_are_stated_only_as_sums():
    invoice = read(re.sub(r"(?s)\n<a:AllowanceCharge>.*?</a:AllowanceCharge>", "", UBL)).payload
    assert invoice["adjustments"] == [each | {"taxRate": None, "reason": None} for each in EXPECTED["adjustments"]]


@pytest.mark.parametrize(("stated_sum", "amount"), [("9.64", "-9.64"), ("-9.64", "9.64")])
def test_an_allowance_with_a_minus_follows_the_stated_sum(stated_sum, amount):
    document = UBL.replace("<b:Amount>9.64", "<b:Amount>-9.64").replace("TotalAmount>9.64", f"TotalAmount>{stated_sum}")
    assert [str(each["amount"]) for each in read(document).payload["adjustments"]] == [amount, "5"]


def with_lines(total, *lines):
    """Build a CII invoice whose lines are each (id, status, amount). The parent of 1.2 is 1."""
    xml = "".join(
        f"<IncludedSupplyChainTradeLineItem><AssociatedDocumentLineDocument><LineID>{id}</LineID>"
        f"<ParentLineID>{id.rpartition('.')[0]}</ParentLineID><LineStatusReasonCode>{status}</LineStatusReasonCode>"
        "</AssociatedDocumentLineDocument><SpecifiedLineTradeSettlement><SpecifiedTradeSettlementLineMonetarySummation>"
        f"<LineTotalAmount>{amount}</LineTotalAmount></SpecifiedTradeSettlementLineMonetarySummation>"
        "</SpecifiedLineTradeSettlement></IncludedSupplyChainTradeLineItem>"
        for id, status, amount in lines
    )
    return re.sub(r"(?s)<IncludedSupply.*</IncludedSupplyChainTradeLineItem>", xml, CII.replace("164.64", str(total)))


NESTED = [("1", "GROUP", 30), ("1.1", "GROUP", 30), ("1.1.1", "DETAIL", 10), ("1.1.2", "", 20), ("2", "INFORMATION", 7)]


@pytest.mark.parametrize(
    ("total", "lines", "billed"),
    [
        (30, NESTED, ["1.1.1", "1.1.2"]),
        (99, NESTED, ["1.1.1", "1.1.2"]),
        (30, [("1", "DETAIL", 30), ("1.1", "INFORMATION", 30)], ["1"]),
        (35, [("1", "", 30), ("1.1", "", 5)], ["1", "1.1"]),
        (30, [("1", "", 30), ("1.1", "", 10), ("1.2", "", 20)], ["1"]),
        (30, [("1", "GROUP", 30), ("1.1", "DETAIL", 10)], ["1.1"]),
    ],
    ids=["groups", "wrong-total", "bundle", "unmarked", "only-parents-count", "subtotal-hides-no-gap"],
)
def test_the_billed_lines_are_read_at_any_depth(total, lines, billed):
    assert read(with_lines(total, *lines)).column("id") == billed


def test_a_large_embedded_attachment_does_not_stop_the_reading():
    assert read(UBL.replace("</Invoice>", f"<File>{'A' * 11_000_000}</File></Invoice>")).payload == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_no_entity_is_expanded(tmp_path, encoding):
    (secret := tmp_path / "secret").write_text("hidden")
    (declarations := tmp_path / "x.dtd").write_text('<!ENTITY x "hidden">')
    for doctype in (
        '[<!ENTITY x "hidden">]',
        f'[<!ENTITY x SYSTEM "{secret.as_uri()}">]',
        f'SYSTEM "{declarations.as_uri()}"',
    ):
        document = f"<!DOCTYPE Invoice {doctype}>{BARE_UBL.replace('PO-7', '&x;')}"
        assert "entities" in refusal(document.encode(encoding))


@pytest.mark.parametrize(
    ("cause", "document"),
    [
        ("cut short", UBL[:900]),
        ("HTML", "<!DOCTYPE html><html><br></html>"),
        ("several invoices", f"<All>{BARE_UBL}{CII}</All>"),
        ("several invoices", pdf({"a.xml": CII, "b.xml": CII.replace("R-17", "R-18")})),
        ("several invoices", UBL + UBL),
        ("'factur-x.xml' cannot be read", pdf({"factur-x.xml": CII[:500]})),
        ("encrypted", pdf({"factur-x.xml": CII}, password="secret")),
        ("cut short", pdf({"factur-x.xml": CII})[:1000]),
        ("image", b"\xff\xd8\xff\xe0\0\x10JFIF"),
        ("gzip", b"\x1f\x8b\x08\0"),
        ("binary", bytes(range(256))),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_file_is_refused_with_its_cause(cause, document):
    assert cause in refusal(document)


def rewritten(change):
    writer, saved = PdfWriter(clone_from=io.BytesIO(pdf({"factur-x.xml": CII}))), io.BytesIO()
    change(writer, next(iter(writer.attachment_list)).pdf_object)
    writer.write(saved)
    return saved.getvalue()


def test_an_attachment_is_found_among_the_associated_files_too():
    def move(writer, file):
        writer.root_object[NameObject("/AF")] = ArrayObject([file])
        del writer.root_object["/Names"]

    assert read(rewritten(move)).payload == EXPECTED


def test_an_attachment_is_found_where_it_is_pinned_to_a_page():
    def pin(writer, file):
        mark = {"/Subtype": NameObject("/FileAttachment"), "/FS": file}
        writer.pages[0][NameObject("/Annots")] = ArrayObject(
            [DictionaryObject({NameObject(key): value for key, value in mark.items()})]
        )
        del writer.root_object["/Names"]

    assert read(rewritten(pin)).payload == EXPECTED


def test_nuls_after_the_xml_are_skipped():
    assert read(pdf({"factur-x.xml": CII + "\0" * 100})).payload == EXPECTED


def test_nuls_after_the_xml_do_not_hide_its_encoding():
    content = UBL.replace("UTF-8", "ISO-8859-1").replace("PO-7", "Müller").encode("latin-1") + b"\0" * 100
    assert read(content).payload["orderNumber"] == "Müller"


def test_an_attachment_is_not_unpacked_past_the_limit(monkeypatch):
    def inflate(writer, file):
        file["/EF"]["/F"].set_data(zlib.compress(CII.encode() + b" " * 1_000_000))
        file["/EF"]["/F"][NameObject("/Filter")] = NameObject("/FlateDecode")

    document = rewritten(inflate)
    assert read(document).payload == EXPECTED
    monkeypatch.setattr(facturx, "MAX_UNPACKED_BYTES", 100_000)
    assert "Unpacked" in refusal(document)


@given(st.integers(1, len(CII) - 1))
def test_xml_that_is_cut_anywhere_is_refused(length):
    assert refusal(CII[:length])


def test_the_last_day_of_a_discount_is_not_the_due_date():
    early = (
        "<SpecifiedTradePaymentTerms><DueDateDateTime><DateTimeString>20260310</DateTimeString></DueDateDateTime>"
        "<ApplicableTradePaymentDiscountTerms/></SpecifiedTradePaymentTerms><SpecifiedTradePaymentTerms>"
    )
    assert read(CII.replace("<SpecifiedTradePaymentTerms>", early)).payload["dueDate"] == "2026-04-03"
