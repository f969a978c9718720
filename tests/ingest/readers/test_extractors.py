"""The responses of Textract, Azure Document Intelligence and Document AI."""

import copy
import re
from decimal import Decimal as D

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.values.codec import encode
from ingest.readers.reading import UnreadableDocument
from loops.invoices.check import check_invoice
from loops.invoices.shape import check_shape
from tests.ingest.readers.invoices import EXPECTED
from tests.ingest.readers.support import read, refusal


def found(name, text, confidence=90, currency=None):
    field = {"Type": {"Text": name}, "ValueDetection": {"Text": text, "Confidence": confidence}}
    return field | ({"Currency": {"Code": currency}} if currency else {})


def page(*summary, lines=(), index=1):
    items = [{"LineItemExpenseFields": line} for line in lines]
    return {"ExpenseIndex": index, "SummaryFields": list(summary), "LineItemGroups": [{"LineItems": items}]}


def textract(*pages, **more):
    return {"DocumentMetadata": {"Pages": len(pages)}, "ExpenseDocuments": list(pages), **more}


def rest(kind, value, content=None):
    field = {"type": kind, f"value{kind.capitalize()}": value}
    return field if kind == "array" else field | {"content": content or str(value), "confidence": D("0.9")}


def money(amount, content, code="EUR"):
    return rest("currency", {"amount": D(amount), "currencyCode": code}, content)


def rows(*objects):
    return rest("array", [rest("object", each, "row") for each in objects])


def azure(*documents, model="invoice"):
    results = [{"docType": model, "fields": fields} for fields in documents]
    return {"status": "succeeded", "analyzeResult": {"modelId": f"prebuilt-{model}", "documents": results}}


def as_sdk(field, type_key, members_key, properties_key):
    """Convert a REST field to the form in which an SDK dumps it."""
    kind = field["type"]
    value, key = field[f"value{kind.capitalize()}"], {"array": members_key, "object": properties_key}.get(kind, "value")
    if kind == "array":
        value = [as_sdk(each, type_key, members_key, properties_key) for each in value]
    elif kind == "object":
        value = {name: as_sdk(each, type_key, members_key, properties_key) for name, each in value.items()}
    return {type_key: kind, key: value, "content": field.get("content"), "confidence": field.get("confidence")}


def entity(name, text, normalised=None, on_page=0, **more):
    anchor = {"pageRefs": [{"page": str(on_page)}]}
    return {
        "type": name,
        "mentionText": text,
        "confidence": D("0.9"),
        "normalizedValue": normalised,
        "pageAnchor": anchor,
        **more,
    }


def shard(index, description="A"):
    # Protocol buffers leave out an index of 0.
    info = {"shardCount": "2"} | ({"shardIndex": str(index)} if index else {})
    return {"shardInfo": info, "entities": [entity("line_item", f"{description}{index}")]}


