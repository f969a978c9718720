import copy
import re
from contextlib import suppress
from decimal import Decimal as D

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.readers.reading import UnreadableDocument
from stores.values.codec import encode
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
    """A REST field as an SDK dumps it."""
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


def test_a_subtotal_before_a_discount_is_not_the_net_total():
    invoice = read(azure(FIELDS | {"TotalDiscount": money("5", "5,00")})).payload
    assert (invoice["lineItemsTotal"], invoice["netTotal"]) == (1200, None)


def test_document_ai_states_credit_notes_and_negative_money():
    total = entity("total_amount", "-0,05", {"moneyValue": {"nanos": -50_000_000}})
    invoice = read({"entities": [entity("invoice_type", "", {"text": "credit_note"}), total]}).payload
    assert (invoice["kind"], invoice["sign"], invoice["total"]) == ("creditNote", -1, D("-0.05"))


@pytest.mark.parametrize("text", ["3 038,14 EUR", "-3,00", "TTC: 3 038,14"])
def test_a_number_that_disagrees_with_its_text_gives_a_warning(text):
    reading = read(azure({"InvoiceTotal": money("3", text)}))
    assert reading.payload["total"] == 3
    assert reading.warnings == [f"total: the extractor gives 3, but its own text says {text!r}."]


def test_a_date_that_the_locale_reads_otherwise_gives_a_warning():
    document = azure({"InvoiceDate": rest("date", "2026-03-04", "03/04/2026")})
    assert (len(read(document).warnings), len(read(document, "en_GB").warnings)) == (0, 1)


def test_mixed_currencies_give_a_warning():
    reading = read(azure(FIELDS | {"TotalTax": money("84", "84,00", "USD")}))
    assert reading.payload["currency"] == "EUR"
    assert "EUR, USD" in reading.warnings[0]


@pytest.mark.parametrize("text", ["/6.50", "12.50 K", "12.50 CR", "1,234", "1.00 2.00"])
def test_dirty_text_is_null_with_a_warning_that_quotes_it(text):
    reading = read(textract(page(lines=[[found("PRICE", text)]])))
    assert reading.column("amount") == [None]
    assert [text in warning for warning in reading.warnings] == [True]


def test_of_several_totals_the_most_confident_counts_and_the_others_are_named():
    reading = read(textract(page(found("TOTAL", "$6.05", 50), found("TOTAL", "60.5", 95), found("TOTAL", "$60.50", 9))))
    assert reading.payload["total"] == D("60.5")
    assert reading.warnings == ["total: the extractor is most confident of '60.5', but also found '$6.05'."]


@pytest.mark.parametrize(("total", "warnings"), [("109.00", 0), ("118.00", 1)])
def test_two_equal_taxes_give_a_warning_unless_one_makes_up_the_total(total, warnings):
    reading = read(textract(page(found("SUBTOTAL", "100"), *[found("TAX", "9.00")] * 2, found("TOTAL", total))))
    assert ["9.00 2 times" in warning for warning in reading.warnings] == [True] * warnings


def test_textract_names_a_party_by_its_group():
    roles = ["RECEIVER_SHIP_TO", "RECEIVER_BILL_TO", "VENDOR"]
    names = [found("NAME", role.lower()) | {"GroupProperties": [{"Types": [role]}]} for role in roles]
    invoice = read(textract(page(*names))).payload
    assert (invoice["seller"]["name"], invoice["buyer"]["name"]) == ("vendor", "receiver_bill_to")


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
        ("one page of several", TEXTRACT | {"NextToken": "x"}),
        ("one page of several", textract(page(index=21), JobStatus="SUCCEEDED")),
        ("one page of several", DOCUMENT_AI | {"shardInfo": {"shardCount": "2"}}),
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


@settings(max_examples=400)
@given(st.sampled_from([TEXTRACT, azure(FIELDS), JS_FIELDS, DOCUMENT_AI]), st.data())
def test_no_value_in_any_place_crashes_a_reader(response, data):
    response = copy.deepcopy(response)
    holder, key = data.draw(st.sampled_from(list(places(response))))
    holder[key] = data.draw(st.sampled_from([None, True, -1, D("1e99"), "", "x", [], [None], [[]], {}, {"a": 1}]))
    with suppress(UnreadableDocument):
        reading = read(response)
        assert reading is None or list(reading.payload) == list(EXPECTED)
