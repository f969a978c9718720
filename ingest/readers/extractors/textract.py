"""Reads the responses of Amazon Textract's AnalyzeExpense and GetExpenseAnalysis."""

from decimal import Decimal

from common.values.codec import as_text, shorten
from ingest.readers.extractors.candidates import Candidate, Fields, Page
from ingest.readers.extractors.responses import (
    Object,
    as_object,
    as_objects,
    first,
    incomplete_result_error,
    number,
    refuse_duplicates,
    service_error,
    text,
)
from ingest.readers.reading import UnreadableDocument

TOP_LEVEL_KEYS = ("ExpenseDocuments", "SummaryFields", "JobStatus", "__type", "ResponseMetadata")

_HEADER_KEYS = {
    "INVOICE_RECEIPT_ID": "number",
    "INVOICE_RECEIPT_DATE": "issueDate",
    "DUE_DATE": "dueDate",
    **dict.fromkeys(["ORDER_DATE", "DELIVERY_DATE"], "otherDate"),
    "PAYMENT_TERMS": "paymentTerms",
    "PO_NUMBER": "orderNumber",
    "VENDOR_NAME": "seller.name",
    "VENDOR_VAT_NUMBER": "seller.vatId",
    **dict.fromkeys(["TAX_PAYER_ID", "VENDOR_GST_NUMBER", "VENDOR_ABN_NUMBER", "VENDOR_PAN_NUMBER"], "seller.taxId"),
    "RECEIVER_NAME": "buyer.name",
    "RECEIVER_VAT_NUMBER": "buyer.vatId",
    **dict.fromkeys(["RECEIVER_GST_NUMBER", "RECEIVER_ABN_NUMBER", "RECEIVER_PAN_NUMBER"], "buyer.taxId"),
    "SUBTOTAL": "lineItemsTotal",
    "DISCOUNT": "discount",
    "SHIPPING_HANDLING_CHARGE": "freight",
    "SERVICE_CHARGE": "serviceCharge",
    "GRATUITY": "tip",
    "TAX": "taxTotal",
    "TOTAL": "total",
    "AMOUNT_PAID": "prepaid",
    "AMOUNT_DUE": "amountDue",
}
# A field's groups say which party a NAME or TAX_PAYER_ID belongs to. The first match in this table wins.
_GROUPED_KEYS = {
    **{("NAME", group): "seller.otherName" for group in ("VENDOR", "VENDOR_SUPPLIER")},
    **{("NAME", group): "buyer.otherName" for group in ("RECEIVER", "RECEIVER_BILL_TO", "RECEIVER_SOLD_TO")},
    ("NAME", "VENDOR_REMIT_TO"): "seller.remitName",
    **{
        ("TAX_PAYER_ID", group): "buyer.taxId"
        for group in ("RECEIVER", "RECEIVER_BILL_TO", "RECEIVER_SOLD_TO", "RECEIVER_SHIP_TO")
    },
}
_LINE_KEYS = {
    "PRODUCT_CODE": "sku",
    "ITEM": "description",
    "QUANTITY": "quantity",
    "UNIT_PRICE": "unitPrice",
    "PRICE": "amount",
}
_LEGACY_LINE_KEYS = {"DESCRIPTION": "description", "TOTAL": "amount"}
_ADVICE = "upload all of the job's responses as one JSON array"


def read(responses: list[Object]) -> list[Page] | None:
    """Return the pages of the responses, or None if they are not Textract's.

    There are several responses if the result of a job was paginated.
    """
    if isinstance(responses[0].get("summaryfields"), list):
        return [_page(document) for document in responses]
    for response in responses:
        _refuse_failure(response)
    if not isinstance(responses[0].get("expensedocuments"), list):
        return None
    if responses[-1].get("nexttoken"):
        raise incomplete_result_error("Textract", f"it has a NextToken; {_ADVICE}")
    documents = [document for response in responses for document in as_objects(response.get("expensedocuments"))]
    if not documents:
        raise UnreadableDocument("Textract found no invoice or receipt in the document.")
    refuse_duplicates(documents, "page")
    _refuse_missing_pages(responses, documents)
    return [_page(document) for document in documents]