TEXTRACT = textract(
    page(
        found("INVOICE_RECEIPT_ID", "R-17"), found("INVOICE_RECEIPT_DATE", "04.03.2026"),
        found("DUE_DATE", "30.04.2026"),
        found("PO_NUMBER", "PO-7"), found("VENDOR_NAME", "Mill"), found("TAX_PAYER_ID", "12/345", 99),
        found("VENDOR_VAT_NUMBER", "DE1"), found("RECEIVER_NAME", "Bakery"), found("SUBTOTAL", "1.200"),
        found("TAX", "84,00"), found("TOTAL", "1.284,00 €", currency="EUR"),
        lines=[[found("PRODUCT_CODE", "007"), found("ITEM", "Flour"), found("QUANTITY", "2 kg"),
                found("UNIT_PRICE", "600,00/kg"), found("PRICE", "1.200,00 A"), found("EXPENSE_ROW", "all of it", 5)]],
    )
)  # fmt: skip
FIELDS = {
    "InvoiceId": rest("string", "R-17"), "InvoiceDate": rest("date", "2026-03-04", "04.03.2026"),
    "DueDate": rest("date", "2026-04-30"), "PurchaseOrder": rest("string", "PO-7"),
    "VendorName": rest("string", "Mill"),
    "VendorTaxId": rest("string", "DE1"), "CustomerName": rest("string", "Bakery"), "SubTotal": money("1200", "1.200"),
    "TotalTax": money("84", "84,00"), "InvoiceTotal": money("1284", "1.284,00 €"),
    "PaymentDetails": rows({"SWIFT": rest("string", "X")}, {"IBAN": rest("string", "DE02")}),
    "TaxDetails": rows({"Amount": money("84", "84,00"), "Rate": rest("string", "7 %")}),
    "Items": rows({
        "ProductCode": rest("string", "007"), "Description": rest("string", "Flour"), "Quantity": rest("number", 2),
        "Unit": rest("string", "kg"), "UnitPrice": money("600", "600,00"), "Amount": money("1200", "1.200,00"),
        "TaxRate": rest("string", "7,0%"),
    }),
}  # fmt: skip
PYTHON_FIELDS = {name: as_sdk(field, "value_type", "value", "value") for name, field in FIELDS.items()}
JS_FIELDS = {name: as_sdk(field, "kind", "values", "properties") for name, field in FIELDS.items()}
DOCUMENT_AI = {"entities": [
    entity("invoice_id", "R-17"),
    entity("invoice_date", "04.03.2026", {"dateValue": {"year": 2026, "month": 3, "day": 4}}),
    entity("due_date", "30 April 2026"), entity("purchase_order", "PO-7"), entity("currency", "€", {"text": "EUR"}),
    entity("supplier_name", "Mill", {"text": "Mill Holding"}), entity("supplier_tax_id", "DE1"),
    entity("receiver_name", "Bakery"), entity("net_amount", "1.200"), entity("total_tax_amount", "84,00"),
    entity("total_amount", "1.284,00", {"moneyValue": {"units": "1284"}}, on_page=1),
    entity("line_item", "row", properties=[
        entity("line_item/product_code", "007"), entity("line_item/description", "Flour"),
        entity("line_item/quantity", "2", {"text": "2"}), entity("line_item/unit_price", "600,00"),
        entity("line_item/amount", "1.200,00"),
    ]),
]}  # fmt: skip
RESPONSES = {
    "textract": TEXTRACT,
    "azure rest": azure(FIELDS),
    "azure result": azure(FIELDS)["analyzeResult"],
    "azure fields": FIELDS,
    "azure without types": re.sub(rb'"type":"\w+",', b"", encode(azure(FIELDS))),
    "azure fields without types": re.sub(rb'"type":"\w+",', b"", encode(FIELDS)),
    "azure documents": {"documents": [{"fields": FIELDS}]},
    "azure v2": {"analyzeResult": {"documentResults": [{"docType": "prebuilt:invoice", "fields": FIELDS}]}},
    "azure python": {"model_id": "prebuilt-invoice", "documents": [{"doc_type": "invoice", "fields": PYTHON_FIELDS}]},
    "azure python forms": [{"form_type": "prebuilt:invoice", "fields": PYTHON_FIELDS | {"AmountDue": None}}],
    "azure js": {"docType": "invoice", "fields": JS_FIELDS},
    "azure js fields": JS_FIELDS,
    "documentai": DOCUMENT_AI,
    "documentai wrapped": {"document": DOCUMENT_AI},
    "documentai snake": encode(DOCUMENT_AI)
    .replace(b'"type"', b'"type_"')
    .replace(b"Text", b"_text")
    .replace(b"Value", b"_value"),
}


@pytest.mark.parametrize("name", RESPONSES)
def test_each_response_gives_the_same_invoice(name):
    reading = read(RESPONSES[name])
    header = {
        "kind": "invoice", "sign": 1, "number": "R-17", "issueDate": "2026-03-04", "dueDate": "2026-04-30",
        "currency": "EUR", "orderNumber": "PO-7", "seller": {"name": "Mill", "taxId": "DE1"},
        "buyer": {"name": "Bakery", "taxId": None}, "netTotal": 1200, "taxTotal": 84, "total": 1284, "amountDue": None,
    }  # fmt: skip
    line = {
        "sku": "007",
        "description": "Flour",
        "quantity": 2,
        "unitPrice": 600,
        "amount": 1200,
        "confidence": D("0.9"),
    }
    assert (reading.format, reading.warnings) == (name.split()[0], [])
    assert {key: reading.payload[key] for key in header} == header
    assert [{key: item[key] for key in line} for item in reading.items] == [line]
    assert (list(reading.payload), list(reading.items[0])) == (list(EXPECTED), list(EXPECTED["lineItems"][0]))


