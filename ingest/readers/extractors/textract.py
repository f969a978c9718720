"""Amazon Textract: AnalyzeExpense and GetExpenseAnalysis."""

from decimal import Decimal

from common.values.codec import as_text, shorten
from ingest.readers.extractors.shapes import (
    Object,
    as_object,
    as_objects,
    failed,
    first,
    incomplete,
    number,
    refuse_repeats,
    text,
)
from ingest.readers.extractors.stated import Fields, Page, Stated
from ingest.readers.reading import UnreadableDocument

KEYS = ("ExpenseDocuments", "SummaryFields", "JobStatus", "__type", "ResponseMetadata")

_HEADER = {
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
# Whose NAME or TAX_PAYER_ID a field is stands in its groups. The first of these that it has counts.
_IN_GROUP = {
    **{("NAME", group): "seller.otherName" for group in ("VENDOR", "VENDOR_SUPPLIER")},
    **{("NAME", group): "buyer.otherName" for group in ("RECEIVER", "RECEIVER_BILL_TO", "RECEIVER_SOLD_TO")},
    ("NAME", "VENDOR_REMIT_TO"): "seller.remitName",
    **{
        ("TAX_PAYER_ID", group): "buyer.taxId"
        for group in ("RECEIVER", "RECEIVER_BILL_TO", "RECEIVER_SOLD_TO", "RECEIVER_SHIP_TO")
    },
}
_LINE = {
    "PRODUCT_CODE": "sku",
    "ITEM": "description",
    "QUANTITY": "quantity",
    "UNIT_PRICE": "unitPrice",
    "PRICE": "amount",
}
_OLDER_LINE = {"DESCRIPTION": "description", "TOTAL": "amount"}
_ADVICE = "upload all of the job's responses as one JSON array"


def read(responses: list[Object]) -> list[Page] | None:
    """The responses of one paginated job may come together in an array."""
    if isinstance(responses[0].get("summaryfields"), list):
        return [_page(document) for document in responses]
    for response in responses:
        _refuse_failure(response)
    if not isinstance(responses[0].get("expensedocuments"), list):
        return None
    if responses[-1].get("nexttoken"):
        raise incomplete("Textract", f"it has a NextToken; {_ADVICE}")
    documents = [document for response in responses for document in as_objects(response.get("expensedocuments"))]
    if not documents:
        raise UnreadableDocument("Textract found no invoice or receipt in the document.")
    refuse_repeats(documents, "page")
    _refuse_missing_pages(responses, documents)
    return [_page(document) for document in documents]


def _refuse_missing_pages(responses: list[Object], documents: list[Object]) -> None:
    for warning in (each for response in responses for each in as_objects(response.get("warnings"))):
        if warning.get("pages"):
            skipped = f"pages {shorten(as_text(warning['pages']))}: {shorten(text(warning.get('errorcode')))}"
            raise incomplete("Textract", f"it warns of {skipped}")
    indexes = {index for document in documents if (index := number(document.get("expenseindex")))}
    if "jobstatus" in responses[0] and indexes and max(indexes) > len(indexes):
        raise incomplete("Textract", f"it lacks an ExpenseIndex below {max(indexes)}; {_ADVICE}")
    expected = max(number(as_object(response.get("documentmetadata")).get("pages")) or 0 for response in responses)
    # Each page usually has an ExpenseDocument of its own, but one may span several.
    if expected > len(documents) and expected > (found := max(len(documents), len(_page_numbers(documents)))):
        raise incomplete("Textract", f"it has {found} of {expected} pages; {_ADVICE}")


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
        raise failed("Textract", f"the job's status is {status}", response.get("statusmessage"))
    if text(response.get("type")).endswith("Exception") and response.keys() <= {"type", "message", "code"}:
        raise failed("Textract", response["type"], response.get("message"))
    if "responsemetadata" in response and "code" in error:
        raise failed("Textract", error["code"], error.get("message"))


def _page(document: Object) -> Page:
    page = Page()
    for field in as_objects(document.get("summaryfields")):
        page.header.add(_header_key(field), _stated(field))
    # Textract also reports a VAT number as a TAX_PAYER_ID, whichever party's it is.
    buyers = {stated.text for stated in page.header["buyer.vatId"] + page.header["buyer.taxId"]}
    page.header["seller.taxId"] = [stated for stated in page.header["seller.taxId"] if stated.text not in buyers]
    page.lines = [_line(fields) for fields in _lines(document)]
    return page


def _lines(document: Object) -> list[list[Object]]:
    """List the fields of each line."""
    groups = as_objects(document.get("lineitemgroups"))
    lines = [line for group in groups for line in as_objects(group.get("lineitems"))]
    return [as_objects(line.get("lineitemexpensefields")) for line in lines]


def _line(fields: list[Object]) -> Fields:
    line = Fields()
    for names in (_LINE, _OLDER_LINE):
        taken = set(line)
        for field in fields:
            if (key := names.get(_type(field))) not in taken:
                line.add(key, _stated(field))
    return line


def _type(field: Object) -> str:
    return text(as_object(field.get("type")).get("text"))


def _header_key(field: Object) -> str | None:
    types = [group.get("types") for group in as_objects(field.get("groupproperties"))]
    places = {(_type(field), text(group)) for groups in types if isinstance(groups, list) for group in groups}
    return next((key for place, key in _IN_GROUP.items() if place in places), _HEADER.get(_type(field)))


def _stated(field: Object) -> Stated:
    detected = as_object(field.get("valuedetection"))
    percent = number(detected.get("confidence"))
    currency = text(as_object(field.get("currency")).get("code"))
    return Stated(text(detected.get("text")), None, percent and percent.scaleb(-2), currency)