def _refuse_missing_pages(responses: list[Object], documents: list[Object]) -> None:
    for warning in (each for response in responses for each in as_objects(response.get("warnings"))):
        if warning.get("pages"):
            skipped = f"pages {shorten(as_text(warning['pages']))}: {shorten(text(warning.get('errorcode')))}"
            raise incomplete_result_error("Textract", f"it warns of {skipped}")
    indexes = {index for document in documents if (index := number(document.get("expenseindex")))}
    if "jobstatus" in responses[0] and indexes and max(indexes) > len(indexes):
        raise incomplete_result_error("Textract", f"it lacks an ExpenseIndex below {max(indexes)}; {_ADVICE}")
    expected = max(number(as_object(response.get("documentmetadata")).get("pages")) or 0 for response in responses)
    # Usually each page has its own ExpenseDocument, but one ExpenseDocument may span several pages.
    if expected > len(documents) and expected > (found := max(len(documents), len(_page_numbers(documents)))):
        raise incomplete_result_error("Textract", f"it has {found} of {expected} pages; {_ADVICE}")


def _page_numbers(documents: list[Object]) -> set[Decimal]:
    parts = [
        part for document in documents for key in ("summaryfields", "blocks") for part in as_objects(document.get(key))
    ]
    parts += [field for document in documents for fields in _lines(document) for field in fields]
    return {page for part in parts if (page := number(first(part, "pagenumber", "page")))}


def _refuse_failure(response: Object) -> None:
    status, error = text(response.get("jobstatus")), as_object(response.get("error"))
    if status in ("FAILED", "IN_PROGRESS", "PARTIAL_SUCCESS") and (
        response.keys() & {"expensedocuments", "documentmetadata", "analyzeexpensemodelversion", "responsemetadata"}
        or response.keys() <= {"jobstatus", "statusmessage"}
    ):
        raise service_error("Textract", f"the job's status is {status}", response.get("statusmessage"))
    if text(response.get("type")).endswith("Exception") and response.keys() <= {"type", "message", "code"}:
        raise service_error("Textract", response["type"], response.get("message"))
    if "responsemetadata" in response and "code" in error:
        raise service_error("Textract", error["code"], error.get("message"))


def _page(document: Object) -> Page:
    page = Page()
    for field in as_objects(document.get("summaryfields")):
        page.header.add(_header_key(field), _candidate(field))
    # Textract also reports any party's VAT number as a TAX_PAYER_ID, so remove the buyer's from the seller's.
    buyer_ids = {candidate.text for candidate in page.header["buyer.vatId"] + page.header["buyer.taxId"]}
    page.header["seller.taxId"] = [
        candidate for candidate in page.header["seller.taxId"] if candidate.text not in buyer_ids
    ]
    page.lines = [_line(fields) for fields in _lines(document)]
    return page


def _lines(document: Object) -> list[list[Object]]:
    """List the fields of each line."""
    groups = as_objects(document.get("lineitemgroups"))
    lines = [line for group in groups for line in as_objects(group.get("lineitems"))]
    return [as_objects(line.get("lineitemexpensefields")) for line in lines]


def _line(fields: list[Object]) -> Fields:
    """Collect a line's candidates. The older field types fill only the keys that the current ones left empty."""
    line = Fields()
    for names in (_LINE_KEYS, _LEGACY_LINE_KEYS):
        taken = set(line)
        for field in fields:
            if (key := names.get(_type(field))) not in taken:
                line.add(key, _candidate(field))
    return line


def _type(field: Object) -> str:
    return text(as_object(field.get("type")).get("text"))


def _header_key(field: Object) -> str | None:
    """Return our key for a summary field, or None if the field is not used."""
    types = [group.get("types") for group in as_objects(field.get("groupproperties"))]
    typed_groups = {(_type(field), text(group)) for groups in types if isinstance(groups, list) for group in groups}
    return next(
        (key for typed_group, key in _GROUPED_KEYS.items() if typed_group in typed_groups),
        _HEADER_KEYS.get(_type(field)),
    )


def _candidate(field: Object) -> Candidate:
    detected = as_object(field.get("valuedetection"))
    percent = number(detected.get("confidence"))
    currency = text(as_object(field.get("currency")).get("code"))
    return Candidate(text(detected.get("text")), None, percent and percent.scaleb(-2), currency)