def test_azure_gives_taxes_units_and_the_account():
    reading = read(azure(FIELDS))
    assert (reading.payload["taxes"], reading.payload["payeeAccount"]) == (
        [{"rate": 7, "base": None, "amount": 84}],
        "DE02",
    )
    assert (reading.column("unit"), reading.column("taxRate")) == (["kg"], [7])


def test_a_receipt_is_a_receipt_and_its_rate_a_percentage():
    fields = {
        "Total": rest("number", D("1203.3900146484375"), "$1,203.39"),
        "TaxDetails": rows({"Rate": rest("number", D("0.1"), "10%")}),
    }
    invoice = read(azure(fields, model="receipt.retailMeal")).payload
    assert (invoice["kind"], invoice["currency"], str(invoice["total"])) == ("receipt", None, "1203.39")
    assert invoice["taxes"][0]["rate"] == 10


def summary(lines=(), **fields):
    """Read a Textract page with these line amounts, and these texts for each type of field."""
    summary = [found(name, text) for name, texts in fields.items() for text in texts.split()]
    return read(textract(page(*summary, lines=[[found("PRICE", amount)] for amount in lines])))


@pytest.mark.parametrize(
    ("lines", "fields", "expected"),
    [
        (["100"], {"SUBTOTAL": "100", "DISCOUNT": "5", "TAX": "19", "TOTAL": "114"}, (100, [-5], None)),
        (["100"], {"SUBTOTAL": "95", "DISCOUNT": "-5 5", "TAX": "19", "TOTAL": "114"}, (None, [-5], 95)),
        (["95"], {"SUBTOTAL": "95", "DISCOUNT": "5", "TAX": "19", "TOTAL": "114"}, (95, [], 95)),
        (["100"], {"SUBTOTAL": "95", "DISCOUNT": "5", "GRATUITY": "9", "TOTAL": "104"}, (None, [-5, 9], None)),
        (["100"], {"SUBTOTAL": "100", "SHIPPING_HANDLING_CHARGE": "Free", "TOTAL": "100"}, (100, [], 100)),
        (["119"], {"SUBTOTAL": "119", "TAX": "19", "TOTAL": "119"}, (119, [], None)),
        (["119"], {"SUBTOTAL": "100", "TAX": "19", "TOTAL": "119"}, (None, [], 100)),
    ],
    ids=["discount-after", "discount-before", "you-saved", "both", "free", "subtotal-with-tax", "lines-with-tax"],
)
def test_the_sums_tell_what_a_subtotal_is(lines, fields, expected):
    reading = summary(lines, **fields)
    invoice = reading.payload
    adjustments = [each["amount"] for each in invoice["adjustments"]]
    assert (invoice["lineItemsTotal"], adjustments, invoice["netTotal"]) == expected
    assert reading.warnings == check_invoice(invoice) == []


def test_a_total_that_nothing_explains_stays_as_stated_and_fails_the_check():
    invoice = summary(["100"], SUBTOTAL="100", DISCOUNT="5", TAX="19", TOTAL="141").payload
    assert (invoice["total"], invoice["adjustments"]) == (141, [{"amount": -5, "taxRate": None, "reason": "Discount"}])
    assert [(problem.severity, problem.field) for problem in check_invoice(invoice)] == [("error", "total")]


def test_textract_gives_terms_and_what_was_paid():
    invoice = summary(TOTAL="100", AMOUNT_PAID="-30", AMOUNT_DUE="100 70", PAYMENT_TERMS="Net30").payload
    assert (invoice["prepaid"], invoice["amountDue"], invoice["paymentTerms"]) == (30, 70, "Net30")


def test_azure_gives_every_account_with_terms_and_a_tip():
    accounts = rows(
        {"BankAccountNumber": rest("string", "123"), "BPayReference": rest("string", "K-1")},
        {"IBAN": rest("string", "DE02"), "BankAccountNumber": rest("string", "02")},
        {"IBAN": rest("string", "NL57")},
    )
    fields = {"PaymentDetails": accounts, "PaymentTerm": rest("string", "Net30"), "Tip": money("2", "2,00")}
    invoice = read(azure(FIELDS | fields | {"InvoiceTotal": money("1286", "1.286,00")})).payload
    assert (invoice["payeeAccounts"], invoice["paymentReference"]) == (["DE02", "NL57", "123"], "K-1")
    assert (invoice["paymentTerms"], invoice["adjustments"][0]["reason"]) == ("Net30", "Tip")


@pytest.mark.parametrize(("due", "prepaid"), [("1.094,00", 200), ("1.294,00", None)])
def test_document_ai_gives_freight_accounts_and_a_payment_for_this_invoice(due, prepaid):
    more = {
        "freight_amount": "10,00", "total_amount": "1.294,00", "amount_paid_since_last_invoice": "200,00",
        "amount_due": due, "payment_terms": "Net30", "supplier_payment_ref": "K-1",
    }  # fmt: skip
    entities = [each for each in DOCUMENT_AI["entities"] if each["type"] not in more]
    entities += [entity(*each) for each in [*more.items(), ("supplier_iban", "DE02"), ("supplier_iban", "NL57")]]
    invoice = read({"entities": entities}).payload
    assert (invoice["lineItemsTotal"], invoice["netTotal"], invoice["adjustments"][0]["amount"]) == (1200, None, 10)
    assert (invoice["payeeAccounts"], invoice["prepaid"]) == (["DE02", "NL57"], prepaid)
    assert (invoice["paymentTerms"], invoice["paymentReference"]) == ("Net30", "K-1")


def test_a_card_slip_is_a_receipt():
    entities = [entity("invoice_type", "", {"text": "credit_card_slip"}), entity("total_amount", "42.00")]
    assert [read({"entities": entities}).payload[key] for key in ("kind", "sign")] == ["receipt", 1]


def test_shards_are_read_in_their_order():
    assert read([shard(1), shard(0)]).column("description") == ["A0", "A1"]


def test_one_expense_document_may_span_pages():
    spanning = page(found("TOTAL", "5") | {"PageNumber": 2}, lines=[[found("PRICE", "5") | {"PageNumber": 1}]])
    assert read(textract(spanning) | {"DocumentMetadata": {"Pages": 2}}).payload["total"] == 5


def test_document_ai_states_credit_notes_and_negative_money():
    total = entity("total_amount", "-0,05", {"moneyValue": {"nanos": -50_000_000}})
    invoice = read({"entities": [entity("invoice_type", "", {"text": "credit_note"}), total]}).payload
    assert (invoice["kind"], invoice["sign"], invoice["total"]) == ("creditNote", -1, D("-0.05"))


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("3", "3 038,14 EUR", D("3038.14")),
        ("3", "-3,00", -3),
        ("120", "(120.00)", -120),
        ("3", "TTC: 3 038,14", None),
        ("120", "120.00 CR", None),
        ("120", "120.00Cr.", None),
        ("120", "Refund -120.00", None),
        ("-120", "120.00", None),
        ("14.5", "1450", None),
        ("1.25", "1.250 €", None),
        ("7", "1,250", None),
    ],
)
def test_a_number_that_contradicts_its_text_is_corrected_with_a_warning(value, text, expected):
    reading = read(azure({"InvoiceTotal": money(value, text)}))
    assert reading.payload["total"] == expected
    assert [text in warning for warning in reading.warnings] == [True]


@pytest.mark.parametrize(("value", "text"), [("-120", "120.00 CR"), ("1250", "1.250 €"), ("14.5", "Total 14,50")])
def test_a_number_that_its_text_allows_stays(value, text):
    reading = read(azure({"InvoiceTotal": money(value, text)}))
    assert (reading.payload["total"], reading.warnings) == (D(value), [])


@pytest.mark.parametrize(
    ("other", "locale", "expected"),
    [("", None, None), ("", "de_DE", 1250), ("9,50", None, 1250), ("9,50", "en_US", 1250)],
)
def test_an_ambiguous_mark_follows_the_document_then_the_locale_and_is_never_guessed(other, locale, expected):
    assert read(textract(page(found("TOTAL", "1.250"), found("TAX", other))), locale).payload["total"] == expected


@pytest.mark.parametrize(
    ("other", "locale", "expected"),
    [
        ("", None, "2026-03-04"),
        ("", "en_GB", "2026-04-03"),
        ("17/04/2026", None, "2026-04-03"),
        ("17/04/2026", "en_US", "2026-04-03"),
        ("04/17/2026", "en_GB", "2026-03-04"),
    ],
)
@pytest.mark.parametrize("beside", ["DueDate", "ServiceEndDate"])
def test_a_date_follows_the_documents_other_dates_then_the_locale(beside, other, locale, expected):
    fields = {"InvoiceDate": rest("date", "2026-03-04", "03/04/2026"), beside: rest("date", "", other)}
    reading = read(azure(fields), locale)
    assert (reading.payload["issueDate"], len(reading.warnings)) == (expected, expected != "2026-03-04")


def test_a_short_date_that_the_document_rules_out_keeps_its_year():
    fields = {"InvoiceDate": rest("date", "2026-03-04", "03/04/26"), "DueDate": rest("date", "2026-04-17", "17/04/26")}
    assert [read(azure(fields)).payload[key] for key in ("issueDate", "dueDate")] == ["2026-04-03", "2026-04-17"]


@pytest.mark.parametrize(("text", "expected"), [("Sent 17/03/2026.", "2026-04-03"), ("R-17/03/2026", "2026-03-04")])
def test_a_date_anywhere_in_the_text_shows_the_order(text, expected):
    response = azure({"InvoiceDate": rest("date", "2026-03-04", "03/04/2026")})
    response["analyzeResult"]["content"] = text
    document = {"text": text, "entities": [entity("invoice_date", "03/04/2026", {"text": "2026-03-04"})]}
    assert read(response).payload["issueDate"] == read(document).payload["issueDate"] == expected


@pytest.mark.parametrize(
    ("rival", "expected"), [("2026-03-05", None), ("04.03.2026", "2026-03-04"), ("9:30", "2026-03-04")]
)
def test_a_field_with_two_different_dates_is_null(rival, expected):
    reading = summary(INVOICE_RECEIPT_DATE=f"{rival} 2026-03-04", DUE_DATE="30.04.2026")
    assert (reading.payload["issueDate"], len(reading.warnings)) == (expected, expected is None)


@pytest.mark.parametrize(("text", "expected"), [("0.19", None), ("0.5%", D("0.5")), ("19", 19), ("0", 0)])
def test_a_rate_that_may_be_a_fraction_is_null(text, expected):
    assert read(azure({"Items": rows({"TaxRate": rest("string", text)})})).column("taxRate") == [expected]


@pytest.mark.parametrize(
    ("text", "content", "locale", "expected"),
    [
        ("$5.00", "", None, None),
        ("$5.00", "", "en_CA", None),
        ("$5.00", "", "en_US", "USD"),
        ("$5.00", "All amounts in USD", None, "USD"),
        ("US$5.00", "", None, "USD"),
        ("$5.00 CAD", "", "en_US", "CAD"),
        ("5,00 €", "", None, "EUR"),
        ("5,00 zł", "", None, "PLN"),
        ("5,00 kr", "", "en_US", None),
        ("¥5", "", None, None),
    ],
)
def test_azures_us_dollars_need_more_than_a_dollar_sign(text, content, locale, expected):
    response = azure({"InvoiceTotal": money("5", text, "USD")})
    response["analyzeResult"]["content"] = content
    reading = read(response, locale)
    assert (reading.payload["currency"], reading.payload["total"]) == (expected, 5)
    assert len(reading.warnings) == (expected != "USD")


@pytest.mark.parametrize(
    ("symbol", "code", "expected"), [("$", "USD", None), ("£", "USD", "GBP"), ("kr", "SEK", "SEK")]
)
def test_a_symbol_outside_the_amounts_text_counts_too(symbol, code, expected):
    total = rest("currency", {"amount": 5, "currencySymbol": symbol, "currencyCode": code}, "5.00")
    assert read(azure({"InvoiceTotal": total})).payload["currency"] == expected


def test_of_several_currencies_that_the_text_does_not_confirm_none_is_used():
    reading = read(azure({"InvoiceTotal": money("5", "5.00", "EUR"), "SubTotal": money("5", "5.00", "CHF")}))
    assert reading.payload["currency"] is None
    assert reading.warnings == ["currency is null: the extractor gives several (CHF, EUR)."]


def test_the_list_of_taxes_does_not_set_the_currency():
    fields = {"InvoiceTotal": rest("number", 5), "TaxDetails": rows({"Amount": money("1", "1.00", "SEK")})}
    assert read(azure(fields)).payload["currency"] is None


def test_an_amount_printed_in_another_currency_is_null():
    reading = read(azure(FIELDS | {"TotalTax": money("84", "84,00 USD", "USD")}))
    assert (reading.payload["currency"], reading.payload["taxTotal"]) == ("EUR", None)
    assert "it is in USD, but the invoice is in EUR" in reading.warnings[0]


@pytest.mark.parametrize("text", ["/6.50", "12.50 K", "12.50 CR", "1,234", "1.00 2.00"])
def test_dirty_text_is_null_with_a_warning_that_quotes_it(text):
    reading = read(textract(page(lines=[[found("PRICE", text)]])))
    assert reading.column("amount") == [None]
    assert [text in warning for warning in reading.warnings] == [True]


def test_confidence_does_not_decide_between_totals():
    reading = read(textract(page(found("TOTAL", "$6.05", 50), found("TOTAL", "60.5", 95), found("TOTAL", "$60.50", 9))))
    assert reading.payload["total"] is None
    assert reading.warnings == ["total is null: the extractor found '60.5', '$6.05', and it is unclear which is right."]


@pytest.mark.parametrize(
    ("lines", "fields", "key", "expected"),
    [
        (["100"], {"TAX": "19", "TOTAL": "100 200 119"}, "total", 119),
        (["60"], {"TOTAL": "0 60"}, "total", 60),
        (["100"], {"TOTAL": "100 119"}, "total", None),
        ([], {"TOTAL": "60 70"}, "total", None),
        ([], {"TOTAL": "Paid 70"}, "total", 70),
        ([], {"TOTAL": "70CR 70"}, "total", None),
        ([], {"SUBTOTAL": "100", "TAX": "9 9", "TOTAL": "109"}, "taxTotal", 9),
        ([], {"SUBTOTAL": "100", "TAX": "9 9", "TOTAL": "118"}, "taxTotal", 18),
        ([], {"SUBTOTAL": "100", "TAX": "5 7% 7", "TOTAL": "112"}, "taxTotal", 12),
        ([], {"TAX": "9 9", "TOTAL": "118"}, "taxTotal", None),
        (["40", "60"], {"SUBTOTAL": "40 100", "TAX": "19", "TOTAL": "119"}, "netTotal", 100),
    ],
)
def test_among_several_candidates_the_one_that_adds_up_is_chosen(lines, fields, key, expected):
    reading = summary(lines, **fields)
    assert reading.payload[key] == expected
    assert [warning.startswith(f"{key} is null") for warning in reading.warnings] == [True] * (expected is None)


def test_a_line_gets_the_amount_that_matches_its_price():
    line = [found("QUANTITY", "2"), found("UNIT_PRICE", "3.55"), found("PRICE", "3.55", 99), found("PRICE", "7.10", 50)]
    assert read(textract(page(lines=[line]))).column("amount") == [D("7.10")]


@pytest.mark.parametrize("seller", [["VENDOR"], ["VENDOR_SUPPLIER"], ["VENDOR_REMIT_TO"], ["OTHER", "VENDOR_SUPPLIER"]])
def test_textract_names_a_party_by_its_group(seller):
    def in_group(name, text, *types):
        return found(name, text) | {"GroupProperties": [{"Types": list(types)}]}

    fields = [in_group("NAME", "Depot", "RECEIVER_SHIP_TO"), in_group("NAME", "Bakery", "RECEIVER_BILL_TO")]
    fields += [in_group("TAX_PAYER_ID", "GB1", "RECEIVER_BILL_TO"), in_group("NAME", "Mill", *seller)]
    invoice = read(textract(page(*fields, in_group("NAME", "Bank", "VENDOR_REMIT_TO")))).payload
    assert (invoice["seller"], invoice["buyer"]) == (
        {"name": "Mill", "taxId": None},
        {"name": "Bakery", "taxId": "GB1"},
    )


def test_the_pages_of_one_invoice_are_one_invoice():
    first = page(found("INVOICE_RECEIPT_ID", "Invoice #17"), lines=[[found("PRICE", "1")]])
    second = page(found("INVOICE_RECEIPT_ID", "17"), found("TOTAL", "3"), lines=[[found("TOTAL", "2")]], index=2)
    paginated = [textract(first, NextToken="x", JobStatus="SUCCEEDED"), textract(second)]
    for document in (textract(first, second), paginated, b"\n".join(map(encode, paginated))):
        reading = read(document)
        assert (reading.column("amount"), reading.payload["total"], reading.warnings) == ([1, 2], 3, [])


@pytest.mark.parametrize(
    ("cause", "document"),
    [
        (
            "several invoices",
            textract(page(found("INVOICE_RECEIPT_ID", "A-10")), page(found("INVOICE_RECEIPT_ID", "A-100"))),
        ),
        ("several invoices", textract(*(page(found("TOTAL", n), found("VENDOR_NAME", f"Shop {n}")) for n in "12"))),
        ("several invoices", azure(FIELDS, FIELDS | {"InvoiceId": rest("string", "R-18")})),
        ("several invoices", azure({"Total": rest("number", 1)}, {"Total": rest("number", 2)}, model="receipt")),
        ("several invoices", {"entities": [entity("invoice_id", "1"), entity("invoice_id", "2", on_page=1)]}),
        ("only part", TEXTRACT | {"NextToken": "x"}),
        ("only part", textract(page(index=21), JobStatus="SUCCEEDED")),
        ("only part", DOCUMENT_AI | {"shardInfo": {"shardCount": "2"}}),
        ("it has 0, 0", [shard(0), shard(0, "B")]),
        ("it has 0, 1, 1", [shard(0), shard(1), shard(1, "B")]),
        ("it has 1 of 3 pages", TEXTRACT | {"DocumentMetadata": {"Pages": 3}}),
        ("pages [2]: TOO_LONG", TEXTRACT | {"Warnings": [{"ErrorCode": "TOO_LONG", "Pages": [2]}]}),
        ("same page twice", [TEXTRACT | {"NextToken": "x"}, TEXTRACT]),
        ("same response twice", [azure(FIELDS)] * 2),
        ("same response twice", [DOCUMENT_AI] * 2),
        ("FAILED: Too blurred", {"JobStatus": "FAILED", "StatusMessage": "Too blurred"}),
        ("PARTIAL_SUCCESS", TEXTRACT | {"JobStatus": "PARTIAL_SUCCESS"}),
        ("ThrottlingException", {"__type": "ThrottlingException", "Message": "Slow down"}),
        ("Denied", {"Error": {"Code": "Denied", "Message": "No"}, "ResponseMetadata": {}}),
        ("running", {"status": "running", "createdDateTime": "x", "lastUpdatedDateTime": "x"}),
        ("Corrupt", azure() | {"status": "failed", "error": {"code": "InvalidRequest", "message": "Corrupt"}}),
        ("403: No", {"error": {"code": 403, "message": "No", "status": "PERMISSION_DENIED"}}),
        ("3: Bad", {"document": {"mimeType": "application/pdf", "error": {"code": 3, "message": "Bad"}}}),
        ("no invoice", textract()),
        ("no invoice", azure()),
    ],
)
def test_a_response_that_is_not_one_whole_invoice_is_refused(cause, document):
    assert cause in refusal(document)


@pytest.mark.parametrize(
    "document",
    [
        [], 7, None, {"number": "1", "lineItems": []}, {"Total": 5, "Items": [{"type": "a"}]},
        {"Total": {"type": "gross", "value": 5}}, {"document": "a.pdf", "error": None},
        {"entities": [{"type": "currency", "name": "EUR"}]}, {"status": "failed", "error": "late", "id": 1},
        {"JobStatus": "FAILED", "customer": "A"}, {"docType": "invoice", "fields": {"total": 5}},
        [{"mimeType": "a", "Total": 1}], azure({"FirstName": rest("string", "A")}, model="idDocument"),
    ],
)  # fmt: skip
def test_other_json_stays_as_it_is(document):
    assert read(document) is None


def places(value):
    for key, member in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(member)


def frame(value):
    """Yield the containers around the fields. Damage to these may make the response unrecognisable or incomplete."""
    yield value
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if key in ("ExpenseDocuments", "DocumentMetadata", "analyzeResult", "documents", 0):
            yield from frame(member)


def invoice_or_refusal(response):
    try:
        return read(response)
    except UnreadableDocument as refused:
        return refused


def is_within(field, holder, key):
    """Return whether `holder[key]` is the field, or a part of it."""
    return holder[key] is field or any(holder is each for each, _ in places(field))


def field_printed_as(response, text):
    """Find the field, in any service's form, whose printed text starts with `text`."""
    for holder, key in places(response):
        if isinstance(field := holder[key], dict):
            printed = field.get("content") or field.get("mentionText") or field.get("ValueDetection", {}).get("Text")
            if printed and printed.startswith(text):
                return field
    raise LookupError(text)


@settings(max_examples=400)
@given(st.sampled_from([TEXTRACT, azure(FIELDS), JS_FIELDS, DOCUMENT_AI]), st.data())
def test_damage_to_one_field_leaves_the_other_fields_as_they_were(response, data):
    response = copy.deepcopy(response)
    holder, key = data.draw(st.sampled_from(list(places(response))))
    is_in_a_field = not any(holder is each for each in frame(response))
    is_in_total = is_within(field_printed_as(response, "1.284,00"), holder, key)
    is_in_number = is_within(field_printed_as(response, "R-17"), holder, key)
    holder[key] = data.draw(st.sampled_from([None, True, -1, D("1e99"), "", "x", [], [None], [[]], {}, {"a": 1}]))
    reading = invoice_or_refusal(response)
    if isinstance(reading, UnreadableDocument) and "too many digits" in str(reading):
        assert holder[key] == D("1e99")
    elif is_in_a_field:
        assert list(reading.payload) == list(EXPECTED)
        assert list(check_shape(reading.payload)) == []
        assert reading.payload["total"] in ((1284, None, holder[key]) if is_in_total else (1284,))
        assert is_in_number or reading.payload["number"] == "R-17"


@pytest.mark.parametrize(
    "text", ["(120.00) net", "<120.00>", "\N{EN DASH}120.00 net", "▲120", "120,00 Gutschrift", "120k", "120 Mio. €"]
)
def test_an_amount_is_null_if_its_text_has_a_sign_or_a_scale_that_the_extractor_missed(text):
    reading = read(azure({"InvoiceTotal": money("120", text)}))
    assert (reading.payload["total"], len(reading.warnings)) == (None, 1)


@pytest.mark.parametrize("text", ["120.00 (incl. VAT)", "120.00 (19% VAT)", "Total 120.00"])
def test_other_words_beside_an_amount_leave_it_as_it_is(text):
    assert read(azure({"InvoiceTotal": money("120", text)})).payload["total"] == 120


@pytest.mark.parametrize(("issued", "due"), [("Date: 03/04/2026", "17/04/2026"), ("03/04/26,", "(by 17/04/26)")])
def test_words_around_dates_do_not_hide_their_order(issued, due):
    fields = {"InvoiceDate": rest("date", "2026-03-04", issued), "DueDate": rest("date", "2026-04-17", due)}
    reading = read(azure(fields))
    assert (reading.payload["issueDate"], len(reading.warnings)) == ("2026-04-03", 1)


def test_the_locale_confirms_no_dollar_that_the_document_contradicts():
    response = azure({"InvoiceTotal": money("5", "$5.00", "USD")})
    assert read(response, "en_US").payload["currency"] == "USD"
    response["analyzeResult"]["content"] = "All amounts in CAD"
    reading = read(response, "en_US")
    assert (reading.payload["currency"], "names CAD" in reading.warnings[0]) == (None, True)
